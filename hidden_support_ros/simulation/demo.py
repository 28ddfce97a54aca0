"""The demo's heap: the still life, left to settle in the simulator."""

from collections.abc import Sequence

import numpy as np

from hidden_support_ros._util.arrays import Vector
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.lift import MOVED
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.still_life import arrange, photograph
from hidden_support_ros.simulation.views import View

_GRASP = 0.03  # metres from the middle of an object's bounding box


def demo_view(library: Library, seed: int = 0) -> View:
    return _settled(arrange(library, seed), library)


def take_nearest(view: View, point: Vector, library: Library) -> tuple[View, str]:
    """The view without the object at a point, and a report of what happened."""
    gaps = [
        np.linalg.norm(transform(b.pose, b.model.bounds.mean(axis=0)) - point) for b in view.bodies
    ]
    if min(gaps, default=np.inf) > _GRASP:
        return view, "there is nothing to take there"
    rest = list(view.bodies)
    taken = rest.pop(int(np.argmin(gaps)))
    after = _settled(rest, library)
    moves = (np.linalg.norm(a.centre - b.centre) for a, b in zip(rest, after.bodies, strict=True))
    return after, f"took {taken.model.name}; {sum(move > MOVED for move in moves)} others moved"


def _settled(bodies: Sequence[Body], library: Library) -> View:
    with World() as world:
        world.reset(bodies)
        world.settle(max_seconds=3.0)
        return photograph(world.bodies, library).in_color()
