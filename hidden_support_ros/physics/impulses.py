"""Contact impulses for one short time step, by projected Gauss-Seidel with Coulomb friction.

At a contact with normal n and gap d, the relative velocity u and the impulse p must obey

    0 ≤ p·n  ⊥  u·n + d / Δt ≥ 0,    |pₜ| ≤ μ p·n,    and pₜ opposes uₜ if it slides.

Statics relaxes this to a convex problem, in which whatever slides also lifts off. That would push
aside everything that a lifted object only brushes.
"""

from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import Floats, Indices, Values
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.field import Point, cross, dot, point_at
from hidden_support_ros.physics.contacts import FIRST, GAP, NORMAL, SECOND
from hidden_support_ros.physics.joints import IMPULSE, LEVERS, Joints

TIME_STEP = 0.02  # seconds
_FRICTION = 0.8
_CONVERGED = 2e-4  # metres per second

# These two have a last row for the ground. All is in the table's frame.
Velocities = Annotated[Floats, "object 6"]  # of the centre, and then the angular one
Mobilities = Annotated[Floats, "object 10"]  # the inverse inertia, and then the inverse mass


@kernel
def resolve(
    joints: Joints,
    active: Indices,
    velocities: Velocities,
    mobilities: Mobilities,
    sweeps: int,
) -> None:
    """Change the velocities in place, starting from the impulses that the `active` joints hold."""
    responses = np.empty((len(active), 5))
    for place, row in enumerate(active):
        _respond(joints, row, mobilities, responses[place])
        _push(joints, row, point_at(joints, row, IMPULSE), velocities, mobilities)
    for _ in range(sweeps):
        largest = 0.0
        for place, row in enumerate(active):
            change = _relax(joints, row, responses[place], velocities)
            if change[0] or change[1] or change[2]:
                _push(joints, row, change, velocities, mobilities)
                largest = max(largest, dot(change, change) / responses[place, 3] ** 2)
        if largest < _CONVERGED**2:
            break


@inline_kernel
def relative_velocity(joints: Joints, row: int, velocities: Velocities) -> Point:
    """Of the first object past the second, at the joint."""
    a, b = int(joints[row, FIRST]), int(joints[row, SECOND])
    ours = cross(point_at(velocities, a, 3), point_at(joints, row, LEVERS))
    theirs = cross(point_at(velocities, b, 3), point_at(joints, row, LEVERS + 3))
    return _plus(
        _plus(point_at(velocities, a, 0), 1.0, ours),
        -1.0,
        _plus(point_at(velocities, b, 0), 1.0, theirs),
    )


@inline_kernel
def _respond(joints: Joints, row: int, mobilities: Mobilities, response: Values) -> None:
    """The velocity that a unit impulse along the normal gives, and the masses along and across."""
    normal, total, trace = point_at(joints, row, NORMAL), (0.0, 0.0, 0.0), 0.0
    for side in range(2):
        body, lever = int(joints[row, FIRST + side]), point_at(joints, row, LEVERS + 3 * side)
        spin = _spin(mobilities, body, cross(lever, normal))
        total = _plus(_plus(total, mobilities[body, 9], normal), 1.0, cross(spin, lever))
        turning = mobilities[body, 0] + mobilities[body, 4] + mobilities[body, 8]
        trace += 3 * mobilities[body, 9] + turning * dot(lever, lever)
        trace -= dot(lever, _spin(mobilities, body, lever))
    along = dot(total, normal)
    response[0], response[1], response[2] = total
    response[3], response[4] = 1 / along, 1.3 / (trace - along)  # one mass keeps friction isotropic


@inline_kernel
def _relax(joints: Joints, row: int, response: Values, velocities: Velocities) -> Point:
    """Mend one joint's impulse, and return the change."""
    normal, old = point_at(joints, row, NORMAL), point_at(joints, row, IMPULSE)
    velocity, pressed = relative_velocity(joints, row, velocities), dot(old, normal)
    opening = dot(velocity, normal) + max(joints[row, GAP], 0.0) / TIME_STEP
    pressing, new = max(pressed - opening * response[3], 0.0), (0.0, 0.0, 0.0)
    if pressing:
        velocity = _plus(velocity, pressing - pressed, (response[0], response[1], response[2]))
        drag = _plus(old, -response[4], velocity)
        drag = _plus(drag, -dot(drag, normal), normal)
        share = min(_FRICTION * pressing / np.sqrt(dot(drag, drag) + 1e-30), 1.0)
        new = _plus(_plus(new, pressing, normal), share, drag)
    joints[row, IMPULSE], joints[row, IMPULSE + 1], joints[row, IMPULSE + 2] = new
    return _plus(new, -1.0, old)


@inline_kernel
def _push(
    joints: Joints, row: int, impulse: Point, velocities: Velocities, mobilities: Mobilities
) -> None:
    for side in range(2):
        body, sign = int(joints[row, FIRST + side]), 1.0 - 2 * side
        if mobilities[body, 9]:
            spin = _spin(mobilities, body, cross(point_at(joints, row, LEVERS + 3 * side), impulse))
            for axis in range(3):
                velocities[body, axis] += sign * mobilities[body, 9] * impulse[axis]
                velocities[body, 3 + axis] += sign * spin[axis]


@inline_kernel
def _spin(mobilities: Mobilities, body: int, torque: Point) -> Point:
    return (
        dot(point_at(mobilities, body, 0), torque),
        dot(point_at(mobilities, body, 3), torque),
        dot(point_at(mobilities, body, 6), torque),
    )


@inline_kernel
def _plus(a: Point, factor: float, b: Point) -> Point:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]
