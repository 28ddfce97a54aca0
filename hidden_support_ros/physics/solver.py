"""Small motions of many objects at once, each drawn to a goal and held back by its contacts.

A goal is one of ICP's 6x7 systems, and a motion its unknowns: a turn and a slide in the object's
own frame. A limit is a one-sided spring on the motion of two objects. The total energy is convex,
and Newton's method finds its minimum in a few steps.
"""

from typing import NamedTuple

import numpy as np

from hidden_support_ros.arrays import Bools, Floats, Ints, inline_kernel, kernel
from hidden_support_ros.geometry.field import apply_inverse, point_at, rotate_back, tangents
from hidden_support_ros.physics.contacts import FIRST, GROUND, NORMAL, Contacts

_MAX_STEPS = 40
_LINE_STEPS = 12
_CONVERGED = 1e-5  # metres, or radians


class Limits(NamedTuple):
    """Each asks that its offset plus its row times the two objects' motions be not negative."""

    objects: Ints  # (n, 2)
    rows: Floats  # (n, 2, 6)
    offsets: Floats  # metres
    stiffness: Floats


def contact_limits(
    contacts: Contacts, poses: Floats, gaps: Floats, stiffness: Floats | float, friction: float = 0
) -> Limits:
    """A limit for each contact; with friction, one for each of the four edges of its pyramid."""
    edges = 4 if friction else 1
    objects, rows = _rows(contacts, poses, friction, edges)
    return Limits(objects, rows, gaps.repeat(edges), (stiffness + 0 * gaps).repeat(edges))


def solve(goals: Floats, limits: Limits, free: Bools, guess: Floats) -> tuple[Floats, Floats]:
    """The motion of each object, zero unless it is free, and the force on each limit."""
    return _solve(goals, *limits, free, guess)


@kernel
def _rows(contacts: Contacts, poses: Floats, friction: float, edges: int) -> tuple[Ints, Floats]:
    objects = np.empty((edges * len(contacts), 2), np.int64)
    rows = np.zeros((len(objects), 2, 6))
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
                    rows[index, side, i] = (1 - 2 * side) * row[i]
    return objects, rows


@kernel
def _solve(
    goals: Floats,
    objects: Ints,
    rows: Floats,
    offsets: Floats,
    stiffness: Floats,
    free: Bools,
    guess: Floats,
) -> tuple[Floats, Floats]:
    moving = np.flatnonzero(free)
    starts = np.full(len(free) + 1, -1)  # of each object's unknowns; GROUND finds the last entry
    starts[moving] = 6 * np.arange(len(moving))
    live = np.flatnonzero((starts[objects[:, 0]] >= 0) | (starts[objects[:, 1]] >= 0))
    places = starts[objects[live].ravel()].reshape(-1, 2)
    rows, springs = rows[live], stiffness[live]
    size = 6 * len(moving)
    motion, step, hessian = guess[moving].ravel(), np.empty(size), np.empty((size, size))
    room, change = np.empty(len(live)), np.empty(len(live))
    _project(places, rows, motion, room)
    room += offsets[live]
    for _ in range(_MAX_STEPS if size else 0):
        hessian[:] = 0
        for block, body in enumerate(moving):
            for i in range(6):
                step[6 * block + i] = goals[body, i, 6]
                for j in range(6):
                    hessian[6 * block + i, 6 * block + j] = goals[body, i, j]
                    step[6 * block + i] -= goals[body, i, j] * motion[6 * block + j]
        pull = step.copy()
        _add_pressed(places, rows, room, springs, hessian, step)
        _solve_positive(hessian, step)
        _project(places, rows, step, change)
        curvature = 0.0
        for block, body in enumerate(moving):
            for i in range(6):
                for j in range(6):
                    curvature += step[6 * block + i] * goals[body, i, j] * step[6 * block + j]
        length = _best_length((pull * step).sum(), curvature, room, change, springs)
        is_exact = length == 1 and ((room <= 0) == (room + change <= 0)).all()
        motion += length * step
        room += length * change
        if is_exact or np.abs(step).max() < _CONVERGED:
            break
    motions, forces = np.zeros((len(free), 6)), np.zeros(len(offsets))
    motions[moving], forces[live] = motion.reshape(-1, 6), springs * np.maximum(-room, 0)
    return motions, forces


@inline_kernel
def _project(places: Ints, rows: Floats, motion: Floats, opening: Floats) -> None:
    for index in range(len(places)):
        total = 0.0
        for side in range(2):
            if places[index, side] >= 0:
                for i in range(6):
                    total += rows[index, side, i] * motion[places[index, side] + i]
        opening[index] = total


@inline_kernel
def _add_pressed(
    places: Ints, rows: Floats, room: Floats, springs: Floats, hessian: Floats, force: Floats
) -> None:
    """Add the limits that are reached. Only the lower triangle is kept up."""
    for index in range(len(places)):
        for side in range(2 if room[index] <= 0 else 0):
            top = places[index, side]
            for i in range(6 if top >= 0 else 0):
                scaled = springs[index] * rows[index, side, i]
                force[top + i] -= scaled * room[index]
                for other in range(2):
                    left = places[index, other]
                    if 0 <= left <= top:
                        for j in range(6):
                            hessian[top + i, left + j] += scaled * rows[index, other, j]


@inline_kernel
def _solve_positive(matrix: Floats, vector: Floats) -> None:
    """Cholesky, in place. LAPACK's would not skip the zeros of objects that are far apart."""
    for i in range(len(vector)):
        first = 0
        while matrix[i, first] == 0 and first < i:
            first += 1
        row = matrix[i, first : i + 1]
        for j in range(len(row)):
            above, total = matrix[first + j, first:], row[j]
            for k in range(j):
                total -= row[k] * above[k]
            row[j] = total / above[j] if first + j < i else np.sqrt(total)
        for j in range(len(row) - 1):
            vector[i] -= row[j] * vector[first + j]
        vector[i] /= matrix[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= matrix[i, i]
        for j in range(i):
            vector[j] -= matrix[i, j] * vector[i]


@inline_kernel
def _best_length(
    pull: float, curvature: float, room: Floats, change: Floats, springs: Floats
) -> float:
    """The minimum along a step, by Newton's method kept within a bracket."""
    length, low, high = 1.0, 0.0, np.inf
    for _ in range(_LINE_STEPS):
        slope, bend = length * curvature - pull, curvature + 1e-300
        for index in range(len(room)):
            pressed = min(room[index] + length * change[index], 0.0)
            slope += springs[index] * pressed * change[index]
            bend += springs[index] * change[index] ** 2 * (pressed < 0)
        if abs(slope) < 1e-4 * length * bend:
            break
        low, high = (low, length) if slope > 0 else (length, high)
        length -= slope / bend
        length = length if low < length < high else (low + high) / 2
    return length
