"""Exact distances to a cuboid, and the contacts between two."""

import itertools
from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import Floats, Pose, Vector
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.field import (
    Point,
    apply,
    apply_inverse,
    cross,
    dot,
    point_at,
    rotate_back,
)

_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_EDGES = np.array([(a, a + bit) for bit in (1, 2, 4) for a in range(8) if not a & bit])
_FACE_FIRST = 0.001  # metres by which a pair of edges must part two cuboids better than a face
_FLUSH = 1e-4  # metres: a corner this far beside a face is on it


@inline_kernel
def probe_cuboid(half: Vector, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """Signed distance, negative inside, and the unit direction in which it grows."""
    a, b, c = abs(x) - half[0], abs(y) - half[1], abs(z) - half[2]
    distance = max(a, b, c)
    if distance > 0:
        a, b, c = max(a, 0.0), max(b, 0.0), max(c, 0.0)
        distance = np.sqrt(a * a + b * b + c * c)
        a, b, c = a / distance, b / distance, c / distance
    elif a == distance:
        a, b, c = 1.0, 0.0, 0.0
    else:
        a, b, c = 0.0, 1.0 * (b == distance), 1.0 * (b != distance)
    return distance, np.copysign(a, x), np.copysign(b, y), np.copysign(c, z)


@kernel
def between_cuboids(
    half: Vector,
    pose: Pose,
    other_half: Vector,
    other_pose: Pose,
    reach: float,
    close: Annotated[Floats, "n 7"],
) -> int:
    """Write rows of a point, the normal into the first and the gap, and return their count.

    The normal is the axis that parts them best. Seen along it their outlines overlap in a polygon,
    whose corners are the points.
    """
    apart, normal = _separation(half, pose, other_half, other_pose)
    if apart > reach:
        return 0
    own, theirs, count = _corners(half, pose), _corners(other_half, other_pose), 0
    back = (-normal[0], -normal[1], -normal[2])
    for corner in range(8):
        point = point_at(own, corner, 0)
        count = _add(close, count, point, normal, _cast(point, back, other_half, other_pose), reach)
        point = point_at(theirs, corner, 0)
        count = _add(close, count, point, normal, _cast(point, normal, half, pose), reach)
    for first, second in np.ndindex(len(_EDGES), len(_EDGES)):
        start, other_start = (
            point_at(own, _EDGES[first, 0], 0),
            point_at(theirs, _EDGES[second, 0], 0),
        )
        way = _minus(point_at(own, _EDGES[first, 1], 0), start)
        other_way = _minus(point_at(theirs, _EDGES[second, 1], 0), other_start)
        offset, across = _minus(other_start, start), cross(way, other_way)
        area = dot(across, normal)
        if abs(area) > 1e-7:
            s = dot(cross(offset, other_way), normal) / area
            if 0 < s < 1 and 0 < dot(cross(offset, way), normal) / area < 1:
                point = (start[0] + s * way[0], start[1] + s * way[1], start[2] + s * way[2])
                count = _add(close, count, point, normal, -dot(offset, across) / area, reach)
    return count


@inline_kernel
def _separation(
    half: Vector, pose: Pose, other_half: Vector, other_pose: Pose
) -> tuple[float, Point]:
    """The greatest gap along the 15 separating axes, and that axis towards the first cuboid."""
    offset, most, best = _minus(_column(pose, 3), _column(other_pose, 3)), -np.inf, (0.0, 0.0, 1.0)
    for index in range(15):
        if index < 6:
            axis = _column(pose, index) if index < 3 else _column(other_pose, index - 3)
        else:
            axis = cross(_column(pose, index // 3 - 2), _column(other_pose, index % 3))
        length = np.copysign(np.sqrt(dot(axis, axis)), dot(axis, offset))
        if abs(length) > 0.01:
            axis = (axis[0] / length, axis[1] / length, axis[2] / length)
            gap = dot(axis, offset) - _FACE_FIRST * (index >= 6)
            for i in range(3):
                gap -= half[i] * abs(dot(axis, _column(pose, i)))
                gap -= other_half[i] * abs(dot(axis, _column(other_pose, i)))
            if gap > most:
                most, best = gap, axis
    return most, best


@inline_kernel
def _cast(point: Point, way: Point, half: Vector, pose: Pose) -> float:
    """How far along a line the cuboid begins; negative from inside, and infinite if it misses."""
    start = apply_inverse(pose, point[0], point[1], point[2])
    own, first, last = rotate_back(pose, way[0], way[1], way[2]), -np.inf, np.inf
    for axis in range(3):
        side, step = half[axis] + _FLUSH, own[axis] + 1e-12
        a, b = (-side - start[axis]) / step, (side - start[axis]) / step
        first, last = max(first, min(a, b)), min(last, max(a, b))
    return first + _FLUSH if first < last else np.inf


@kernel
def _corners(half: Vector, pose: Pose) -> Annotated[Floats, "8 3"]:
    corners = _CORNERS * half
    for row in corners:
        row[0], row[1], row[2] = apply(pose, row[0], row[1], row[2])
    return corners


@inline_kernel
def _add(
    close: Annotated[Floats, "n 7"], row: int, point: Point, normal: Point, gap: float, reach: float
) -> int:
    close[row, 0], close[row, 1], close[row, 2] = point
    close[row, 3], close[row, 4], close[row, 5] = normal
    close[row, 6] = gap
    return row + (gap < reach)


@inline_kernel
def _column(pose: Pose, index: int) -> Point:
    return pose[0, index], pose[1, index], pose[2, index]


@inline_kernel
def _minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]
