"""Rigid-body dynamics on the distance fields, quick enough to try every lift from a heap.

Only what a lift stirs is awake, and contacts are sought again only where something has moved, so a
lift costs much the same in any heap.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Flags, Floats, Indices, Points, Poses, Values, Vector
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.field import Field, apply, dot, point_at, rotate_back
from hidden_support_ros.geometry.icp import move
from hidden_support_ros.objects.library import Library, Shapes
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.contacts import (
    FIRST,
    GAP,
    GROUND,
    NORMAL,
    REACH,
    SECOND,
    Contacts,
    involving,
    touching,
)
from hidden_support_ros.physics.impulses import (
    TIME_STEP,
    Mobilities,
    Velocities,
    relative_velocity,
    resolve,
)
from hidden_support_ros.physics.joints import COLUMNS, IMPULSE, LEVERS, Joints, renewed
from hidden_support_ros.physics.layout import LEVER, Layout
from hidden_support_ros.physics.lift import AFTERMATH, DISTANCE, MOVED, SPEED

_LIFTING, _LANDING = round(DISTANCE / SPEED / TIME_STEP), round(AFTERMATH / TIME_STEP)  # steps
_SETTLING, _DROWSY = 4, 3  # steps
_SETTLING_SWEEPS, _SWEEPS = 25, 10
# Metres per second.
_FALL = 9.81 * TIME_STEP  # gained in a step
_DRAG = 0.04 * _FALL  # lost in a step, or errors of pose would set cans rolling
_STIRRING = 0.02
# Metres.
FAR = 2 * MOVED  # a lift is given up once it has moved something so far
_TOUCH = 0.0015
_STALE = 0.005  # of travel, after which an object's contacts are sought again
_AWAY = 100.0

# For each object, the change of velocity in a step that makes up for the support that it lacks.
Props = Annotated[Floats, "object 6"]


class Objects(NamedTuple):
    """What no motion changes."""

    classes: Indices
    spheres: Annotated[Floats, "object 4"]
    masses: Values
    inverse_inertias: Annotated[Floats, "object 3 3"]
    free: Flags  # the rest are held where they are
    up: Vector


class Outcome(NamedTuple):
    """Of a lift, in metres for each other object."""

    final: Values  # how far its centre ends from where it was
    peak: Values  # the farthest that it went, turning included


class Heap(NamedTuple):
    """Objects at rest on the table z = 0.

    An estimated heap never quite stands. So it first settles into its gaps, and what is then still
    out of balance gets a prop. Whatever moves after that moves because of a lift.
    """

    objects: Objects
    shapes: Shapes
    fields: Sequence[Field]
    poses: Poses
    joints: Joints
    props: Props

    @classmethod
    def of(cls, bodies: Sequence[Body], library: Library, free: Flags, up: Vector) -> "Heap":
        (classes, poses, _), shapes = Layout.of(bodies, library), library.shapes
        inertias = np.linalg.inv([body.model.inertia for body in bodies])
        spheres, masses = shapes.spheres[classes], shapes.masses[classes]
        # The benefit of the doubt that a bounding box gets in statics would hide what it drops.
        shapes = shapes._replace(cuboids=shapes.halves[:, 0] > 0)
        none, every = np.empty((0, COLUMNS)), np.ones(len(bodies), bool)
        joints = renewed(none, classes, poses, every, shapes, library.fields)
        objects = Objects(classes, spheres, masses, inertias, free, up)
        heap = cls(objects, shapes, library.fields, poses, joints, np.zeros((len(bodies), 6)))
        return heap._settled(free)

    @property
    def contacts(self) -> Contacts:
        return self.joints[:, :LEVERS]

    @property
    def forces(self) -> Points:
        """On the first object of each contact, in kg."""
        return self.joints[:, IMPULSE:] / _FALL

    def lift(self, index: int, direction: Vector) -> Outcome:
        return Outcome(*_lift(*self, index, direction))

    def without(self, index: int) -> "Heap":
        """What is left stays where it is, on props if need be."""
        own, poses = np.arange(len(self.poses)) == index, self.poses.copy()
        poses[index, 2, 3] = _AWAY * (1 + index)
        objects = self.objects._replace(free=self.objects.free & ~own)
        joints = self.joints[~involving(self.contacts, own)]
        pressed = touching(self.contacts[self.forces.any(axis=1)], own) & objects.free
        return self._replace(objects=objects, poses=poses, joints=joints)._settled(pressed)

    def _settled(self, awake: Flags) -> "Heap":
        poses, joints, props = _settle(self.objects, self.poses, self.joints, self.props, awake)
        return self._replace(poses=poses, joints=joints, props=props)


@kernel
def _settle(
    objects: Objects, poses: Poses, joints: Joints, props: Props, awake: Flags
) -> tuple[Poses, Joints, Props]:
    """A few steps without momentum. The props cancel the velocities that one more would give."""
    poses, joints = poses.copy(), joints.copy()
    velocities, travels = np.zeros((len(poses) + 1, 6)), np.zeros(len(poses))
    for _ in range(_SETTLING + 1):
        _advance(objects, poses, joints, velocities, travels)
        velocities[:] = 0
        _accelerate(objects, poses, joints, props, awake, velocities, _SETTLING_SWEEPS)
    return poses, joints, props - velocities[:GROUND]


@kernel
def _lift(
    objects: Objects,
    shapes: Shapes,
    fields: Sequence[Field],
    start: Poses,
    joints: Joints,
    props: Props,
    lifted: int,
    direction: Vector,
) -> tuple[Values, Values]:
    poses, joints, count = start.copy(), joints.copy(), len(start)
    velocities, travels = np.zeros((count + 1, 6)), np.zeros(count)
    final, peak = np.zeros(count), np.zeros(count)
    awake, stale = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    stirred = np.full(count + 1, -_DROWSY)  # the last step in which it, or what it touches, moved
    for step in range(_LIFTING + _LANDING):
        for axis in range(3):
            velocities[lifted, axis] = SPEED * direction[axis] * (step < _LIFTING)
        clearance = _stir(objects, joints, velocities, lifted, step, stirred)
        for body in range(count):
            awake[body] = objects.free[body] and body != lifted and step - stirred[body] < _DROWSY
            if not awake[body] and body != lifted:
                velocities[body] = 0
        if awake.any():
            _accelerate(objects, poses, joints, props, awake, velocities, _SWEEPS)
        elif step >= _LIFTING:
            break
        _advance(objects, poses, joints, velocities, travels)
        for body in range(count):
            is_clear = body == lifted and clearance > _STALE
            stale[body] = travels[body] > (REACH - _STALE if is_clear else _STALE)
            travels[body] *= not stale[body]
            if awake[body]:
                final[body], turn = _moved(objects, start, poses, body)
                peak[body] = max(peak[body], final[body] + turn)
        if final.max() > FAR:
            break
        if stale.any():
            joints = renewed(joints, objects.classes, poses, stale, shapes, fields)
    return final, peak


@kernel
def _stir(
    objects: Objects,
    joints: Joints,
    velocities: Velocities,
    lifted: int,
    step: int,
    stirred: Indices,
) -> float:
    """Note what moves or touches what moves. Return the lifted object's least gap."""
    reaches, clearance = np.full(len(velocities), -np.inf), REACH
    for body in range(len(velocities) - 1):
        speed = _speed(objects, velocities, body)
        if speed > _STIRRING:
            reaches[body], stirred[body] = _TOUCH + speed * TIME_STEP, step
    for row in range(len(joints)):
        a, b = int(joints[row, FIRST]), int(joints[row, SECOND])
        if joints[row, GAP] < max(reaches[a], reaches[b]):
            stirred[a] = stirred[b] = step
        if lifted in (a, b):
            clearance = min(clearance, joints[row, GAP])
    return clearance


