"""The voxel grid over a heap, and objects drawn into it."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Floats, Indices, Ints, Points, Pose, Vector
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.field import Field, apply_inverse, is_near, probe

EMPTY = -1


class Grid(NamedTuple):
    """A block of cubes along the axes of the table's frame."""

    shape: tuple[int, int, int] = (48, 48, 24)
    voxel: float = 0.0135
    base: tuple[float, float, float] = (0.0, 0.0, 0.0)  # the middle of its underside

    @property
    def origin(self) -> Vector:
        """The centre of voxel (0, 0, 0)."""
        middle = np.array([self.shape[0] / 2, self.shape[1] / 2, 0])
        return self.base + self.voxel * (0.5 - middle)

    def positions(self, indices: Floats | Ints) -> Points:
        return self.origin + self.voxel * indices


class Voxels(NamedTuple):
    """Objects in a grid. Occupancy is 1 inside and falls to 0 one voxel away from the surface.

    The ramp keeps shells that are far thinner than a voxel, and places a surface within a voxel.
    """

    # Each is two grids: of the nearest object, and of the next, which shows where two touch.
    occupancy: Annotated[Floats, "2 x y z"]  # float32
    owners: Annotated[Ints, "2 x y z"]  # int16: which object, or EMPTY

    def paint(self, values: Indices) -> Ints:
        """Grids that hold each object's value in its voxels, and 0 elsewhere."""
        return np.append(values, 0).astype(values.dtype)[self.owners]


def voxelise(grid: Grid, objects: Iterable[tuple[Field, Floats]]) -> Voxels:
    """Each object is a distance field with its `table_from_object`."""
    shape = (2, *grid.shape)
    voxels = Voxels(np.zeros(shape, np.float32), np.full(shape, EMPTY, np.int16))
    origin = grid.origin
    for index, (field, pose) in enumerate(objects):
        _draw(field, pose, index, origin, grid.voxel, voxels)
    return voxels


@kernel
def _draw(
    field: Field, pose: Pose, index: int, origin: Vector, voxel: float, voxels: Voxels
) -> None:
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for axis in range(3):  # the voxels around the field's box
        middle, reach = pose[axis, 3] - origin[axis], 0.0
        for own in range(3):
            half = field.nearest.shape[own] * field.cell / 2
            middle += pose[axis, own] * (field.origin[own] + half)
            reach += abs(pose[axis, own]) * half
        low[axis] = max(np.ceil((middle - reach) / voxel), 0)
        high[axis] = min(np.floor((middle + reach) / voxel) + 1, voxels.owners.shape[1 + axis])
    occupancy, owners = voxels
    for i in range(low[0], high[0]):
        for j in range(low[1], high[1]):
            for k in range(low[2], high[2]):
                x, y, z = origin[0] + i * voxel, origin[1] + j * voxel, origin[2] + k * voxel
                x, y, z = apply_inverse(pose, x, y, z)
                if is_near(field, x, y, z):
                    filled = min(1 - probe(field, x, y, z)[0] / voxel, 1.0)
                    owner = index
                    for rank in range(2):
                        if filled > occupancy[rank, i, j, k]:
                            filled, occupancy[rank, i, j, k] = occupancy[rank, i, j, k], filled
                            owner, owners[rank, i, j, k] = owners[rank, i, j, k], owner
