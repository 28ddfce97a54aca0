"""Small motions of many objects at once, each drawn by an objective and held back by contacts.

The twists ξ of the free objects minimise the convex energy

    E(ξ) = Σᵢ (½ ξᵢᵀ Hᵢ ξᵢ - gᵢᵀ ξᵢ) + Σₖ ½ sₖ min(0, cₖ + Jₖ ξ)²

where [Hᵢ | gᵢ] is the objective of object i, and constraint k, cₖ + Jₖ ξ ≥ 0, is a one-sided spring
of stiffness sₖ. Newton's method with a line search finds the active set in a few steps.
"""

from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import (
    Bools,
    Flags,
    Floats,
    Ints,
    Poses,
    Quadratics,
    Twists,
    Values,
)
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.field import apply_inverse, point_at, rotate_back, tangents
from hidden_support_ros.physics.blocks import Blocks, factorise, fill_in, substitute
from hidden_support_ros.physics.contacts import FIRST, GROUND, NORMAL, Contacts

_MAX_STEPS = 40
_LINE_STEPS = 12
_CONVERGED = 5e-5  # metres, or radians


class Constraints(NamedTuple):
    """cₖ + Jₖ ξ ≥ 0, where each row of J involves two objects."""

    objects: Annotated[Ints, "n 2"]
    jacobians: Annotated[Floats, "n 2 6"]
    offsets: Values  # c, in metres
    stiffness: Values  # s


def contact_constraints(
    contacts: Contacts, poses: Poses, gaps: Values, stiffness: Values | float, friction: float = 0
) -> Constraints:
    """A constraint for each contact; with friction, one for each edge of its pyramid."""
    edges = 4 if friction else 1
    objects, jacobians = _jacobians(contacts, poses, friction, edges)
    return Constraints(objects, jacobians, gaps.repeat(edges), (stiffness + 0 * gaps).repeat(edges))


def solve(
    objectives: Quadratics, constraints: Constraints, free: Flags, warm_start: Twists
) -> tuple[Twists, Values]:
    """The motion of each object, zero unless it is free, and the force on each constraint."""
    return _solve(objectives, *constraints, free, warm_start)