@kernel
def _accelerate(
    objects: Objects,
    poses: Poses,
    joints: Joints,
    props: Props,
    awake: Flags,
    velocities: Velocities,
    sweeps: int,
) -> None:
    """By gravity, the props and the contacts that can close in this step."""
    mobilities, reaches = np.zeros((len(velocities), 10)), np.zeros(len(velocities))
    for body in range(len(awake)):
        if awake[body]:
            kept = max(1 - _DRAG / (_speed(objects, velocities, body) + 1e-12), 0.0)
            for axis in range(6):
                fall = _FALL * objects.up[axis] if axis < 3 else 0.0
                velocities[body, axis] = kept * velocities[body, axis] + props[body, axis] - fall
            _mobilise(objects, poses, body, mobilities)
        reaches[body] = 1.5 * TIME_STEP * _speed(objects, velocities, body)
    active, count = np.empty(len(joints), np.int64), 0
    for row in range(len(joints)):
        a, b = int(joints[row, FIRST]), int(joints[row, SECOND])
        if mobilities[a, 9] or mobilities[b, 9]:
            if joints[row, GAP] < reaches[a] + reaches[b]:
                active[count], count = row, count + 1
            else:
                joints[row, IMPULSE] = joints[row, IMPULSE + 1] = joints[row, IMPULSE + 2] = 0
    resolve(joints, active[:count], velocities, mobilities, sweeps)


