"""The paper's two questions: would the heap stand without this object, or with it elsewhere?"""

import numpy as np
from scipy.spatial.transform import Rotation

from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.contacts import GAP, find_contacts, pairs
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.heaps import Heap
from hidden_support_ros.simulation.stacking import lift_to_clear

FALL = 0.01  # metres: a scene is unstable if a centre moves this far
_SECONDS = 0.3
_TOUCHING = 0.004


def counterfactual(
    world: World, heap: Heap, library: Library, rng: np.random.Generator
) -> tuple[Heap, bool]:
    """A stable heap with one object removed or moved, and whether it still stands."""
    chosen = int(rng.integers(len(heap)))
    others = heap[:chosen] + heap[chosen + 1 :]
    moved = [] if others and rng.random() < 0.5 else [_moved(heap[chosen], rng)]
    # A collapse starts with an object that lost or gained a contact, so only those need be free.
    world.reset(moved)
    layout = Layout.of([*others, heap[chosen], *moved], library)
    contacts = find_contacts(layout, library, np.arange(len(layout.classes)) >= len(others))
    touched = pairs(contacts[contacts[:, GAP] < _TOUCHING])
    for index, body in enumerate(others):
        world.add(body, fixed=index not in touched)
    return others + moved, world.stands(_SECONDS, FALL)


def _moved(body: Body, rng: np.random.Generator) -> Body:
    turn = Rotation.from_rotvec(rng.normal(0, rng.uniform(0, 0.5), 3)).as_matrix()
    centre = body.centre + rng.normal(0, 0.03, 3)
    moved = body.moved(make_pose(turn, centre - turn @ body.centre))
    return moved.moved(make_pose(translation=[0, 0, max(lift_to_clear(moved, []), 0)]))
