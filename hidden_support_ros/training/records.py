"""All that the paper's data set holds for a scene, made on demand from the stored poses."""

from dataclasses import dataclass

import numpy as np

from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.world import Contact, World
from hidden_support_ros.simulation.views import View, random_view
from hidden_support_ros.training.examples import Semantic, semantic
from hidden_support_ros.training.shards import StoredScene

_SECONDS_TO_BEAR_LOAD = 0.25


@dataclass(frozen=True, eq=False)
class Record:
    view: View  # colour, depth, class and instance images
    voxels: Semantic
    contacts: list[Contact]


def make_record(scene: StoredScene, library: Library, seed: int = 0) -> Record:
    """The seed chooses the camera."""
    bodies = scene.bodies
    with World() as world:
        world.reset(bodies)
        world.run(_SECONDS_TO_BEAR_LOAD)
        contacts = world.contacts()
    view = random_view(bodies, library, np.random.default_rng([seed, scene.heap]))
    return Record(view.in_color(), semantic(bodies, Grid(), library), contacts)
