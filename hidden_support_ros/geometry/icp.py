"""Point-to-plane ICP against a distance field.

`add_points` and `take_step` are its two halves, so that a caller can add terms of its own.
"""

from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Points, Pose, Quadratic, Sphere, Twist
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.field import Field, Point, apply_inverse, probe, tangents

_ROTATION_SCALE = 0.05  # metres: the lever that makes turning and sliding comparable
_DAMPING = 1e-3  # holds the pose still along directions that the points leave free
_CONVERGED = 5e-5  # metres
_SHELL = 4 / 3  # cells: the thickest wall whose far side can be mistaken for its near side


class Target(NamedTuple):
    """Points that an object's surface should pass through."""

    points: Points  # in random order, so that any prefix is a fair sample
    area: float  # m^2 of surface that they stand for
    standoff: float = 0.0  # how far outside the surface they lie
    seen_from_origin: bool = False  # then they lie on surface that faces the frame's origin


@inline_kernel
def add_constraint(
    system: Quadratic, point: Point, normal: Point, way: float, weight: float
) -> None:
    """Ask that the object's `point` move along `normal` by `way`, all in the object's frame.

    This adds ½ weight (Jξ - way)² to `system`, with J = [point x normal, normal].
    """
    (x, y, z), (nx, ny, nz) = point, normal
    row = (y * nz - z * ny, z * nx - x * nz, x * ny - y * nx, nx, ny, nz, way)
    for i in range(6):
        scaled = weight * row[i]
        system[i, 0] += scaled * row[0]  # unrolled: indexing a tuple by a variable is slow
        system[i, 1] += scaled * row[1]
        system[i, 2] += scaled * row[2]
        system[i, 3] += scaled * nx
        system[i, 4] += scaled * ny
        system[i, 5] += scaled * nz
        system[i, 6] += scaled * way


@inline_kernel
def add_fall(
    system: Quadratic, sphere: Sphere, up: Point, fall: float, weight: float, lever: float
) -> None:
    """Ask that the centre drop by `fall`, and that the object not turn.

    `sphere` is its centre and radius. A turn counts as the way that it moves `lever` radii.
    """
    centre = (sphere[0], sphere[1], sphere[2])
    add_constraint(system, centre, up, -fall, weight)
    for level in tangents(up[0], up[1], up[2]):
        add_constraint(system, centre, level, 0.0, weight)
    for axis in range(3):
        system[axis, axis] += weight * (lever * sphere[3]) ** 2


@inline_kernel
def take_step(system: Quadratic, pose: Pose) -> bool:
    """Solve `system`, clear it, and move `pose` in place. False once there is nothing to do."""
    sliding = system[3, 3] + system[4, 4] + system[5, 5] + 1e-9
    # A small part has a shorter lever, or it would hardly turn.
    turning = min(
        4 * (system[0, 0] + system[1, 1] + system[2, 2]) + 1e-15, sliding * _ROTATION_SCALE**2
    )
    for i in range(6):
        system[i, i] += _DAMPING * (turning if i < 3 else sliding)
    for i in range(6):  # Gauss-Jordan: the matrix is positive definite, so it needs no pivoting
        for other in range(6):
            if other != i:
                factor = system[other, i] / system[i, i]
                for j in range(i, 7):
                    system[other, j] -= factor * system[i, j]
    for i in range(6):
        system[i, 6] /= system[i, i]
    moved = move(pose, system[:, 6])
    system[:] = 0
    return moved


@inline_kernel
def move(pose: Pose, motion: Twist) -> bool:
    """Apply a small turn and slide in the object's frame. False if it was negligible."""
    a, b, c = motion[0] / 2, motion[1] / 2, motion[2] / 2
    tx, ty, tz = motion[3], motion[4], motion[5]
    half_turn = a * a + b * b + c * c
    for i in range(3):  # Cayley's rotation: exactly orthogonal, with no trigonometry
        x, y, z = pose[i, 0], pose[i, 1], pose[i, 2]
        u, v, w = y * c - z * b, z * a - x * c, x * b - y * a
        pose[i, 0] += 2 * (u + v * c - w * b) / (1 + half_turn)
        pose[i, 1] += 2 * (v + w * a - u * c) / (1 + half_turn)
        pose[i, 2] += 2 * (w + u * b - v * a) / (1 + half_turn)
        pose[i, 3] += x * tx + y * ty + z * tz
    return bool(tx * tx + ty * ty + tz * tz + 4 * half_turn * _ROTATION_SCALE**2 > _CONVERGED**2)


@inline_kernel
def robust_weight(residual: float, reach: float) -> float:
    """Tukey's biweight: 1 on the surface, 0 from `reach` on."""
    return max(1 - (residual / reach) ** 2, 0.0) ** 2


@inline_kernel
def narrowed(first: float, last: float, step: int, steps: int) -> float:
    """The reach of a step: from `first` to `last` over the first two thirds of the steps."""
    return float(first * (last / first) ** min(1.5 * step / steps, 1.0))


@inline_kernel
def add_points(
    system: Quadratic,
    field: Field,
    pose: Pose,
    target: Target,
    count: int,
    reach: float,
    pull: bool,
) -> float:
    """The area that the pose explains, judged by `count` points. With `pull`, they constrain it."""
    count = min(count, len(target.points))
    points, share, explained = target.points, target.area / max(count, 1), 0.0
    eye_x, eye_y, eye_z = apply_inverse(pose, 0.0, 0.0, 0.0)
    for index in range(count):
        x, y, z = apply_inverse(pose, points[index, 0], points[index, 1], points[index, 2])
        distance, nx, ny, nz = probe(field, x, y, z)
        if abs(distance - target.standoff) > reach:
            continue
        vx, vy, vz = eye_x - x, eye_y - y, eye_z - z
        if target.seen_from_origin and nx * vx + ny * vy + nz * vz < 0:
            step = _SHELL * field.cell / np.sqrt(vx * vx + vy * vy + vz * vz)
            distance, nx, ny, nz = probe(field, x + step * vx, y + step * vy, z + step * vz)
            distance -= step * (nx * vx + ny * vy + nz * vz)
        distance -= target.standoff
        weight = share * robust_weight(distance, reach)
        explained += weight
        if pull:
            add_constraint(system, (x, y, z), (nx, ny, nz), distance, weight)
    return explained


@kernel
def align(
    field: Field, pose: Pose, target: Target, first_reach: float, last_reach: float, steps: int
) -> None:
    """Move `pose` in place so that the object's surface passes through the target."""
    system = np.zeros((6, 7))
    for step in range(steps):
        reach = narrowed(first_reach, last_reach, step, steps)
        add_points(system, field, pose, target, len(target.points), reach, True)
        take_step(system, pose)
