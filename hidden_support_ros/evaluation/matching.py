"""Pairing reported objects with true ones."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated

import numpy as np
import trimesh
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from hidden_support_ros._util.arrays import Bools, Flags, Floats
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.objects.box import distances_to
from hidden_support_ros.objects.model import Body, ObjectModel

_SAMPLES = 500


def matched(distances: Annotated[Floats, "rows columns"], limit: float) -> Flags:
    """Per row: whether it has a column of its own under `limit`, in the largest such pairing.

    Among pairings of that size, the one with the least total distance is taken.
    """
    near = distances < limit
    forbidden = limit * (min(distances.shape) + 1)  # dearer than all allowed pairs together
    rows, columns = linear_sum_assignment(np.where(near, distances, forbidden))
    found = np.zeros(len(distances), bool)
    found[rows] = near[rows, columns]
    return found


def surface_distance(true: Body, reported: Body) -> float:
    """ADD-S: the mean distance from the true surface to the reported one, of the same class."""
    samples = true.model.field.surface[:_SAMPLES, :3]
    points = transform(invert(reported.pose) @ true.pose, samples)
    return float(_dense_surface(true.model).query(points)[0].mean())


def surface_distances(true: Sequence[Body], reported: Sequence[Body], limit: float) -> Floats:
    """ADD-S of each pair; infinite for other classes, and pairs too far apart to be in `limit`."""
    distances = np.full((len(true), len(reported)), np.inf)
    gaps = centre_distances([body.centre for body in true], [body.centre for body in reported])
    for row, column in np.argwhere(same_class(true, reported)).tolist():
        if gaps[row, column] < 2 * true[row].model.radius + limit:
            distances[row, column] = surface_distance(true[row], reported[column])
    return distances


def shape_distances(true: Sequence[Body], reported: Sequence[Body]) -> Floats:
    """For shapes of any class: the greater of the mean distances from each surface to the other."""
    distances = np.full((len(true), len(reported)), np.inf)
    gaps = centre_distances([body.centre for body in true], [body.centre for body in reported])
    for row, column in np.argwhere(gaps < np.reshape([b.model.radius for b in true], (-1, 1))):
        pair = true[row], reported[column]
        distances[row, column] = max(_mean_distance(*pair), _mean_distance(*pair[::-1]))
    return distances


def _mean_distance(source: Body, target: Body) -> float:
    """Over the source's surface, by area."""
    surface = trimesh.Trimesh(*source.model.mesh, process=False)
    samples = trimesh.sample.sample_surface(surface, _SAMPLES, seed=0)[0]
    return float(np.abs(distances_to(target, transform(source.pose, samples))).mean())


def centre_distances(first: Sequence[Floats] | Floats, second: Sequence[Floats] | Floats) -> Floats:
    return np.asarray(cdist(np.reshape(first, (-1, 3)), np.reshape(second, (-1, 3))))


def same_class(first: Sequence[Body], second: Sequence[Body]) -> Bools:
    pairs = [one.model is other.model for one in first for other in second]
    return np.array(pairs, bool).reshape(len(first), len(second))


@cache
def _dense_surface(model: ObjectModel) -> KDTree:
    return KDTree(model.field.surface[:, :3])