@kernel
def _advance(
    objects: Objects, poses: Poses, joints: Joints, velocities: Velocities, travels: Values
) -> None:
    """Move on by one step. Gaps follow to first order, and `travels` add up."""
    motion, moves = np.zeros(6), np.zeros(len(velocities), np.bool_)
    for body in range(len(poses)):
        speed = _speed(objects, velocities, body)
        if speed > 0:
            moves[body], travels[body] = True, travels[body] + speed * TIME_STEP
            x, y, z = point_at(objects.spheres, body, 0)
            a, b, c = point_at(velocities, body, 3)
            before, spin = apply(poses[body], x, y, z), rotate_back(poses[body], a, b, c)
            for axis in range(3):
                motion[axis] = TIME_STEP * spin[axis]
            move(poses[body], motion)
            after = apply(poses[body], x, y, z)
            for axis in range(3):
                slide = TIME_STEP * velocities[body, axis]
                poses[body, axis, 3] += before[axis] - after[axis] + slide
    for row in range(len(joints)):
        if moves[int(joints[row, FIRST])] or moves[int(joints[row, SECOND])]:
            opening = dot(relative_velocity(joints, row, velocities), point_at(joints, row, NORMAL))
            joints[row, GAP] += opening * TIME_STEP


@inline_kernel
def _mobilise(objects: Objects, poses: Poses, body: int, mobilities: Mobilities) -> None:
    for i in range(3):
        x, y, z = point_at(poses[body], i, 0)
        turned = rotate_back(objects.inverse_inertias[body], x, y, z)
        for j in range(3):
            mobilities[body, 3 * i + j] = dot(turned, point_at(poses[body], j, 0))
    mobilities[body, 9] = 1 / objects.masses[body]


@inline_kernel
def _moved(objects: Objects, start: Poses, poses: Poses, body: int) -> tuple[float, float]:
    """How far its centre has gone, and what its turn counts as."""
    x, y, z = point_at(objects.spheres, body, 0)
    (a, b, c), (u, v, w), turn = apply(start[body], x, y, z), apply(poses[body], x, y, z), 0.0
    for i in range(3):
        for j in range(3):
            turn += (poses[body, i, j] - start[body, i, j]) ** 2
    slide = np.sqrt((a - u) ** 2 + (b - v) ** 2 + (c - w) ** 2)
    return slide, np.sqrt(turn / 2) * LEVER * objects.spheres[body, 3]


@inline_kernel
def _speed(objects: Objects, velocities: Velocities, body: int) -> float:
    """About that of its fastest point."""
    slide, spin = point_at(velocities, body, 0), point_at(velocities, body, 3)
    return float(np.sqrt(dot(slide, slide) + objects.spheres[body, 3] ** 2 * dot(spin, spin)))
