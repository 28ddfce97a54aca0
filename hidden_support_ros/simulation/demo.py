"""The demo's heap: the still life, left to settle in the simulator."""

from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.still_life import arrange, photograph
from hidden_support_ros.simulation.views import View


def demo_view(library: Library, seed: int = 0) -> View:
    with World() as world:
        world.reset(arrange(library, seed))
        world.settle(max_seconds=3.0)
        return photograph(world.bodies, library).in_color()
