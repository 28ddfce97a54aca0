"""Physics engines that judge a scene: let it go for a second, and see what moves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hidden_support_ros._util.arrays import Points
from hidden_support_ros.errors import needs_extra
from hidden_support_ros.objects.model import Body

FRICTION = 0.8
SECONDS = 1.0
BOX_DENSITY = 300.0  # kg/m^3, whatever the pipeline assumes


@dataclass(frozen=True)
class Judge:
    """All bodies are in the table's frame."""

    engine: Callable[[Sequence[Body], Sequence[Body]], list[Body]]  # takes objects and fixtures
    fixtures: Sequence[Body] = ()

    def among(self, fixtures: Sequence[Body]) -> "Judge":
        return replace(self, fixtures=fixtures)

    def let_go(self, bodies: Sequence[Body]) -> list[Body]:
        """Where the objects end up."""
        return self.engine(bodies, self.fixtures)

    def __call__(self, bodies: Sequence[Body]) -> Points:
        """The displacement of each centre, as a vector."""
        return displacements(bodies, self.let_go([_weighed(body) for body in bodies]))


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
        from hidden_support_ros.physics.world import World

        with World(FRICTION) as world:

            def let_go(bodies: Sequence[Body], fixtures: Sequence[Body]) -> list[Body]:
                world.reset(fixtures, fixed=True)
                for body in bodies:
                    world.add(body)
                world.run(SECONDS)
                return world.bodies[len(fixtures) :]

            yield Judge(let_go)
    else:
        with needs_extra("evaluate"):
            from hidden_support_ros.evaluation import mujoco_world
        yield Judge(partial(mujoco_world.let_go, friction=FRICTION, seconds=SECONDS))
