"""Where objects touch, or nearly: a few points for each pair, from the distance fields."""

import itertools
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from hidden_support_ros._util.arrays import (
    Flags,
    Floats,
    Indices,
    Ints,
    OrientedPoints,
    Pose,
    Poses,
    Vector,
)
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.field import (
    Field,
    Point,
    apply,
    apply_inverse,
    carry,
    dot,
    is_near,
    point_at,
    probe,
    relative,
    rotate,
)
from hidden_support_ros.objects.library import Library, Shapes
from hidden_support_ros.physics.cuboids import between_cuboids, probe_cuboid
from hidden_support_ros.physics.layout import Layout

# A contact is a row of a position, the normal into the first object, the gap, and the two objects.
Contacts = Annotated[Floats, "n 9"]
NORMAL, GAP, FIRST, SECOND = 3, 6, 7, 8
GROUND = -1  # as the second object: the table, or anything else that cannot move

REACH = 0.012  # metres: surfaces farther apart are not in contact
_STRIDE = 0.009  # metres: far enough for the field to give a true distance, even from an edge
_FACING = 0.92  # the share of a stride that must lead away from the object
_DEEP = -0.004  # metres: a gap that no thin shell's far side can explain
_LEEWAY = 0.008  # metres: what a box stands for may reach this far out of it
_DESCENT = (0.008, 0.004, 0.002)  # metres
# A pair keeps the point that wins each of these trades of gap for spread; the first is the deepest.
_TRADES = 0.15 * np.array(
    [(0, 0, 0), *np.eye(3), *-np.eye(3), *itertools.product((-(3**-0.5), 3**-0.5), repeat=3)]
)


class _Solid(NamedTuple):
    field: Field
    half: Vector  # of a cuboid's sides, or zero


def find_contacts(layout: Layout, library: Library, among: Flags | None = None) -> Contacts:
    """All contacts, or only those that one of the objects marked in `among` takes part in."""
    among = np.ones(len(layout.classes), bool) if among is None else among
    return contacts_among(layout.classes, layout.poses, among, library.shapes, library.fields)


def renew_contacts(
    contacts: Contacts, layout: Layout, library: Library, changed: Flags
) -> Contacts:
    """The contacts once the marked objects have moved or been added."""
    kept = contacts[~involving(contacts, changed)]
    return np.concatenate([kept, find_contacts(layout, library, changed)])


def involving(contacts: Contacts, objects: Flags) -> Flags:
    """Which contacts touch a marked object."""
    return np.asarray(np.append(objects, False)[pairs(contacts)].any(axis=1))


def touching(contacts: Contacts, objects: Flags) -> Flags:
    """The objects that take part in a contact with a marked one."""
    return np.isin(np.arange(len(objects)), pairs(contacts[involving(contacts, objects)]))


def pairs(contacts: Contacts) -> Annotated[Ints, "n 2"]:
    return contacts[:, FIRST:].astype(np.int64)


def islands(contacts: Contacts, count: int) -> Indices:
    """A number for each object, which it shares with all that it touches, even through others."""
    touching = np.zeros((count + 1, count + 1), bool)
    touching[tuple(pairs(contacts).T)] = True
    return np.asarray(connected_components(touching[:GROUND, :GROUND], directed=False)[1])


