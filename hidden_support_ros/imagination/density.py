"""The `full` generator's output, read as a density over where hidden objects are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy import ndimage

from hidden_support_ros._util.arrays import (
    ClassVolumes,
    Floats,
    OrientedPoints,
    Points,
    Poses,
    Values,
    Vector,
    Volume,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.field import apply
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.imagination.calibration import HIDDEN_DISTANCE
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel

_FLOOR = 0.01  # the generator is never trusted to rule a place out
_SAMPLES = 32
_SMOOTHING = 2.0  # voxels
# The cost of a hidden object, and how it falls with the logarithm of each term of its agreement.
_BASE, _TRUST = -1.9, (0.3, 0.3, 0.9)


@dataclass(frozen=True, eq=False)
class Density:
    """The probability that a hidden object of each class fills each voxel."""

    occupancy: ClassVolumes
    classes: Sequence[ObjectModel]
    grid: Grid

    @classmethod
    def flat(cls, grid: Grid, classes: Sequence[ObjectModel]) -> "Density":
        """What stands in for the generator when it is left out."""
        shape = (len(classes), *grid.shape)
        return cls(np.full(shape, 0.09 / len(classes), np.float32), classes, grid)

    @classmethod
    def empty(cls, grid: Grid, library: Library) -> "Density":
        return cls(
            np.zeros((1, 1, 1, 1), np.float32), list(library)[:1], grid._replace(shape=(1, 1, 1))
        )

    @cached_property
    def total(self) -> Volume:
        return np.asarray(self.occupancy.sum(axis=0).clip(max=1))

    def of_class(self, model: ObjectModel) -> Volume:
        """A class that the generator never met is taken to be as likely as the average one."""
        if model in self.classes:
            return np.asarray(self.occupancy[self.classes.index(model)])
        return self._average

    def at(self, points: Points, model: ObjectModel | None = None) -> Values:
        """The density of one class, or of all, at points of the table's frame."""
        return self._look_up(self.total if model is None else self.of_class(model), points)

    def agreement(self, model: ObjectModel, poses: Poses) -> Annotated[Floats, "n 3"]:
        """For each pose, three logarithms.

        They are of the mean density on the object, of its own class's share of that, and of the
        number of centres that are expected near its own.
        """
        samples = model.field.surface[:_SAMPLES]  # a tiny object has fewer
        points = _placed(samples, poses)
        total, own = (
            self.at(points, of).reshape(-1, len(samples)).mean(axis=1) for of in (None, model)
        )
        centres = self.log_centres(_placed(model.centre[None], poses))
        total += _FLOOR
        return np.column_stack([np.log(total), np.log((own + _FLOOR / 10) / total), centres])

    def log_centres(self, points: Points) -> Values:
        """The logarithm of the number of centres that are expected near each point."""
        return np.log(self._look_up(self._centres, points) + _FLOOR)

    def data_cost(self, model: ObjectModel, poses: Poses) -> Values:
        """The cost of a hidden object in each pose. It is negative where one is sure to be."""
        return np.asarray(_BASE - self.agreement(model, poses) @ _TRUST)

    def class_shares(self, body: Body, library: Library) -> dict[str, float]:
        """How likely each class is for whatever is where this body is."""
        points = _placed(body.model.field.surface[:_SAMPLES], body.pose[None])
        counts = np.array([(self.at(points, m).mean() + 1e-6) / m.area for m in library])
        return dict(zip(library.names, (counts / counts.sum()).tolist(), strict=True))

    def concentration(self, point: Vector) -> float:
        """Of the centres expected within twice `HIDDEN_DISTANCE`, the share that is within once."""
        voxels = np.nonzero(self._centres > 2 * _FLOOR)
        gaps = np.linalg.norm(self.grid.positions(np.column_stack(voxels)) - point, axis=1)
        near, far = (self._centres[voxels][gaps < n * HIDDEN_DISTANCE].sum() for n in (1, 2))
        return float((near + _FLOOR) / (far + 8 * _FLOOR))  # with no centres, as if even

    def peak(self) -> Vector:
        """The likeliest place for the centre of a hidden object."""
        voxel = np.unravel_index(self._centres.argmax(), self.grid.shape)
        return self.grid.positions(np.array(voxel))

    def _look_up(self, values: Volume, points: Points) -> Values:
        return _at(values, self.grid.origin, self.grid.voxel, np.ascontiguousarray(points))

    @cached_property
    def _average(self) -> Volume:
        return self.total / np.float32(len(self.classes))

    @cached_property
    def _centres(self) -> Volume:
        """About how many objects have their centre within `HIDDEN_DISTANCE` of each voxel."""
        ball = 4 / 3 * np.pi * HIDDEN_DISTANCE**3
        # A voxelised object is about as large as its surface made two voxels thick.
        volumes = np.array([2 * self.grid.voxel * model.area for model in self.classes])
        counts = np.einsum("c,cxyz->xyz", (ball / volumes).astype(np.float32), self.occupancy)
        return np.asarray(ndimage.gaussian_filter(counts, _SMOOTHING, mode="constant"))


@kernel
def _placed(surface: OrientedPoints, poses: Poses) -> Points:
    points = np.empty((len(poses) * len(surface), 3))
    for index in range(len(points)):
        own = surface[index % len(surface)]
        points[index] = apply(poses[index // len(surface)], own[0], own[1], own[2])
    return points


@kernel
def _at(values: Volume, origin: Vector, voxel: float, points: Points) -> Values:
    """Beyond the grid, the nearest voxel counts."""
    found, cell = np.empty(len(points)), np.empty(3, np.int64)
    for index in range(len(points)):
        for axis in range(3):
            place = int((points[index, axis] - origin[axis]) / voxel + 0.5)
            cell[axis] = min(max(place, 0), values.shape[axis] - 1)
        found[index] = values[cell[0], cell[1], cell[2]]
    return found
