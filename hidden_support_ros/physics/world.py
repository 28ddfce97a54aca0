"""Library objects on an endless table at z = 0, in PyBullet."""

import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Floats, Pose, Poses, Vector
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import (
    LEVEL,
    invert,
    make_pose,
    quaternion_of,
    transform,
)
from hidden_support_ros.objects.hulls import convex_hull
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.physics.quiet import silenced_stderr

with silenced_stderr():  # it announces its build time, where commands promise one line of error
    import pybullet

GRAVITY = 9.81
TIME_STEP = 1 / 240
# Bullet pads every hull by 0.001 of its units; in decimetres that is 0.1 mm and not 1 mm.
_UNITS_PER_METRE = 10.0
_MAX_ADDED = 4000  # PyBullet keeps 11 kB for each removed body until it is disconnected
_REST_MOTION = 0.001  # metres in two looks
_STEPS_PER_LOOK = 12
_DRAG = 0.8  # the share of its speed that an object keeps at each look


class Contact(NamedTuple):
    first: int  # an index into the world's bodies
    second: int  # another, or -1 for the table
    position: Vector
    force: Vector  # newtons on `first`, friction included


class _Shape(NamedTuple):
    handle: int
    object_from_principal: Pose  # Bullet wants the principal axes of inertia as a body's frame
    principal_from_object: Pose
    moments: Vector


