"""How far a face of a box can move out before the prism that it sweeps meets something."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import DepthImage, Floats, Matrix3, Pose, Values
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import apply, dot, point_at
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.model import Body

Segments = Annotated[Floats, "n 6"]  # two ends
Triangles = Annotated[Floats, "n 3 3"]


def triangles_of(bodies: Sequence[Body]) -> Triangles:
    meshes = [transform(pose, m.coarse_mesh.vertices)[m.coarse_mesh.faces] for m, pose in bodies]
    return np.concatenate([np.zeros((0, 3, 3)), *meshes])


def sight_lines(seen: Observation, box: Box) -> Segments:
    """The empty part of each ray near a box, in the table's frame."""
    camera, depth = seen.surfaces.camera, seen.surfaces.depth
    window, rows, columns = camera.around(transform(invert(seen.table_from_camera), box.corners))
    return _sight_lines(window, depth[rows, columns].copy(), seen.table_from_camera, seen.tolerance)


@kernel
def _sight_lines(camera: Camera, depth: DepthImage, pose: Pose, tolerance: float) -> Segments:
    lines, count = np.empty((depth.size, 6)), 0
    for row, column in np.ndindex(depth.shape):
        z = float(depth[row, column]) - tolerance
        if z > 0:
            x, y = (column - camera.cx) / camera.fx * z, (row - camera.cy) / camera.fy * z
            lines[count, 0], lines[count, 1], lines[count, 2] = pose[0, 3], pose[1, 3], pose[2, 3]
            lines[count, 3], lines[count, 4], lines[count, 5] = apply(pose, x, y, z)
            count += 1
    return lines[:count]


@kernel
def entries(
    segments: Segments, axes: Matrix3, bounds: Annotated[Floats, "2 3"], axis: int, sign: int
) -> Values:
    """For each segment that meets a box, the least of `sign` times its coordinate within it."""
    found, count, rows = np.empty(len(segments)), 0, axes.T.copy()
    for index in range(len(segments)):
        start, end = point_at(segments, index, 0), point_at(segments, index, 3)
        first, last = 0.0, 1.0
        for each in range(3):
            origin = dot(start, point_at(rows, each, 0))
            way = dot(end, point_at(rows, each, 0)) - origin + 1e-12
            a, b = (bounds[0, each] - origin) / way, (bounds[1, each] - origin) / way
            first, last = max(first, min(a, b)), min(last, max(a, b))
        if first < last:
            origin = sign * dot(start, point_at(rows, axis, 0))
            way = sign * dot(end, point_at(rows, axis, 0)) - origin
            found[count], count = origin + min(first * way, last * way), count + 1
    return found[:count]


@kernel
def first_touch(
    triangles: Triangles, axes: Matrix3, bounds: Annotated[Floats, "2 3"], axis: int, sign: int
) -> float:
    """The same least over some surfaces: at an edge of theirs, or where the box's pierces one."""
    edges = np.empty((3 * len(triangles), 6))
    for index, corner, i in np.ndindex(triangles.shape):
        edges[3 * index + corner, i] = triangles[index, corner, i]
        edges[3 * index + corner, 3 + i] = triangles[index, (corner + 1) % 3, i]
    least, rows = np.inf, axes.T.copy()
    for entry in entries(edges, axes, bounds, axis, sign):
        least = min(least, entry)
    u, v, own = (axis + 1) % 3, (axis + 2) % 3, np.empty((3, 3))
    for triangle in triangles:
        for corner, each in np.ndindex(3, 3):
            own[corner, each] = dot(point_at(triangle, corner, 0), point_at(rows, each, 0))
        for i, j in np.ndindex(2, 2):
            au, bu, cu = (
                own[0, u] - bounds[i, u],
                own[1, u] - bounds[i, u],
                own[2, u] - bounds[i, u],
            )
            av, bv, cv = (
                own[0, v] - bounds[j, v],
                own[1, v] - bounds[j, v],
                own[2, v] - bounds[j, v],
            )
            a, b, c = bu * cv - bv * cu, cu * av - cv * au, au * bv - av * bu
            if min(a, b, c) > 0 or max(a, b, c) < 0:
                place = (a * own[0, axis] + b * own[1, axis] + c * own[2, axis]) / (a + b + c)
                if bounds[0, axis] < place < bounds[1, axis]:
                    least = min(least, sign * place)
    return least
