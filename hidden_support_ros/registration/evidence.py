"""What the likelihood reads of a frame, at the working resolution."""

from typing import Annotated, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from hidden_support_ros._util.arrays import DepthImage, Flags, Floats, IdImage, Mask
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.surfaces import SMOOTH, VectorImage
from hidden_support_ros.geometry.camera import Camera

Edges = Annotated[Floats, "2 height width"]  # from 0 to 1: across the columns, and across the rows

_ALONG, _AROUND = 5, 11  # pixels: an edge must go on so far, and is compared with so wide a square
_FAINT, _USUAL = 0.15, 0.6  # a change that is only noise, and the share of the usual that is none
_CREASE = 0.03  # the squared change of a normal over two pixels


class Evidence(NamedTuple):
    camera: Camera
    depth: DepthImage
    empty_until: DepthImage  # the least of a pixel and its neighbours, so outlines have some play
    ids: IdImage
    foreground: Mask
    normals: VectorImage
    edges: Edges  # how surely an object's outline may pass within a pixel of here

    @classmethod
    def of(cls, seen: Observation) -> "Evidence":
        camera, depth, ids, foreground, _, normals, bends, step = seen.surfaces
        edges = np.zeros((2, *depth.shape), np.float32)
        _add_breaks(depth, ids, foreground, normals, bends, step, edges)
        # Instances are outlined already, and prints would only mislead.
        if seen.color is not None and ids.max() <= 0 and foreground.any():
            rows, columns = (_span(np.asarray(foreground.any(axis=axis))) for axis in (1, 0))
            own = edges[:, rows, columns]
            np.maximum(own, _contrast(_color(seen, rows, columns)), out=own)
        empty_until = _least_around(seen.coarse(seen.empty_until))
        return cls(camera, depth, empty_until, ids, foreground, normals, edges)


def _span(used: Flags) -> slice:
    first, last = np.flatnonzero(used)[[0, -1]].tolist()
    return slice(max(first - _AROUND // 2, 0), min(last + 1 + _AROUND // 2, len(used)))


def _color(seen: Observation, rows: slice, columns: slice) -> VectorImage:
    """Of a part of the working image. Each pixel is the mean around the one that it takes."""
    assert seen.color is not None
    image, stride = seen.color, seen.stride
    if image.shape[:2] != seen.depth.shape:
        image = np.asarray(Image.fromarray(image).resize(seen.depth.shape[::-1]))
    for axis, part in enumerate((rows, columns)):
        fine = np.arange(stride * part.start, stride * part.stop) - stride // 2
        image = image.take(fine, axis, mode="clip")
    return np.array(Image.fromarray(image).reduce(stride), np.float32)


@kernel
def _add_breaks(
    depth: DepthImage,
    ids: IdImage,
    foreground: Mask,
    normals: VectorImage,
    bends: IdImage,
    step: float,
    edges: Edges,
) -> None:
    """Steps, borders of masks, and the sharpest line of each crease."""
    height, width = depth.shape
    turns = np.zeros(edges.shape, np.float32)
    for row in range(1, height - 1):
        for column in range(1, width - 1):
            for axis in range(2 if bends[row, column] != SMOOTH else 0):
                for i in range(3):
                    after = normals[row + axis, column + 1 - axis, i]
                    turns[axis, row, column] += (
                        after - normals[row - axis, column - 1 + axis, i]
                    ) ** 2
    for row in range(height):
        for column in range(width):
            for axis in range(2 if foreground[row, column] else 0):
                is_break, is_sharpest = False, turns[axis, row, column] > _CREASE
                for way in (-1, 1):
                    r, c = row + way * axis, column + way * (1 - axis)
                    if not (0 <= r < height and 0 <= c < width):
                        is_break = True
                        continue
                    is_break |= not foreground[r, c] or ids[r, c] != ids[row, column]
                    is_break |= abs(depth[r, c] - depth[row, column]) > step
                    is_sharpest &= turns[axis, row, column] >= turns[axis, r, c]
                if is_break or is_sharpest:
                    for r in range(max(row - 1, 0), min(row + 2, height)):
                        for c in range(max(column - 1, 0), min(column + 2, width)):
                            edges[0, r, c] = edges[1, r, c] = 1


def _contrast(color: VectorImage) -> Edges:
    """The change of colour over what is usual nearby: in a busy print, an edge says little."""
    color = np.sqrt(color + 10)
    edges = []
    for axis in (1, 0):
        change = np.abs(np.diff(color, axis=axis, append=color.take([-1], axis))).sum(axis=2)
        change = ndimage.uniform_filter1d(change, _ALONG, 1 - axis)
        usual = ndimage.uniform_filter(change, _AROUND)
        change = ndimage.maximum_filter1d(change, 2, axis)
        edges.append((change / (usual + _FAINT) - _USUAL).clip(0, 1))
    return np.array(edges, np.float32)


@kernel
def _least_around(depth: DepthImage) -> DepthImage:
    across = depth.copy()
    for row in range(depth.shape[0]):
        for column in range(1, depth.shape[1] - 1):
            across[row, column] = min(
                depth[row, column - 1], depth[row, column], depth[row, column + 1]
            )
    least = across.copy()
    for row in range(1, depth.shape[0] - 1):
        for column in range(depth.shape[1]):
            least[row, column] = min(
                across[row - 1, column], across[row, column], across[row + 1, column]
            )
    return least
