"""Small motions of many objects at once, each drawn to a goal and held back by its contacts.

A goal is one of ICP's 6x7 systems, and a motion its unknowns: a turn and a slide in the object's
own frame. A limit is a one-sided spring on the motion of two objects. The total energy is convex,
and Newton's method finds its minimum in a few steps.
"""

from typing import NamedTuple

import numpy as np

from hidden_support_ros.arrays import Bools, Floats, Ints, inline_kernel, kernel
from hidden_support_ros.geometry.field import apply_inverse, point_at, rotate_back, tangents
from hidden_support_ros.physics.blocks import factorise, fill_in, substitute
from hidden_support_ros.physics.contacts import FIRST, GROUND, NORMAL, Contacts

_MAX_STEPS = 40
_LINE_STEPS = 12
_CONVERGED = 5e-5  # metres, or radians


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
    count = len(moving)
    blocks = np.full(len(free) + 1, -1)  # of each object's unknowns; GROUND finds the last entry
    blocks[moving] = np.arange(count)
    live = np.flatnonzero((blocks[objects[:, 0]] >= 0) | (blocks[objects[:, 1]] >= 0))
    places = blocks[objects[live].ravel()].reshape(-1, 2)
    rows, springs = rows.reshape(-1, 12)[live], stiffness[live]
    motion, step, pull = guess[moving].ravel(), np.empty(6 * count), np.empty(6 * count)
    room, change = np.empty(len(live)), np.empty(len(live))
    _project(places, rows, motion, room)
    room += offsets[live]
    hessian, factor = np.zeros((count * count, 36)), np.empty((count * count, 36))
    pressed, linked = np.zeros(len(live), np.bool_), np.zeros((count, count), np.bool_)
    for block, body in enumerate(moving):
        for entry in range(36):
            hessian[block * (count + 1), entry] = goals[body, entry // 6, entry % 6]
    for _ in range(_MAX_STEPS if count else 0):
        for block, body in enumerate(moving):
            for i in range(6):
                total = goals[body, i, 6]
                for j in range(6):
                    total -= goals[body, i, j] * motion[6 * block + j]
                pull[6 * block + i] = step[6 * block + i] = total
        _add_pressed(places, rows, room, springs, pressed, hessian, linked, step)
        fill_in(linked)
        factorise(hessian, linked, factor)
        substitute(factor, linked, step)
        _project(places, rows, step, change)
        curvature = gain = largest = 0.0
        for block, body in enumerate(moving):
            for i in range(6):
                way = step[6 * block + i]
                gain, largest = gain + way * pull[6 * block + i], max(largest, abs(way))
                for j in range(6):
                    curvature += way * goals[body, i, j] * step[6 * block + j]
        length = _best_length(gain, curvature, room, change, springs)
        is_exact = length == 1
        for index in range(len(room)):
            room[index] += length * change[index]
            is_exact &= pressed[index] == (room[index] <= 0)
        for index in range(len(step)):
            motion[index] += length * step[index]
        if is_exact or largest < _CONVERGED:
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
                own = motion[6 * places[index, side] :]
                for i in range(6):
                    total += rows[index, 6 * side + i] * own[i]
        opening[index] = total


@inline_kernel
def _add_pressed(
    places: Ints,
    rows: Floats,
    room: Floats,
    springs: Floats,
    pressed: Bools,
    hessian: Floats,
    linked: Bools,
    force: Floats,
) -> None:
    """Add the force of the limits that are reached, and mend the Hessian for those that changed."""
    for index in range(len(places)):
        change = springs[index] * (int(room[index] <= 0) - int(pressed[index]))
        pressed[index] = room[index] <= 0
        for side in range(2 if pressed[index] or change else 0):
            top, row = places[index, side], rows[index, 6 * side :]
            if top < 0:
                continue
            own, push = force[6 * top :], springs[index] * min(room[index], 0.0)
            for i in range(6):
                own[i] -= push * row[i]
            for other in range(2 if change else 0):
                left, column = places[index, other], rows[index, 6 * other :]
                if 0 <= left <= top:
                    block, linked[top, left] = hessian[top * len(linked) + left], True
                    for i in range(6):
                        scaled = change * row[i]
                        for j in range(6):
                            block[6 * i + j] += scaled * column[j]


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
