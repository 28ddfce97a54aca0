"""Physics engines that judge a scene: let it go for a second, and see what moves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from hidden_support_ros.arrays import Floats
from hidden_support_ros.errors import needs_extra
from hidden_support_ros.objects.model import Body

FRICTION = 0.8
SECONDS = 1.0

# From objects in the table's frame to the displacement of each one's centre, as a vector.
Judge = Callable[[Sequence[Body]], Floats]


@contextmanager
def open_judge(engine: str) -> Iterator[Judge]:
    """`engine` is mujoco or pybullet. Only the chosen one is imported."""
    if engine == "pybullet":
        from hidden_support_ros.physics.world import World, displacements

        with World(FRICTION) as world:
            yield partial(displacements, world, seconds=SECONDS)
    else:
        with needs_extra("evaluate"):
            from hidden_support_ros.evaluation import mujoco_world
        yield partial(mujoco_world.displacements, friction=FRICTION, seconds=SECONDS)