class World:
    """Shapes are kept, so reuse one world for many scenes."""

    def __init__(
        self, friction: float = 0.8, time_step: float = TIME_STEP, fixtures: Sequence[Body] = ()
    ) -> None:
        """`fixtures` are part of the table: they never move, and are not among the bodies."""
        self._friction, self._time_step, self.fixtures = friction, time_step, list(fixtures)
        self._connect()
        self.reset()

    def _connect(self) -> None:
        self._added = 0
        self._client = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
        self._close = weakref.finalize(self, pybullet.disconnect, **self._client)
        self._shapes: dict[ObjectModel, _Shape] = {}
        self._models: dict[int, ObjectModel] = {}
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=self._time_step,
            numSolverIterations=30,
            deterministicOverlappingPairs=1,
            enableFileCaching=0,
            **self._client,
        )
        # Without a visual shape, PyBullet would read each body's hulls again to make one.
        self._no_looks = pybullet.createVisualShape(
            pybullet.GEOM_BOX, halfExtents=[1, 1, 1], **self._client
        )
        plane = pybullet.createCollisionShape(pybullet.GEOM_PLANE, **self._client)
        self._table = pybullet.createMultiBody(0, plane, useMaximalCoordinates=1, **self._client)
        for body in self.fixtures:
            self.add(body, fixed=True)
        self._models.clear()

    def __enter__(self) -> "World":
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    @property
    def bodies(self) -> list[Body]:
        """Where every object is now, in the order of adding."""
        return list(map(Body, self._models.values(), self.poses()))

    def poses(self) -> Poses:
        states = self._states()
        poses = np.tile(np.eye(4), (len(states), 1, 1))
        for pose, state, model in zip(poses, states, self._models.values(), strict=True):
            pose[:3, :3].flat, pose[:3, 3] = pybullet.getMatrixFromQuaternion(state[3:]), state[:3]
            pose[:] = pose @ self._shapes[model].principal_from_object
        return poses

    def reset(
        self,
        bodies: Sequence[Body] = (),
        fixed: bool = False,
        friction: float | None = None,
        up: Vector = LEVEL,
    ) -> None:
        """Start again with these objects. A new `friction` stays until the next one."""
        self._friction = friction or self._friction
        if self._added > _MAX_ADDED:
            self._close()
            self._connect()
        pybullet.setGravity(*(-GRAVITY * _UNITS_PER_METRE * up).tolist(), **self._client)
        # Bullet multiplies the friction of the two sides of a contact.
        pybullet.changeDynamics(
            self._table, -1, lateralFriction=self._friction**0.5, **self._client
        )
        for handle in self._models:
            pybullet.removeBody(handle, **self._client)
        self._models.clear()
        for body in bodies:
            self.add(body, fixed)

    def add(self, body: Body, fixed: bool = False, heaviness: float = 1.0) -> None:
        """`heaviness` scales the object's mass."""
        if body.model not in self._shapes:
            self._shapes[body.model] = self._load_shape(body.model)
        shape = self._shapes[body.model]
        principal = body.pose @ shape.object_from_principal
        heaviness *= not fixed
        mass = heaviness * body.model.mass
        handle = pybullet.createMultiBody(
            mass,
            shape.handle,
            self._no_looks,
            basePosition=principal[:3, 3] * _UNITS_PER_METRE,
            baseOrientation=quaternion_of(principal),
            useMaximalCoordinates=1,
            **self._client,
        )
        pybullet.changeDynamics(
            handle,
            -1,
            mass=mass,
            lateralFriction=self._friction**0.5,
            localInertiaDiagonal=(shape.moments * _UNITS_PER_METRE**2 * heaviness).tolist(),
            **self._client,
        )
        self._models[handle] = body.model
        self._added += 1

    def run(self, seconds: float) -> None:
        for _ in range(round(seconds / self._time_step)):
            pybullet.stepSimulation(**self._client)

    def let_go(self, bodies: Sequence[Body], seconds: float = 1.0) -> list[Body]:
        """Where these objects end up."""
        self.reset(bodies)
        self.run(seconds)
        return self.bodies

    def settle(self, max_seconds: float) -> bool:
        """Run until nothing moves, with drag so that cans stop rolling. False if time runs out."""
        # Contacts jitter, so rest is judged by net motion and not by speed.
        earlier = last = self._states()
        for look in range(round(max_seconds / self._time_step / _STEPS_PER_LOOK)):
            self.run(_STEPS_PER_LOOK * self._time_step)
            now = self._states()
            if look > 0 and self._motion(earlier, now) < _REST_MOTION:
                return True
            earlier, last = last, now
            self._slow_down()
        return False

    def stands(self, seconds: float, limit: float) -> bool:
        """Run, and say whether every centre stayed within `limit` metres of where it was."""
        start = self._states()
        for _ in range(round(seconds / self._time_step / _STEPS_PER_LOOK)):
            self.run(_STEPS_PER_LOOK * self._time_step)
            if (np.linalg.norm((self._states() - start)[:, :3], axis=1) > limit).any():
                return False
        return True

    def contacts(self) -> list[Contact]:
        """The contacts that carried force in the last step."""
        index_of = {handle: index for index, handle in enumerate(self._models)}
        contacts = []
        for point in pybullet.getContactPoints(**self._client):
            first, second = index_of.get(point[1], -1), index_of.get(point[2], -1)
            force = np.array([point[9], point[10], point[12]]) @ [point[7], point[11], point[13]]
            if first < 0:
                first, second, force = second, first, -force
            if point[9] > 0:
                position = np.array(point[5]) / _UNITS_PER_METRE
                contacts.append(Contact(first, second, position, force / _UNITS_PER_METRE))
        return contacts

    def _states(self) -> Annotated[Floats, "n 7"]:
        """A row per object: its centre in metres, and the quaternion of its principal axes."""
        found = [pybullet.getBasePositionAndOrientation(h, **self._client) for h in self._models]
        states = np.reshape([position + xyzw for position, xyzw in found], (-1, 7))
        states[:, :3] /= _UNITS_PER_METRE
        return states

    def _motion(self, before: Annotated[Floats, "n 7"], after: Annotated[Floats, "n 7"]) -> float:
        """About the farthest that any point of any object has moved."""
        slides = np.linalg.norm(after[:, :3] - before[:, :3], axis=1)
        turns = 2 * np.arccos(np.abs((after[:, 3:] * before[:, 3:]).sum(axis=1)).clip(max=1))
        radii = [model.radius for model in self._models.values()]
        return float((slides + turns * radii).max(initial=0))

    def _slow_down(self) -> None:
        for handle in self._models:
            velocities = pybullet.getBaseVelocity(handle, **self._client)
            slower = [[_DRAG * value for value in velocity] for velocity in velocities]
            pybullet.resetBaseVelocity(handle, *slower, **self._client)

    def _load_shape(self, model: ObjectModel) -> _Shape:
        if model.box:
            half = [side * _UNITS_PER_METRE / 2 for side in model.box]
            handle = pybullet.createCollisionShape(
                pybullet.GEOM_BOX, halfExtents=half, **self._client
            )
            return _Shape(handle, np.eye(4), np.eye(4), np.diag(model.inertia))
        moments, axes = np.linalg.eigh(model.inertia)
        object_from_principal = make_pose(axes * np.linalg.det(axes), model.centre)
        lines, written = [], 0
        for hull in model.hulls:
            vertices = transform(invert(object_from_principal), hull) * _UNITS_PER_METRE
            faces = convex_hull(vertices).simplices + written + 1
            lines += ["o part", *(f"v {x} {y} {z}" for x, y, z in vertices.tolist())]
            lines += [f"f {a} {b} {c}" for a, b, c in faces.tolist()]
            written += len(vertices)
        # An OBJ file is PyBullet's only way to a compound of more than 16 hulls.
        try:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "hulls.obj")
                path.write_text("\n".join(lines) + "\n")
                handle = pybullet.createCollisionShape(
                    pybullet.GEOM_MESH, fileName=str(path), **self._client
                )
        except OSError as error:
            raise InputError(
                f"cannot write in the temporary folder: {error.strerror}; make room or set TMPDIR"
            ) from error
        return _Shape(handle, object_from_principal, invert(object_from_principal), moments)
