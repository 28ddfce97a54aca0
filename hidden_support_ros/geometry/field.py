"""Distance fields: the nearest surface point and its normal in one lookup."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from numba import typed

from hidden_support_ros._util.arrays import (
    Bools,
    Flags,
    Floats,
    IdVolume,
    OrientedPoints,
    Points,
    Pose,
    Values,
)
from hidden_support_ros._util.kernels import inline_kernel, kernel

Point = tuple[float, float, float]
Relative = tuple[Point, Point, Point, Point]

_GAP_SAMPLES = 32
MARGIN_CELLS = 4  # of a grid, around its object


class Field(NamedTuple):
    """A grid around one object, in the object's frame."""

    surface: (
        OrientedPoints  # (n, 6) float32 points and outward normals; any prefix is evenly spread
    )
    nearest: IdVolume  # uint16 per cell: a row of `surface`
    inside: Annotated[Bools, "x y z"]  # per cell
    origin: Point  # the centre of cell (0, 0, 0)
    cell: float


@inline_kernel
def apply(pose: Pose, x: float, y: float, z: float) -> Point:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )


@inline_kernel
def rotate(pose: Pose, x: float, y: float, z: float) -> Point:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@inline_kernel
def rotate_back(pose: Pose, x: float, y: float, z: float) -> Point:
    return (
        pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z,
        pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z,
        pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z,
    )


@inline_kernel
def apply_inverse(pose: Pose, x: float, y: float, z: float) -> Point:
    return rotate_back(pose, x - pose[0, 3], y - pose[1, 3], z - pose[2, 3])


@inline_kernel
def relative(first: Pose, second: Pose) -> Relative:
    """From the frame of the second pose to that of the first: three axes and an origin."""
    return (
        rotate_back(first, second[0, 0], second[1, 0], second[2, 0]),
        rotate_back(first, second[0, 1], second[1, 1], second[2, 1]),
        rotate_back(first, second[0, 2], second[1, 2], second[2, 2]),
        apply_inverse(first, second[0, 3], second[1, 3], second[2, 3]),
    )


@inline_kernel
def carry(between: Relative, point: Point) -> Point:
    (a, b, c, origin), (x, y, z) = between, point
    return (
        a[0] * x + b[0] * y + c[0] * z + origin[0],
        a[1] * x + b[1] * y + c[1] * z + origin[1],
        a[2] * x + b[2] * y + c[2] * z + origin[2],
    )


@inline_kernel
def dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline_kernel
def cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline_kernel
def tangents(x: float, y: float, z: float) -> tuple[Point, Point]:
    """Two unit vectors that make a right-handed frame with a unit normal."""
    sign = 1.0 if z >= 0 else -1.0
    a = -1 / (sign + z)
    b = x * y * a
    return (1 + sign * x * x * a, sign * b, -sign * x), (b, sign + y * y * a, -y)


@inline_kernel
def point_at(rows: Annotated[Floats, "n columns"], index: int, first: int) -> Point:
    """Three numbers of a row, in double precision."""
    x, y, z = rows[index, first], rows[index, first + 1], rows[index, first + 2]
    return 1.0 * x, 1.0 * y, 1.0 * z  # in a kernel, float() would keep single precision


@inline_kernel
def is_near(field: Field, x: float, y: float, z: float) -> bool:
    """Whether a point is within the grid, which reaches about 1 cm beyond the object."""
    return _is_inside_grid(field, x, y, z, 0.0)


@inline_kernel
def is_within(field: Field, x: float, y: float, z: float) -> bool:
    """Whether a point is within the object's bounding box, give or take a cell."""
    return _is_inside_grid(field, x, y, z, (MARGIN_CELLS - 0.5) * field.cell)


@inline_kernel
def is_in_reach(field: Field, x: float, y: float, z: float, reach: float) -> bool:
    """Whether a point is within `reach` of the object's bounding box, give or take a cell."""
    return _is_inside_grid(field, x, y, z, (MARGIN_CELLS - 0.5) * field.cell - reach)


@inline_kernel
def _is_inside_grid(field: Field, x: float, y: float, z: float, border: float) -> bool:
    """With one branch for the caller, where six would each be mispredicted."""
    size_x, size_y, size_z = field.nearest.shape
    x, y, z = x - field.origin[0], y - field.origin[1], z - field.origin[2]
    beyond = max(x - size_x * field.cell, y - size_y * field.cell, z - size_z * field.cell)
    return max(beyond, -min(x, y, z)) < -border


@inline_kernel
def cell_of(field: Field, x: float, y: float, z: float) -> tuple[int, int, int]:
    """The cell that holds a point, or the closest one on the grid's border."""
    size_x, size_y, size_z = field.nearest.shape
    return (
        min(max(int((x - field.origin[0]) / field.cell + 0.5), 0), size_x - 1),
        min(max(int((y - field.origin[1]) / field.cell + 0.5), 0), size_y - 1),
        min(max(int((z - field.origin[2]) / field.cell + 0.5), 0), size_z - 1),
    )


@inline_kernel
def probe(field: Field, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """Signed distance, negative inside, and the unit direction in which it grows."""
    i, j, k = cell_of(field, x, y, z)
    row, surface = field.nearest[i, j, k], field.surface
    dx, dy, dz = x - surface[row, 0], y - surface[row, 1], z - surface[row, 2]
    length = np.sqrt(dx * dx + dy * dy + dz * dz)
    if length < 2 * field.cell:
        # Between samples, the tangent plane is nearer the truth than the sample itself.
        nx, ny, nz = point_at(surface, row, 3)
        return dx * nx + dy * ny + dz * nz, nx, ny, nz
    signed = -length if field.inside[i, j, k] else length
    return signed, dx / signed, dy / signed, dz / signed


@kernel
def signed_distances(field: Field, frame_from_object: Pose, points: Points) -> Values:
    """Distance from each point to the posed object, negative inside it."""
    distances = np.empty(len(points))
    for index in range(len(points)):
        x, y, z = apply_inverse(
            frame_from_object, points[index, 0], points[index, 1], points[index, 2]
        )
        distances[index] = probe(field, x, y, z)[0]
    return distances


@kernel
def within(field: Field, frame_from_object: Pose, points: Points, reach: float) -> Flags:
    """Which points are inside the posed object, or within `reach` of it."""
    near = np.empty(len(points), np.bool_)
    for index in range(len(points)):
        x, y, z = point_at(points, index, 0)
        x, y, z = apply_inverse(frame_from_object, x, y, z)
        near[index] = is_in_reach(field, x, y, z, reach) and probe(field, x, y, z)[0] < reach
    return near


@kernel
def surface_gap(field: Field, first: Pose, second: Pose, enough: float) -> float:
    """ADD-S between two poses of one object, from a few points. It stops once it has `enough`."""
    between, total, count = relative(first, second), 0.0, min(_GAP_SAMPLES, len(field.surface))
    for index in range(count):
        x, y, z = carry(between, point_at(field.surface, index, 0))
        total += abs(probe(field, x, y, z)[0]) / count
        if total >= enough:
            break
    return total


def field_list(fields: Sequence[Field]) -> Sequence[Field]:
    """Fields in a form that kernels can index. Kernels build it, because theirs are cached."""
    packed = _list_of(fields[0])
    for field in fields[1:]:
        _append(packed, field)
    return packed


@kernel
def _list_of(field: Field) -> list[Field]:
    packed = typed.List()
    packed.append(field)
    return packed


@kernel
def _append(packed: list[Field], field: Field) -> None:
    packed.append(field)
