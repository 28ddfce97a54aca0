"""The labelled pixels that no object explains yet, as patches of unbroken surface."""

import numpy as np

from hidden_support_ros._util.arrays import (
    DepthImage,
    Flags,
    Floats,
    IdImage,
    Indices,
    OrientedPoints,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import NO_CLASS, Observation
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.icp import Target
from hidden_support_ros.objects.model import Body

_MAX_POINTS = 1000
_NORMAL_RADIUS = 0.008  # metres, plus the noise
_STEP = 0.005  # metres of depth, plus the noise, between neighbours on one surface


class Unexplained:
    """Pixels are named by their place in `points`, where each class is in random order."""

    def __init__(self, seen: Observation, rng: np.random.Generator) -> None:
        self._seen = seen
        pixels = rng.permutation(np.flatnonzero((seen.classes != NO_CLASS) & (seen.depth > 0)))
        classes = seen.classes.ravel()[pixels]
        order = np.argsort(classes, kind="stable")
        pixels = pixels[order]
        self._rows, self._columns = np.divmod(pixels, seen.camera.width)
        depth = seen.depth.ravel()[pixels]
        self.points = seen.camera.back_project(self._rows, self._columns, depth)
        self._areas = self.points[:, 2] ** 2 / (seen.camera.fx * seen.camera.fy)
        counts = np.bincount(classes)
        groups = np.split(np.arange(len(pixels)), np.cumsum(counts)[:-1])
        self.of_class = {index: group for index, group in enumerate(groups) if len(group)}
        self._scratch = np.full(seen.depth.shape, -1, np.int32)

    def largest_patch(self, class_index: int) -> Indices:
        pixels = self.of_class[class_index]
        step = _STEP + self._seen.tolerance
        rows, columns = self._rows[pixels], self._columns[pixels]
        patches = connect(rows, columns, self._seen.depth, step, self._scratch)
        return pixels[patches == np.bincount(patches, minlength=1).argmax()]

    def near(self, class_index: int, patch: Indices, distance: float) -> Indices:
        """The class's pixels within about `distance` of a patch."""
        pixels, sample = self.of_class[class_index], self.points[patch[:64]]
        offsets = self.points[pixels] - sample.mean(axis=0)
        reach = distance + np.ptp(sample, axis=0).max()
        return pixels[np.einsum("ij,ij->i", offsets, offsets) < reach**2]

    def on(self, class_index: int, body: Body, tolerance: float) -> Indices:
        """The class's pixels that lie on a body."""
        pixels = self.of_class.get(class_index, np.zeros(0, int))
        return pixels[self.on_surface(pixels, body, tolerance)]

    def area(self, pixels: Indices) -> float:
        """In square metres, facing the camera."""
        return float(self._areas[pixels].sum())

    def target(self, pixels: Indices) -> Target:
        return Target(self.points[pixels[:_MAX_POINTS]], self.area(pixels), seen_from_origin=True)

    def anchors(self, pixels: Indices) -> OrientedPoints:
        """Rows of a point and its normal, which faces the camera."""
        seen, points = self._seen, self.points[pixels]
        reach = _NORMAL_RADIUS + 2 * seen.noise
        covariances = _covariances(
            seen.camera, seen.depth, seen.classes, self._rows[pixels], self._columns[pixels], reach
        )
        normals = np.linalg.eigh(covariances)[1][:, :, 0]
        return np.hstack(
            [points, normals * -np.copysign(1, (normals * points).sum(axis=1))[:, None]]
        )

    def on_surface(self, pixels: Indices, body: Body, tolerance: float) -> Flags:
        return (
            np.abs(signed_distances(body.model.field, body.pose, self.points[pixels])) < tolerance
        )

    def remove(self, class_index: int, pixels: Indices, fringe: float = 0.0) -> None:
        """Also drop the class's pixels within `fringe` metres of these in the image.

        Masks spill over onto whatever is beside or behind an object, and that is no new object.
        """
        if len(pixels):
            radius = round(fringe * self._seen.camera.fx / self.points[pixels[0], 2])
            remaining = self.of_class[class_index]
            near = _near(self._rows, self._columns, remaining, pixels, radius, self._scratch)
            self.of_class[class_index] = remaining[~near]


@kernel
def connect(
    rows: Indices, columns: Indices, depth: DepthImage, step: float, scratch: IdImage
) -> Indices:
    """The patch number of each pixel. `scratch` is all -1 before and after."""
    for index in range(len(rows)):
        scratch[rows[index], columns[index]] = index
    patches, stack, count = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64), 0
    for seed in range(len(rows)):
        if scratch[rows[seed], columns[seed]] < 0:
            continue
        scratch[rows[seed], columns[seed]] = -1
        stack[0], size = seed, 1
        while size:
            size -= 1
            index = stack[size]
            patches[index] = count
            row, column = rows[index], columns[index]
            for r in range(max(row - 1, 0), min(row + 2, depth.shape[0])):
                for c in range(max(column - 1, 0), min(column + 2, depth.shape[1])):
                    if scratch[r, c] >= 0 and abs(depth[r, c] - depth[row, column]) < step:
                        stack[size], size = scratch[r, c], size + 1
                        scratch[r, c] = -1
        count += 1
    return patches


@kernel
def _near(
    rows: Indices, columns: Indices, asked: Indices, marked: Indices, radius: int, scratch: IdImage
) -> Flags:
    """Which of the asked pixels are within `radius` of a marked one."""
    for index in marked:
        scratch[rows[index], columns[index]] = 0
    near, stride = np.zeros(len(asked), np.bool_), radius // 4 + 1
    for place, index in enumerate(asked):
        row, column = rows[index], columns[index]
        near[place] = scratch[row, column] == 0
        for r in range(max(row - radius, 0), min(row + radius + 1, scratch.shape[0]), stride):
            if near[place]:
                break
            for c in range(
                max(column - radius, 0), min(column + radius + 1, scratch.shape[1]), stride
            ):
                near[place] |= scratch[r, c] == 0
    for index in marked:
        scratch[rows[index], columns[index]] = -1
    return near


@kernel
def _covariances(
    camera: Camera,
    depth: DepthImage,
    classes: IdImage,
    rows: Indices,
    columns: Indices,
    reach: float,
) -> Floats:
    """The covariance of the points of the same class around each pixel."""
    covariances = np.zeros((len(rows), 3, 3))
    offset, total = np.zeros(3), np.zeros(3)
    for index in range(len(rows)):
        row, column = rows[index], columns[index]
        z = depth[row, column]
        radius = int(min(reach * camera.fx / z, 100)) + 1
        count, stride = 0, radius // 6 + 1
        total[:] = 0
        for r in range(max(row - radius, 0), min(row + radius + 1, camera.height), stride):
            for c in range(max(column - radius, 0), min(column + radius + 1, camera.width), stride):
                d = depth[r, c]
                if classes[r, c] == classes[row, column] and abs(d - z) < 2 * reach:
                    offset[0] = ((c - camera.cx) * d - (column - camera.cx) * z) / camera.fx
                    offset[1] = ((r - camera.cy) * d - (row - camera.cy) * z) / camera.fy
                    offset[2] = d - z
                    count += 1
                    for i in range(3):
                        total[i] += offset[i]
                        for j in range(3):
                            covariances[index, i, j] += offset[i] * offset[j]
        for i in range(3):
            for j in range(3):
                covariances[index, i, j] -= total[i] * total[j] / max(count, 1)
    return covariances
