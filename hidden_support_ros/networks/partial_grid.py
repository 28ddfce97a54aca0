"""The paper's partial voxel grid: what the camera saw of each voxel."""

import numpy as np

from hidden_support_ros._util.arrays import (
    DepthImage,
    IdImage,
    IdVolume,
    Indices,
    Pose,
    Vector,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.camera import Camera, reading_at
from hidden_support_ros.geometry.field import apply, apply_inverse
from hidden_support_ros.geometry.voxels import Grid

FREE = 0
UNKNOWN = 1  # occluded, outside the image, or with no reading
OTHER = 2  # a surface of no class that the generator knows
FIRST_CLASS = 3  # the surface of class i is FIRST_CLASS + i


def partial_grid(seen: Observation, grid: Grid, states_of_classes: Indices) -> IdVolume:
    """One state per voxel. `states_of_classes` gives the state for each class of the library."""
    states = np.empty(grid.shape, np.uint8)
    view = (seen.camera, seen.depth, seen.table_from_camera, grid.origin, grid.voxel, states)
    _carve(*view)
    _mark_surfaces(*view, seen.masks.classes, states_of_classes, seen.tolerance + seen.noise)
    return states


@kernel
def _carve(
    camera: Camera,
    depth: DepthImage,
    table_from_camera: Pose,
    origin: Vector,
    voxel: float,
    states: IdVolume,
) -> None:
    """A voxel is free if the camera saw past its centre."""
    for i in range(states.shape[0]):
        for j in range(states.shape[1]):
            for k in range(states.shape[2]):
                x, y, z = origin[0] + i * voxel, origin[1] + j * voxel, origin[2] + k * voxel
                x, y, z = apply_inverse(table_from_camera, x, y, z)
                free = z > 0 and reading_at(camera, depth, x / z, y / z) > z
                states[i, j, k] = FREE if free else UNKNOWN


@kernel
def _mark_surfaces(
    camera: Camera,
    depth: DepthImage,
    table_from_camera: Pose,
    origin: Vector,
    voxel: float,
    states: IdVolume,
    classes: IdImage,
    states_of_classes: Indices,
    table_top: float,
) -> None:
    for row in range(camera.height):
        for column in range(camera.width):
            z, seen_class = depth[row, column], classes[row, column]
            x, y = (column - camera.cx) / camera.fx * z, (row - camera.cy) / camera.fy * z
            x, y, height = apply(table_from_camera, x, y, z)
            height -= origin[2] - voxel / 2
            if z == 0 or height < (table_top if seen_class < 0 else -voxel):
                continue
            i = int(np.floor((x - origin[0]) / voxel + 0.5))
            j = int(np.floor((y - origin[1]) / voxel + 0.5))
            k = max(int(height / voxel), 0)
            if 0 <= i < states.shape[0] and 0 <= j < states.shape[1] and k < states.shape[2]:
                if seen_class >= 0:
                    states[i, j, k] = states_of_classes[seen_class]
                elif states[i, j, k] < OTHER:
                    states[i, j, k] = OTHER
