"""Taking objects from a simulated heap, under a camera."""

import numpy as np

from hidden_support_ros._util.arrays import Vector
from hidden_support_ros.geometry.poses import transform, unit
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.gripper import GripperWorld
from hidden_support_ros.physics.lift import MOVED, Lift
from hidden_support_ros.simulation.views import View, take_view

_GRASP = 0.03  # metres from the middle of an object's bounding box


def lift_nearest(view: View, point: Vector, lift: Vector, library: Library) -> tuple[View, str]:
    """The view once the object at a point is drawn out along `lift`, and what happened."""
    gaps = [
        np.linalg.norm(transform(b.pose, b.model.bounds.mean(axis=0)) - point) for b in view.bodies
    ]
    if min(gaps, default=np.inf) > _GRASP:
        return view, "there is nothing to take there"
    index, rest = int(np.argmin(gaps)), list(view.bodies)
    taken = rest.pop(index)
    with GripperWorld(fixtures=view.fixtures) as world:
        after = world.lift(view.bodies, Lift(index, unit(lift)))
        del after[index]
        world.settle(max_seconds=3.0)
        heap = world.bodies
    moves = (np.linalg.norm(a.centre - b.centre) for a, b in zip(rest, after, strict=True))
    seen = take_view(heap, library, view.frame.camera, view.table_from_camera, view.fixtures)
    report = f"took {taken.model.name}; {sum(move > MOVED for move in moves)} others moved"
    return seen.in_color(), report