@kernel
def _jacobians(
    contacts: Contacts, poses: Poses, friction: float, edges: int
) -> tuple[Ints, Floats]:
    objects = np.empty((edges * len(contacts), 2), np.int64)
    jacobians = np.zeros((len(objects), 2, 6))
    for index in range(len(objects)):
        contact, edge = index // edges, index % edges
        x, y, z = point_at(contacts, contact, 0)
        nx, ny, nz = point_at(contacts, contact, NORMAL)
        tx, ty, tz = tangents(nx, ny, nz)[edge // 2]
        slant = friction * (1 - 2 * (edge % 2))
        for side in range(2):
            body = objects[index, side] = int(contacts[contact, FIRST + side])
            if body != GROUND:
                px, py, pz = apply_inverse(poses[body], x, y, z)
                u, v, w = rotate_back(
                    poses[body], nx + slant * tx, ny + slant * ty, nz + slant * tz
                )
                row = (py * w - pz * v, pz * u - px * w, px * v - py * u, u, v, w)
                for i in range(6):
                    jacobians[index, side, i] = (1 - 2 * side) * row[i]
    return objects, jacobians


@kernel
def _solve(
    objectives: Quadratics,
    objects: Annotated[Ints, "n 2"],
    jacobians: Annotated[Floats, "n 2 6"],
    offsets: Values,
    stiffness: Values,
    free: Flags,
    warm_start: Twists,
) -> tuple[Twists, Values]:
    moving = np.flatnonzero(free)
    count = len(moving)
    blocks = np.full(len(free) + 1, -1)  # of each object's unknowns; GROUND finds the last entry
    blocks[moving] = np.arange(count)
    live = np.flatnonzero((blocks[objects[:, 0]] >= 0) | (blocks[objects[:, 1]] >= 0))
    places = blocks[objects[live].ravel()].reshape(-1, 2)
    jacobians, springs = jacobians.reshape(-1, 12)[live], stiffness[live]
    motion, step, descent = warm_start[moving].ravel(), np.empty(6 * count), np.empty(6 * count)
    residuals, change = np.empty(len(live)), np.empty(len(live))
    _project(places, jacobians, motion, residuals)
    residuals += offsets[live]
    hessian, factor = np.zeros((count * count, 36)), np.empty((count * count, 36))
    active, linked = np.zeros(len(live), np.bool_), np.zeros((count, count), np.bool_)
    for block, body in enumerate(moving):
        for entry in range(36):
            hessian[block * (count + 1), entry] = objectives[body, entry // 6, entry % 6]
    for _ in range(_MAX_STEPS if count else 0):
        for block, body in enumerate(moving):
            for i in range(6):
                total = objectives[body, i, 6]
                for j in range(6):
                    total -= objectives[body, i, j] * motion[6 * block + j]
                descent[6 * block + i] = step[6 * block + i] = total
        _add_active(places, jacobians, residuals, springs, active, hessian, linked, step)
        fill_in(linked)
        factorise(hessian, linked, factor)
        substitute(factor, linked, step)
        _project(places, jacobians, step, change)
        curvature = gain = largest = 0.0
        for block, body in enumerate(moving):
            for i in range(6):
                way = step[6 * block + i]
                gain, largest = gain + way * descent[6 * block + i], max(largest, abs(way))
                for j in range(6):
                    curvature += way * objectives[body, i, j] * step[6 * block + j]
        length = _best_length(gain, curvature, residuals, change, springs)
        is_exact = length == 1
        for index in range(len(residuals)):
            residuals[index] += length * change[index]
            is_exact &= active[index] == (residuals[index] <= 0)
        for index in range(len(step)):
            motion[index] += length * step[index]
        if is_exact or largest < _CONVERGED:
            break
    motions, forces = np.zeros((len(free), 6)), np.zeros(len(offsets))
    motions[moving], forces[live] = motion.reshape(-1, 6), springs * np.maximum(-residuals, 0)
    return motions, forces


@inline_kernel
def _project(
    places: Annotated[Ints, "n 2"],
    jacobians: Annotated[Floats, "n 12"],
    motion: Annotated[Floats, "6n"],
    opening: Values,
) -> None:
    for index in range(len(places)):
        total = 0.0
        for side in range(2):
            if places[index, side] >= 0:
                own = motion[6 * places[index, side] :]
                for i in range(6):
                    total += jacobians[index, 6 * side + i] * own[i]
        opening[index] = total


@inline_kernel
def _add_active(
    places: Annotated[Ints, "n 2"],
    jacobians: Annotated[Floats, "n 12"],
    residuals: Values,
    springs: Values,
    active: Flags,
    hessian: Blocks,
    linked: Annotated[Bools, "n n"],
    force: Annotated[Floats, "6n"],
) -> None:
    """Add the force of the active constraints, and mend the Hessian for those that changed."""
    for index in range(len(places)):
        change = springs[index] * (int(residuals[index] <= 0) - int(active[index]))
        active[index] = residuals[index] <= 0
        for side in range(2 if active[index] or change else 0):
            top, row = places[index, side], jacobians[index, 6 * side :]
            if top < 0:
                continue
            own, push = force[6 * top :], springs[index] * min(residuals[index], 0.0)
            for i in range(6):
                own[i] -= push * row[i]
            for other in range(2 if change else 0):
                left, column = places[index, other], jacobians[index, 6 * other :]
                if 0 <= left <= top:
                    block, linked[top, left] = hessian[top * len(linked) + left], True
                    for i in range(6):
                        scaled = change * row[i]
                        for j in range(6):
                            block[6 * i + j] += scaled * column[j]


@inline_kernel
def _best_length(
    descent: float, curvature: float, residuals: Values, change: Values, springs: Values
) -> float:
    """The minimum along a step, by Newton's method kept within a bracket."""
    length, low, high = 1.0, 0.0, np.inf
    for _ in range(_LINE_STEPS):
        slope, bend = length * curvature - descent, curvature + 1e-300
        for index in range(len(residuals)):
            active = min(residuals[index] + length * change[index], 0.0)
            slope += springs[index] * active * change[index]
            bend += springs[index] * change[index] ** 2 * (active < 0)
        if abs(slope) < 1e-4 * length * bend:
            break
        low, high = (low, length) if slope > 0 else (length, high)
        length -= slope / bend
        length = length if low < length < high else (low + high) / 2
    return length
