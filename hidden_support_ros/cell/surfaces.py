"""The image at a working resolution: normals, creases, and the smooth regions between them."""

from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import (
    DepthImage,
    Floats,
    IdImage,
    Indices,
    Mask,
    OrientedPoints,
)
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import Point, dot

VectorImage = Annotated[Floats, "height width 3"]
SMOOTH, CONVEX, CONCAVE = 0, 1, 2
_WINDOW = 2  # pixels on each side, for a normal and for a bend
_BEND = np.cos(np.radians(30))


class Surfaces(NamedTuple):
    """All is in the camera frame. A pixel is named by its flat index."""

    camera: Camera
    depth: DepthImage
    ids: IdImage  # of the masks
    foreground: Mask  # the pixels that neither the floor nor a fixture explains
    points: VectorImage  # these three are for the foreground only
    normals: VectorImage
    bends: IdImage
    step: float  # metres of depth between neighbours on one surface

    @classmethod
    def of(
        cls, camera: Camera, depth: DepthImage, ids: IdImage, foreground: Mask, step: float
    ) -> "Surfaces":
        points, normals = oriented_points(camera, depth, foreground, step)
        bends = _bends(points, normals, ids, foreground, step)
        return cls(camera, depth, ids, foreground, points, normals, bends, step)

    def at(self, pixels: Indices) -> Annotated[Floats, "n 3"]:
        return self.points.reshape(-1, 3)[pixels].astype(float)

    def area(self, pixels: Indices) -> float:
        """In square metres, facing the camera."""
        depth = self.depth.ravel()[pixels]
        return float((depth * depth).sum()) / (self.camera.fx * self.camera.fy)

    def border_share(self, pixels: Indices) -> float:
        """The length along which a region meets the image's border, over the root of its area."""
        rows, columns = np.divmod(pixels, self.camera.width)
        inner = (rows > 1) & (rows < self.camera.height - 2) & (columns > 1)
        inner &= columns < self.camera.width - 2
        return float(np.count_nonzero(~inner) / 2 / np.sqrt(len(pixels)))

    def oriented(self, pixels: Indices) -> OrientedPoints:
        return np.hstack([self.at(pixels), self.normals.reshape(-1, 3)[pixels]])

    def regions(self, among: Mask, least: float = 1) -> list[Indices]:
        """The pixels that are joined without a step, a concave crease or a change of mask.

        Those of under `least` pixels are left out, and the largest is first.
        """
        pixels, ends = _regions(self.depth, self.ids, self.bends, among, self.step)
        sizes = np.diff(ends, prepend=0)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= least)]
        return [pixels[ends[i] - sizes[i] : ends[i]] for i in order.tolist()]


@kernel
def oriented_points(
    camera: Camera, depth: DepthImage, foreground: Mask, step: float
) -> tuple[VectorImage, VectorImage]:
    """From the least-squares slope of the depth, over the neighbours on the same surface."""
    height, width = depth.shape
    points, normals = (
        np.zeros((height, width, 3), np.float32),
        np.zeros((height, width, 3), np.float32),
    )
    for row in range(height):
        for column in range(width):
            if not foreground[row, column]:
                continue
            z = depth[row, column]
            n = su = sv = sd = uu = vv = uv = ud = vd = 0.0
            for r in range(max(row - _WINDOW, 0), min(row + _WINDOW + 1, height)):
                for c in range(max(column - _WINDOW, 0), min(column + _WINDOW + 1, width)):
                    u, v, d = float(c - column), float(r - row), depth[r, c] - z
                    if abs(d) < step * (0.5 + 0.5 * max(abs(u), abs(v))):
                        n, su, sv, sd = n + 1, su + u, sv + v, sd + d
                        uu, vv, uv, ud, vd = (
                            uu + u * u,
                            vv + v * v,
                            uv + u * v,
                            ud + u * d,
                            vd + v * d,
                        )
            uu, vv, uv = uu - su * su / n + 0.01, vv - sv * sv / n + 0.01, uv - su * sv / n
            ud, vd = ud - su * sd / n, vd - sv * sd / n
            scale = 1 / ((uu * vv - uv * uv) * z)
            a, b = camera.fx * scale * (vv * ud - uv * vd), camera.fy * scale * (uu * vd - uv * ud)
            x, y = (column - camera.cx) / camera.fx, (row - camera.cy) / camera.fy
            back = -1 - a * x - b * y
            length = np.sqrt(a * a + b * b + back * back)
            points[row, column, 0], points[row, column, 1], points[row, column, 2] = x * z, y * z, z
            normals[row, column, 0], normals[row, column, 1] = a / length, b / length
            normals[row, column, 2] = back / length
    return points, normals


@kernel
def _bends(
    points: VectorImage, normals: VectorImage, ids: IdImage, foreground: Mask, step: float
) -> IdImage:
    height, width = ids.shape
    bends = np.full(ids.shape, SMOOTH, np.int8)
    for row in range(_WINDOW, height - _WINDOW):
        for column in range(_WINDOW, width - _WINDOW):
            for down in range(0, _WINDOW + 1 if foreground[row, column] else 0, _WINDOW):
                r, c, s, d = (
                    row - down,
                    column - _WINDOW + down,
                    row + down,
                    column + _WINDOW - down,
                )
                if not (foreground[r, c] and foreground[s, d]) or ids[r, c] != ids[s, d]:
                    continue
                way, first, second = (
                    _minus(points, r, c, s, d),
                    _at(normals, r, c),
                    _at(normals, s, d),
                )
                if abs(way[2]) < _WINDOW * step and dot(first, second) < _BEND:
                    bend = CONCAVE if dot(second, way) < dot(first, way) else CONVEX
                    bends[row, column] = max(bends[row, column], bend)
    return bends


@inline_kernel
def _at(image: VectorImage, row: int, column: int) -> Point:
    return image[row, column, 0], image[row, column, 1], image[row, column, 2]


@inline_kernel
def _minus(image: VectorImage, r: int, c: int, s: int, d: int) -> Point:
    (x, y, z), (u, v, w) = _at(image, r, c), _at(image, s, d)
    return u - x, v - y, w - z


@kernel
def _regions(
    depth: DepthImage, ids: IdImage, bends: IdImage, among: Mask, step: float
) -> tuple[Indices, Indices]:
    """Flood fill. A region takes in the near half of a crease, but does not grow across it."""
    height, width = depth.shape
    left, z, mask, bend = among.ravel().copy(), depth.ravel(), ids.ravel(), bends.ravel()
    pixels, ends = np.empty(np.count_nonzero(left), np.int64), np.empty(len(left), np.int64)
    count = regions = 0
    for creases in (False, True):  # what is left of the creases makes regions of its own
        for seed in np.flatnonzero(left):
            if not left[seed] or (bend[seed] == CONCAVE and not creases):
                continue
            left[seed], pixels[count], head, count = False, seed, count, count + 1
            while head < count:
                pixel, head = pixels[head], head + 1
                # An instance is one object, however it is creased.
                if bend[pixel] == CONCAVE and not creases and mask[pixel] <= 0:
                    continue
                row, column = divmod(pixel, width)
                for r, c in (
                    (row - 1, column),
                    (row + 1, column),
                    (row, column - 1),
                    (row, column + 1),
                ):
                    other = r * width + c
                    if not (0 <= r < height and 0 <= c < width and left[other]):
                        continue
                    if mask[other] == mask[pixel] and abs(z[other] - z[pixel]) < step:
                        left[other], pixels[count], count = False, other, count + 1
            ends[regions], regions = count, regions + 1
    return pixels, ends[:regions]
