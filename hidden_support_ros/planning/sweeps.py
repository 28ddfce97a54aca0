"""What an object would run into on its way out.

Points of its surface are traced along the lift through each neighbour's distance field, and the
neighbour's points are traced the other way through its own.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import Floats, Indices, OrientedPoints, Points, Poses, Vector
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.field import (
    MARGIN_CELLS,
    Field,
    Point,
    Relative,
    apply,
    carry,
    dot,
    point_at,
    probe,
    relative,
    rotate_back,
)
from hidden_support_ros.objects.library import Library, Shapes
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.lift import DISTANCE

# A sweep is a row of two lengths:
DEPTH = 0  # how far the two would reach into each other, or less than 0 by how far they miss
OVERLAP = 1  # the root of the area that meets the other head on
Sweeps = Annotated[Floats, "direction object 2"]

# Metres.
CLEAR = 0.006  # a wider miss is no safer
DEEP = 0.012  # and a deeper cut no worse
_PARTED = 0.004  # of travel, before which a touch may be one that the lift is leaving
_STRIDE = 0.005  # the most that a step adds to the distance that is known to be free
_OVERSHOOT = 0.0005  # so that a trace enters a surface, and does not only approach it

_POINTS = 80
_TRAILING = -0.5  # a point whose normal has less along the motion follows in the wake of others
_HEAD_ON = 0.15  # the least share of the motion that must lead into a surface, for a hit
_ENOUGH = 8  # hits, from which the rest of the overlap is extrapolated


class Sweeper:
    """Sweeps the objects of one layout, one at a time."""

    def __init__(self, layout: Layout, library: Library) -> None:
        self._layout, self._shapes, self._fields = layout, library.shapes, library.fields
        self.points = _spread(library.shapes.outlines, np.unique(layout.classes))

    def __call__(self, index: int, directions: Points) -> Sweeps:
        classes, poses, _ = self._layout
        return _sweep(index, directions, classes, poses, self.points, self._shapes, self._fields)


@kernel
def _spread(
    outlines: Annotated[Floats, "class n 6"], wanted: Indices
) -> Annotated[Floats, "class m 6"]:
    """Of each outline, always the point farthest from those before it. So corners come first."""
    chosen, gaps = np.zeros((len(outlines), _POINTS, 6)), np.empty(outlines.shape[1])
    for kind in wanted:
        gaps[:], farthest = np.inf, 0
        for place in range(_POINTS):
            chosen[kind, place] = outlines[kind, farthest]
            x, y, z = point_at(chosen[kind], place, 0)
            for index in range(len(gaps)):
                u, v, w = point_at(outlines[kind], index, 0)
                gaps[index] = min(gaps[index], (x - u) ** 2 + (y - v) ** 2 + (z - w) ** 2)
            farthest = int(gaps.argmax())
    return chosen


@kernel
def _sweep(
    a: int,
    directions: Points,
    classes: Indices,
    poses: Poses,
    points: Annotated[Floats, "class m 6"],
    shapes: Shapes,
    fields: Sequence[Field],
) -> Sweeps:
    sweeps = np.zeros((len(directions), len(classes), 2))
    sweeps[:, :, DEPTH] = -CLEAR
    ours, theirs = np.empty((_POINTS, 6)), np.empty((_POINTS, 6))
    own, sphere = classes[a], shapes.spheres[classes[a]]
    x, y, z = apply(poses[a], sphere[0], sphere[1], sphere[2])
    for b, other in enumerate(classes):
        u, v, w = point_at(shapes.spheres, other, 0)
        u, v, w = apply(poses[b], u, v, w)
        apart, reach = (u - x, v - y, w - z), sphere[3] + shapes.spheres[other, 3] + CLEAR
        if b == a or dot(apart, apart) > (reach + DISTANCE) ** 2:
            continue
        _carry_all(relative(poses[b], poses[a]), points[own], ours)
        _carry_all(relative(poses[a], poses[b]), points[other], theirs)
        field, other_field = fields[own], fields[other]
        for row in range(len(directions)):
            dx, dy, dz = way = point_at(directions, row, 0)
            along = min(max(dot(apart, way), 0.0), DISTANCE)
            if dot(apart, apart) - along * (2 * dot(apart, way) - along) > reach**2:
                continue
            forth, back = rotate_back(poses[b], dx, dy, dz), rotate_back(poses[a], -dx, -dy, -dz)
            sweep = sweeps[row, b]
            _trace_all(ours, forth, shapes.areas[own], other_field, shapes.halves[other], sweep)
            _trace_all(theirs, back, shapes.areas[other], field, shapes.halves[own], sweep)
    return sweeps


@inline_kernel
def _carry_all(between: Relative, points: OrientedPoints, carried: OrientedPoints) -> None:
    turn = (between[0], between[1], between[2], (0.0, 0.0, 0.0))
    for i in range(len(points)):
        carried[i, 0], carried[i, 1], carried[i, 2] = carry(between, point_at(points, i, 0))
        carried[i, 3], carried[i, 4], carried[i, 5] = carry(turn, point_at(points, i, 3))


@inline_kernel
def _trace_all(
    points: OrientedPoints, way: Point, area: float, field: Field, half: Vector, sweep: Vector
) -> None:
    """Add to a sweep what the points of one object meet of the other, in whose frame they are."""
    margin = (MARGIN_CELLS - 0.5) * field.cell - CLEAR
    (x, y, z), (nx, ny, nz) = field.origin, field.nearest.shape
    low = (x + margin, y + margin, z + margin)
    high = (
        x + nx * field.cell - margin,
        y + ny * field.cell - margin,
        z + nz * field.cell - margin,
    )
    per = (1 / (way[0] + 1e-12), 1 / (way[1] + 1e-12), 1 / (way[2] + 1e-12))
    hits, facing, index = 0, 0.0, 0
    for index in range(len(points)):
        point, start, end = point_at(points, index, 0), 0.0, DISTANCE
        for axis in range(3):
            one, two = (low[axis] - point[axis]) * per[axis], (high[axis] - point[axis]) * per[axis]
            start, end = max(start, min(one, two)), min(end, max(one, two))
        if start > end or dot(point_at(points, index, 3), way) < _TRAILING:
            continue
        closing = _trace(point, way, start, end, field, half, sweep)
        hits, facing = hits + (closing > 0), facing + closing
        if hits == _ENOUGH:
            break
    sweep[OVERLAP] = np.hypot(sweep[OVERLAP], np.sqrt(area * facing / (index + 1) / 2))


@inline_kernel
def _trace(
    point: Point, way: Point, travel: float, end: float, field: Field, half: Vector, sweep: Vector
) -> float:
    """The share of the motion that leads into the surface where a point hits it, or 0."""
    hit = 0.0
    while travel <= end:
        x, y, z = point[0] + travel * way[0], point[1] + travel * way[1], point[2] + travel * way[2]
        gap, nx, ny, nz = _probe_box(half, x, y, z) if half[0] else probe(field, x, y, z)
        closing = -dot((nx, ny, nz), way)
        if gap < 0 and closing > _HEAD_ON and not hit:
            hit = closing
        if hit or travel >= _PARTED:
            sweep[DEPTH] = min(max(sweep[DEPTH], -gap), DEEP)
        if hit and (gap > 0 or sweep[DEPTH] == DEEP):
            break
        step = abs(gap) + _STRIDE
        travel += min(step, (gap + _OVERSHOOT) / closing) if gap >= 0 and closing > 0 else step
    return hit


@inline_kernel
def _probe_box(half: Vector, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """As `probe`, by the face that a point is farthest outside of. A box's field is too coarse."""
    a, b, c = abs(x) - half[0], abs(y) - half[1], abs(z) - half[2]
    if a >= max(b, c):
        return a, np.sign(x), 0.0, 0.0
    return (b, 0.0, np.sign(y), 0.0) if b >= c else (c, 0.0, 0.0, np.sign(z))
