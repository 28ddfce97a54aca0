"""Posed objects that could be a blob of the generator's output."""

from collections.abc import Iterator, Mapping

import numpy as np

from hidden_support_ros.arrays import Floats
from hidden_support_ros.geometry.poses import about_z, invert
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.perception.blobs import Blob
from hidden_support_ros.perception.conflicts import Surroundings
from hidden_support_ros.perception.search import Stage, paired_starts, search

_CLASSES = 6
_RESTING_STARTS = 24
_PAIRED_STARTS = 40
_STAGES = (
    Stage(_RESTING_STARTS + _PAIRED_STARTS, 0, 32, 24, 0.03, 0.03, conflict_cost=1.0),
    Stage(14, 7, 48, 48, 0.04, 0.02, conflict_cost=3.0),
    # The blob is a hint, but space is a fact: from here on, conflicts decide.
    Stage(5, 5, 48, 150, 0.02, 0.02, conflict_cost=60.0),
    Stage(4, 10, 0, 250, 0.02, 0.02, conflict_cost=200.0, fall=0.004),
)
_MAX_CONFLICT = 0.01  # of the surface


def candidates(
    blob: Blob,
    centre: Floats,
    shares: Mapping[ObjectModel, float],
    around: Surroundings,
    rng: np.random.Generator,
) -> Iterator[Body]:
    """Objects of the likeliest classes that fit the blob and its room, in the table's frame."""
    table_from_camera = around.sight.table_from_camera
    for model in sorted(shares, key=lambda model: -shares[model])[:_CLASSES]:
        resting = invert(table_from_camera) @ _resting_starts(model, centre, rng)
        starts = np.concatenate([resting, paired_starts(model, blob.anchors, _PAIRED_STARTS, rng)])
        found = search(model, starts, blob.target, around, _STAGES)
        for pose in found.poses[found.conflict < _MAX_CONFLICT * model.area]:
            yield Body(model, table_from_camera @ pose)


def _resting_starts(model: ObjectModel, centre: Floats, rng: np.random.Generator) -> Floats:
    """Level poses at the centre: half of them on the table, half at the centre's own height."""
    poses = model.resting_poses[rng.integers(len(model.resting_poses), size=_RESTING_STARTS)]
    poses = np.array([about_z(angle) for angle in rng.uniform(0, 2 * np.pi, len(poses))]) @ poses
    poses[:, :2, 3] += centre[:2] + rng.normal(0, 0.008, (len(poses), 2))
    heights = poses[::2, 2, :3] @ model.centre + poses[::2, 2, 3]
    poses[::2, 2, 3] += np.maximum(centre[2] - heights, 0)
    return poses