@kernel
def contacts_among(
    classes: Indices, poses: Poses, among: Flags, shapes: Shapes, fields: Sequence[Field]
) -> Contacts:
    found, count = np.empty((16 * len(_TRADES), SECOND + 1)), 0
    close = np.empty((2 * shapes.outlines.shape[1] + 2, GAP + 1))
    for a in range(len(classes)):
        own, sphere = shapes.outlines[classes[a]], shapes.spheres[classes[a]]
        half, is_bound = shapes.halves[classes[a]], _is_bound(shapes, classes[a])
        x, y, z = apply(poses[a], sphere[0], sphere[1], sphere[2])
        for b in range(GROUND, a):
            if not (among[a] or (b != GROUND and among[b])):
                continue
            if b == GROUND:
                near = _near_table(own, poses[a], is_bound, close)
            else:
                other = shapes.spheres[classes[b]]
                ox, oy, oz = apply(poses[b], other[0], other[1], other[2])
                apart = np.sqrt((x - ox) ** 2 + (y - oy) ** 2 + (z - oz) ** 2)
                if apart > sphere[3] + other[3] + REACH:
                    continue
                field, other_field = fields[classes[a]], fields[classes[b]]
                theirs, other_half = shapes.outlines[classes[b]], shapes.halves[classes[b]]
                near, is_other_bound = 0, _is_bound(shapes, classes[b])
                if is_other_bound:
                    near = _near_box(own, poses[a], other_half, poses[b], 1.0, close, near)
                if is_bound:
                    near = _near_box(theirs, poses[b], half, poses[a], -1.0, close, near)
                if shapes.cuboids[classes[a]] and shapes.cuboids[classes[b]]:
                    near = between_cuboids(half, poses[a], other_half, poses[b], REACH, close)
                elif not (is_bound or is_other_bound):
                    first, second = _Solid(field, half), _Solid(other_field, other_half)
                    near = _near(own, first, poses[a], second, poses[b], 1.0, close, 0)
                    near = _near(theirs, second, poses[b], first, poses[a], -1.0, close, near)
            if count + len(_TRADES) > len(found):
                found = np.concatenate((found, found))
            count = _keep_spread(close, near, a, b, found, count)
    return found[:count]


@inline_kernel
def _is_bound(shapes: Shapes, index: int) -> bool:
    """Whether it is a box that only bounds its object."""
    return bool(shapes.halves[index, 0] > 0 and not shapes.cuboids[index])


@inline_kernel
def _near_table(
    outline: OrientedPoints, pose: Pose, is_box: bool, close: Annotated[Floats, "n 7"]
) -> int:
    count = 0
    for index in range(len(outline)):
        x, y, z = apply(pose, outline[index, 0], outline[index, 1], outline[index, 2])
        if z < REACH:
            _write(close, count, (x, y, z), (0.0, 0.0, 1.0), 0.0 if is_box else z, 1.0)
            count += 1
    return count


@inline_kernel
def _near_box(
    outline: OrientedPoints,
    pose: Pose,
    half: Vector,
    box_pose: Pose,
    sign: float,
    close: Annotated[Floats, "n 7"],
    count: int,
) -> int:
    """The shape in a box is unknown, so it is given the benefit of the doubt.

    Nothing overlaps it. It may touch any point in or next to the box, with the nearest face's
    normal or, unless that would press down, with the point's own.
    """
    for index in range(len(outline)):
        x, y, z = apply(pose, outline[index, 0], outline[index, 1], outline[index, 2])
        u, v, w = apply_inverse(box_pose, x, y, z)
        a, b, c = abs(u) - half[0], abs(v) - half[1], abs(w) - half[2]
        outside = max(a, b, c)
        if outside > _LEEWAY + REACH:
            continue
        u, v, w = (
            np.sign(u) * (a == outside),
            np.sign(v) * (b == outside),
            np.sign(w) * (c == outside),
        )
        face = rotate(box_pose, u, v, w)
        own = rotate(pose, -outline[index, 3], -outline[index, 4], -outline[index, 5])
        faces = outside > -2 * _LEEWAY and dot(face, own) > 0.3
        bears = own[2] > -0.3 and (faces or outside < 0)
        if faces or bears:
            normal = face if faces and (index % 2 or not bears) else own
            _write(close, count, (x, y, z), normal, max(outside - _LEEWAY, 0.0), sign)
            count += 1
    return count


