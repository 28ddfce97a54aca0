"""Connected masses of voxels, as targets for ICP."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hidden_support_ros._util.arrays import Bools, OrientedPoints, Pose, Volume
from hidden_support_ros.geometry.icp import Target
from hidden_support_ros.geometry.poses import transform, unit
from hidden_support_ros.geometry.voxels import Grid

_ANCHORS = 24


@dataclass(frozen=True, eq=False)
class Blob:
    voxels: Bools
    target: Target  # where its occupancy crosses the level, in the camera frame
    anchors: OrientedPoints  # on the surface of the object inside


def blob_around(
    seed: tuple[int, ...],
    occupancy: Volume,
    level: float,
    grid: Grid,
    camera_from_table: Pose,
    rng: np.random.Generator,
) -> Blob:
    """The voxels of at least `level` that connect to `seed`."""
    parts = ndimage.label(occupancy >= level)[0]
    voxels = parts == parts[seed]
    inside = np.argwhere(voxels)
    padded = np.pad(occupancy, 1)
    steps = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    own = occupancy[voxels]
    beside = padded[tuple((inside[:, None] + steps + 1).transpose(2, 0, 1))]
    outwards = unit(beside[:, 3:] - beside[:, :3] + rng.normal(0, 1e-6, 3))
    # The table cuts off the bottom, which is therefore no surface.
    crossings = (beside < level) & (inside[:, 2:] + steps[:, 2] >= 0)
    rows, ways = rng.permutation(np.argwhere(crossings)).T
    reach = (own[rows] - level) / (own[rows] - beside[rows, ways])
    points = transform(
        camera_from_table, grid.positions(inside[rows] + reach[:, None] * steps[ways])
    )
    normals = outwards[rows[:_ANCHORS]] @ camera_from_table[:3, :3].T
    standoff = grid.voxel / 2  # where a voxelised object's occupancy has fallen by half
    target = Target(points, len(points) * grid.voxel**2 / 1.5, standoff)
    return Blob(voxels, target, np.hstack([points[:_ANCHORS] - standoff * normals, normals]))
