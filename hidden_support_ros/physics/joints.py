"""Contacts that last over time steps, with what the impulse solver keeps of each."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import Flags, Floats, Indices, Poses
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.field import Field, apply, point_at
from hidden_support_ros.objects.library import Shapes
from hidden_support_ros.physics.contacts import FIRST, GAP, GROUND, SECOND, contacts_among

# A joint is a row of a contact, the lever to it from each centre, and the impulse on the first.
Joints = Annotated[Floats, "n 18"]
LEVERS, IMPULSE, COLUMNS = SECOND + 1, SECOND + 7, SECOND + 10

# Metres.
_SKIN = 0.001  # a pair this near touches, since poses are not exact
_FLAT = 0.001  # and so does each point that is no farther out than this beyond its deepest


@kernel
def renewed(
    joints: Joints,
    classes: Indices,
    poses: Poses,
    stale: Flags,
    shapes: Shapes,
    fields: Sequence[Field],
) -> Joints:
    """With new joints for the marked objects. An overlap counts as a touch, and pushes nothing."""
    found = contacts_among(classes, poses, stale, shapes, fields)
    new, count = np.empty((len(found) + len(joints), COLUMNS)), len(found)
    level = 0.0
    for row in range(count):
        if row == 0 or not _is_same_pair(found, row, found, row - 1):
            level = min(found[row, GAP], _SKIN) + _FLAT  # a pair's deepest point comes first
        for column in range(COLUMNS):
            new[row, column] = found[row, column] if column < LEVERS else 0.0
        new[row, GAP] -= level
        for side in range(1 if found[row, SECOND] == GROUND else 2):
            body = int(found[row, FIRST + side])
            x, y, z = point_at(shapes.spheres, classes[body], 0)
            centre = apply(poses[body], x, y, z)
            for axis in range(3):
                new[row, LEVERS + 3 * side + axis] = found[row, axis] - centre[axis]
    for row in range(len(joints)):
        a, b = int(joints[row, FIRST]), int(joints[row, SECOND])
        if stale[a] or (b != GROUND and stale[b]):
            _hand_on(joints, row, new, len(found))
        else:
            for column in range(COLUMNS):
                new[count, column] = joints[row, column]
            count += 1
    return new[:count]


@inline_kernel
def _hand_on(old: Joints, row: int, new: Joints, count: int) -> None:
    """Give an impulse to the nearest closed joint of the same pair, as a warm start."""
    heir, least = -1, np.inf
    for other in range(count if point_at(old, row, IMPULSE) != (0.0, 0.0, 0.0) else 0):
        if _is_same_pair(old, row, new, other):
            distance = 10 * max(new[other, GAP], 0.0)
            for axis in range(3):
                distance += abs(old[row, axis] - new[other, axis])
            if distance < least:
                heir, least = other, distance
    for axis in range(3 if heir >= 0 else 0):
        new[heir, IMPULSE + axis] += old[row, IMPULSE + axis]


@inline_kernel
def _is_same_pair(some: Floats, row: int, others: Floats, other: int) -> bool:
    return bool(
        some[row, FIRST] == others[other, FIRST] and some[row, SECOND] == others[other, SECOND]
    )