@inline_kernel
def _near(
    outline: OrientedPoints,
    solid: _Solid,
    pose: Pose,
    other: _Solid,
    other_pose: Pose,
    sign: float,
    close: Annotated[Floats, "n 7"],
    count: int,
) -> int:
    """Append the points of one outline that are near the other object, and return the count."""
    first, deepest, between = count, count, relative(other_pose, pose)
    for index in range(len(outline)):
        x, y, z = carry(between, point_at(outline, index, 0))
        if _probe(other, x, y, z)[0] >= REACH:
            continue
        x, y, z = apply(pose, outline[index, 0], outline[index, 1], outline[index, 2])
        gap, normal = _gap_to(other, other_pose, x, y, z)
        if gap < _DEEP or (gap < REACH and _faces(solid, pose, x, y, z, normal)):
            _write(close, count, (x, y, z), normal, gap, sign)
            deepest = count if gap < close[deepest, GAP] else deepest
            count += 1
    if count == first:
        return count
    # Two edges cross between their samples, so slide the deepest point down along its own surface.
    for step in _DESCENT:
        x, y, z = point_at(close, deepest, 0)
        nx, ny, nz = point_at(close, deepest, NORMAL)
        x, y, z = x - sign * step * nx, y - sign * step * ny, z - sign * step * nz
        lift, own = _gap_to(solid, pose, x, y, z)
        x, y, z = x - lift * own[0], y - lift * own[1], z - lift * own[2]
        gap, normal = _gap_to(other, other_pose, x, y, z)
        if lift < REACH and gap < close[deepest, GAP] and _faces(solid, pose, x, y, z, normal):
            _write(close, count, (x, y, z), normal, gap, sign)
            deepest = count
    return count + (deepest == count)


@inline_kernel
def _faces(solid: _Solid, pose: Pose, x: float, y: float, z: float, normal: Point) -> bool:
    """Whether a point of an object can be what touches a surface with this normal.

    It can if a step towards that surface leaves the object by the step's whole length.
    """
    x, y, z = x - _STRIDE * normal[0], y - _STRIDE * normal[1], z - _STRIDE * normal[2]
    return _gap_to(solid, pose, x, y, z)[0] > _FACING * _STRIDE


@inline_kernel
def _gap_to(solid: _Solid, pose: Pose, x: float, y: float, z: float) -> tuple[float, Point]:
    x, y, z = apply_inverse(pose, x, y, z)
    gap, nx, ny, nz = _probe(solid, x, y, z)
    return gap, rotate(pose, nx, ny, nz)


@inline_kernel
def _probe(solid: _Solid, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    if solid.half[0]:
        return probe_cuboid(solid.half, x, y, z)
    if is_near(solid.field, x, y, z):
        return probe(solid.field, x, y, z)
    return REACH, 0.0, 0.0, 0.0


@inline_kernel
def _write(
    rows: Annotated[Floats, "n 7"], row: int, point: Point, normal: Point, gap: float, sign: float
) -> None:
    rows[row, 0], rows[row, 1], rows[row, 2] = point
    rows[row, 3], rows[row, 4], rows[row, 5] = sign * normal[0], sign * normal[1], sign * normal[2]
    rows[row, GAP] = gap


@inline_kernel
def _keep_spread(
    close: Annotated[Floats, "n 7"], near: int, a: int, b: int, found: Contacts, count: int
) -> int:
    first = count
    for trade in range(len(_TRADES) if near else 0):
        direction, best, most = point_at(_TRADES, trade, 0), 0, -np.inf
        for index in range(near):
            merit = dot(direction, point_at(close, index, 0)) - close[index, GAP]
            if merit > most:
                best, most = index, merit
        is_new = True
        for kept in range(first, count):
            is_new &= found[kept, 0] != close[best, 0] or found[kept, 1] != close[best, 1]
        if is_new:
            for column in range(GAP + 1):
                found[count, column] = close[best, column]
            found[count, FIRST], found[count, SECOND] = a, b
            count += 1
    return count
