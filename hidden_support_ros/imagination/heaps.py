"""Telling heaps apart, so that each gets a search of its own, and a grid that holds it."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from hidden_support_ros._util.arrays import Points
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate

# Metres.
_APART = 0.06  # between the spheres around two objects, beyond which neither matters to the other
_ONE_GRID = 0.4  # centres within a square of this side share the generator's usual grid
_MARGIN = 0.1  # of a grid, around the centres

_MAX_SHAPE = (128, 128, 48)


def is_placed(estimate: Estimate) -> bool:
    """Whether this frame shows its shape and pose, so that it can call for a hidden support."""
    is_cuboid = estimate.body.model.is_cuboid and estimate.origin == "seen" and not estimate.fixed
    return bool(estimate.fit or is_cuboid)


def split_into_heaps(estimates: Sequence[Estimate]) -> list[list[Estimate]]:
    """The largest first, each in the given order. Whatever is fixed is part of every heap."""
    loose = np.flatnonzero([not each.fixed for each in estimates])
    spheres = np.reshape([estimates[index].body.sphere for index in loose.tolist()], (-1, 4))
    gaps = cdist(spheres[:, :3], spheres[:, :3]) - spheres[:, 3] - spheres[:, 3:]
    count, labels = connected_components(gaps < _APART, directed=False) if len(loose) else (0, [])
    groups = [np.flatnonzero(labels == n).tolist() for n in range(count)]
    heaps: list[list[int]] = []

    def share_a_grid(first: list[int], second: list[int]) -> bool:
        levels = {_level_under(estimates, spheres[each, :3]) for each in (first, second)}
        return len(levels) == 1 and np.ptp(spheres[first + second, :3], axis=0).max() < _ONE_GRID

    for group in sorted(groups, key=len)[::-1]:
        if heap := next((h for h in heaps if share_a_grid(h, group)), None):
            heap += group
        else:
            heaps.append(group)
    members = [set(loose[heap].tolist()) for heap in heaps] or [set()]
    return [[e for i, e in enumerate(estimates) if e.fixed or i in own] for own in members]


def grid_over(heap: Sequence[Estimate], usual: Grid) -> Grid:
    """The generator is convolutional, so its grid can grow. It stands on the heap's own level."""
    visible = [each.body for each in heap if is_placed(each)]
    centres = np.array([body.centre for body in visible])
    low, high = centres.min(axis=0), centres.max(axis=0)
    base = _level_under(heap, centres)
    sides = np.append(high[:2] - low[:2] + 2 * _MARGIN, high[2] - base + _MARGIN / 4)
    shape = (8 * np.ceil(sides / usual.voxel / 8)).clip(
        usual.shape, np.maximum(usual.shape, _MAX_SHAPE)
    )
    (x, y, z), (u, v, _) = shape.astype(int).tolist(), ((low + high) / 2).tolist()
    return Grid((x, y, z), usual.voxel, (u, v, base))


def _level_under(heap: Sequence[Estimate], centres: Points) -> float:
    """The top of the highest fixed box that is under all of it: a shelf, or a second level."""
    tops = [0.0]
    for box in (Box.of(each.body) for each in heap if each.fixed):
        top = float(box.corners[:, 2].max())
        feet = np.column_stack([centres[:, :2], np.full(len(centres), top)])
        if top < centres[:, 2].min() and box.contains(feet, 0.01).all():
            tops.append(top)
    return max(tops)
