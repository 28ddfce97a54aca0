"""Physics engines that judge a scene: let it go or lift an object, and see what moves."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from hidden_support_ros._util.arrays import Points, Vector
from hidden_support_ros.errors import needs_extra
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.lift import Lift

FRICTION = 0.8
SECONDS = 1.0
BOX_DENSITY = 300.0  # kg/m^3, whatever the pipeline assumes


class Engine(Protocol):
    def __call__(
        self, bodies: Sequence[Body], fixtures: Sequence[Body], lift: Lift | None = None, /
    ) -> list[Body]:
        """Where the objects are after `SECONDS`, or after the lift."""


@dataclass(frozen=True)
class Judge:
    """All bodies are in the table's frame."""

    engine: Engine
    fixtures: Sequence[Body] = ()

    def among(self, fixtures: Sequence[Body]) -> "Judge":
        return replace(self, fixtures=fixtures)

    def let_go(self, bodies: Sequence[Body]) -> list[Body]:
        """Where the objects end up."""
        return _as(bodies, self.engine([*map(_weighed, bodies)], self.fixtures))

    def lift(self, bodies: Sequence[Body], index: int, direction: Vector) -> list[Body]:
        """Where the other objects end up when one is drawn out along a unit direction."""
        ends = self.engine([*map(_weighed, bodies)], self.fixtures, Lift(index, direction))
        return [body for place, body in enumerate(_as(bodies, ends)) if place != index]

    def __call__(self, bodies: Sequence[Body]) -> Points:
        """The displacement of each centre, as a vector."""
        return displacements(bodies, self.let_go(bodies))


def _as(bodies: Sequence[Body], ends: Sequence[Body]) -> list[Body]:
    return [Body(body.model, end.pose) for body, end in zip(bodies, ends, strict=True)]


def _weighed(body: Body) -> Body:
    model, pose = body
    if not model.box:
        return body
    mass = BOX_DENSITY * float(np.prod(model.box))
    return Body(replace(model, mass=mass, inertia=model.inertia * mass / model.mass), pose)


def displacements(before: Sequence[Body], after: Sequence[Body]) -> Points:
    return np.reshape([b.centre - a.centre for a, b in zip(before, after, strict=True)], (-1, 3))


@contextmanager
def open_judge(engine: str) -> Iterator[Judge]:
    """`engine` is mujoco or pybullet. Only the chosen one is imported."""
    if engine == "pybullet":
        from hidden_support_ros.physics.gripper import GripperWorld

        with GripperWorld(FRICTION) as world:

            def simulate(
                bodies: Sequence[Body], fixtures: Sequence[Body], lift: Lift | None = None
            ) -> list[Body]:
                if lift:
                    return world.lift(bodies, lift, fixtures)
                world.reset(fixtures, fixed=True)
                for body in bodies:
                    world.add(body)
                world.run(SECONDS)
                return world.bodies[len(fixtures) :]

            yield Judge(simulate)
    else:
        with needs_extra("evaluate"):
            from hidden_support_ros.evaluation import mujoco_world
        yield Judge(partial(mujoco_world.simulate, friction=FRICTION, seconds=SECONDS))
