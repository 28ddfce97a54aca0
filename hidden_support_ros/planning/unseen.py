"""How much of an object, and of its way out, the camera cannot see."""

import numpy as np

from hidden_support_ros._util.arrays import DepthImage, OrientedPoints, Points, Pose, Values
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.camera import Camera, reading_at
from hidden_support_ros.geometry.field import apply, dot, point_at, rotate
from hidden_support_ros.geometry.poses import invert

_AHEAD = (0.008, 0.02, 0.04, 0.012)  # metres along the lift, for each point in turn
_LEADING = 0.2  # the share of a point's normal that must lie along the lift


def unseen_shares(
    seen: Observation | None, points: OrientedPoints, pose: Pose, directions: Points
) -> tuple[float, Values]:
    """The share of an object's points behind a reading, and the same just ahead in each direction.

    `pose` and `directions` are in the table's frame. With no view, its back alone is unseen.
    """
    if seen is None:
        return 0.5, np.zeros(len(directions))
    camera_from_table = invert(seen.table_from_camera)
    ways = directions @ camera_from_table[:3, :3].T
    return _shares(seen.camera, seen.depth, seen.tolerance, points, camera_from_table @ pose, ways)


@kernel
def _shares(
    camera: Camera,
    depth: DepthImage,
    tolerance: float,
    points: OrientedPoints,
    pose: Pose,
    directions: Points,
) -> tuple[float, Values]:
    covered, unseen, total = 0, np.zeros(len(directions)), np.full(len(directions), 1e-9)
    for index in range(len(points)):
        x, y, z = apply(pose, points[index, 0], points[index, 1], points[index, 2])
        normal = rotate(pose, points[index, 3], points[index, 4], points[index, 5])
        covered += _is_behind(camera, depth, tolerance, x, y, z)
        step = _AHEAD[index % len(_AHEAD)]
        for row in range(len(directions)):
            way = point_at(directions, row, 0)
            weight = dot(normal, way) - _LEADING
            if weight > 0:
                u, v, w = x + step * way[0], y + step * way[1], z + step * way[2]
                unseen[row] += weight * _is_behind(camera, depth, tolerance, u, v, w)
                total[row] += weight
    return covered / len(points), unseen / total


@inline_kernel
def _is_behind(
    camera: Camera, depth: DepthImage, tolerance: float, x: float, y: float, z: float
) -> bool:
    return z > 0 and 0 < reading_at(camera, depth, x / z, y / z) < z - tolerance
