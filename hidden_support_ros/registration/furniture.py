"""The unmasked pixels that show the cell itself, and so are evidence for no object."""

from collections.abc import Sequence

import numpy as np

from hidden_support_ros._util.arrays import Mask
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.walls import on_walls
from hidden_support_ros.geometry.field import within
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.objects.model import Body, ObjectModel

_WALL = 1.3  # times the length of the largest object


def furniture(seen: Observation, models: Sequence[ObjectModel], found: Sequence[Body]) -> Mask:
    """Walls, and what is past the floor's edge. Objects that are `found` no longer hide a wall."""
    surfaces = seen.surfaces
    marked = np.zeros(surfaces.ids.shape, bool)
    if not seen.has_gravity or seen.masks.is_complete or (seen.region and not found):
        return marked
    bare = np.flatnonzero(surfaces.foreground & (surfaces.ids == 0))
    points = surfaces.at(bare)
    free = np.ones(len(bare), bool) if seen.region else seen.is_sought(points, bare < 0)
    for model, pose in found:
        free &= ~within(model.field, pose, points, 2 * seen.tolerance)
    if not free.any():
        return marked
    bare, points = bare[free], transform(seen.table_from_camera, points[free])
    beyond = np.zeros(len(bare), bool) if seen.region else seen.is_past_the_edge(points)
    length, rng = _WALL * 2 * max(model.radius for model in models), np.random.default_rng(0)
    centres = transform(seen.table_from_camera, np.reshape([b.centre for b in found], (-1, 3)))
    beyond[~beyond] = on_walls(points[~beyond], centres, length, seen.noise, rng)
    marked.flat[bare[beyond]] = True
    return marked
