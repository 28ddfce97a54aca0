"""Rough poses for hidden objects: where one is expected, and where one would catch a fall."""

import numpy as np

from hidden_support_ros._util.arrays import OrientedPoints, Points, Poses
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import make_pose, random_rotations, yaws
from hidden_support_ros.imagination.density import Density
from hidden_support_ros.imagination.hypothesis import Hypothesis
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.registration.funnel import paired_starts

_ANCHORS = 400
_CLEARANCE = 0.008  # metres beside an anchor that must be out of sight
_MATCHED_SAMPLES = 128


def catching_anchors(
    hypothesis: Hypothesis, seen: Observation, density: Density, rng: np.random.Generator
) -> OrientedPoints:
    """Rows of a point and a normal, where a support's surface would stop what moves."""
    outlines = hypothesis.library.shapes.outlines[hypothesis.layout.classes]
    points, normals = outlines[..., :3], outlines[..., 3:]
    motions = hypothesis.outcome.motions[:, None]
    advance = ((np.cross(motions[..., :3], points) + motions[..., 3:]) * normals).sum(axis=2)
    bodies, samples = np.nonzero(advance > hypothesis.tremor / 4)
    rotations, advance = hypothesis.layout.poses[bodies, :3, :3], advance[bodies, samples]
    points = np.einsum("nij,nj->ni", rotations, points[bodies, samples])
    points += hypothesis.layout.poses[bodies, :3, 3]
    normals = np.einsum("nij,nj->ni", rotations, normals[bodies, samples])
    beside = points + _CLEARANCE * normals
    unseen = ~seen.shows_empty(beside)
    expected = density.at(points + 2 * _CLEARANCE * normals)
    weights = np.sqrt(advance.clip(max=0.04)) * (expected + 0.03) * unseen * (beside[:, 2] > 0)
    if not weights.any():
        return np.zeros((0, 6))
    chosen = rng.choice(len(weights), _ANCHORS, p=weights / weights.sum())
    return np.hstack([points[chosen], -normals[chosen]])


def starts_for(
    model: ObjectModel,
    count: int,
    anchors: OrientedPoints,
    centres: Points,
    base: float,
    rng: np.random.Generator,
) -> Poses:
    """In the table's frame. Most hidden objects lie level at height `base`, so most starts do."""
    up = make_pose(translation=[0, 0, base])
    anchors, centres = rng.choice(anchors, count // 3), centres - up[:3, 3]
    anchors[:, 2] -= base
    return up @ np.concatenate(
        [
            _level_under(model, anchors, rng),
            paired_starts(model, anchors, count // 6, rng),
            _around(model, rng.choice(centres, count // 2), rng),
        ]
    )


def _level(model: ObjectModel, count: int, rng: np.random.Generator) -> Poses:
    return model.resting_poses[rng.integers(len(model.resting_poses), size=count)]


def _level_under(model: ObjectModel, anchors: OrientedPoints, rng: np.random.Generator) -> Poses:
    """On the table, with the point of the same height and slope laid on each anchor."""
    poses, surface = _level(model, len(anchors), rng), model.field.surface[:_MATCHED_SAMPLES]
    heights = poses[:, 2, :3] @ surface[:, :3].T + poses[:, 2, 3:]
    slopes = poses[:, 2, :3] @ surface[:, 3:].T
    mismatch = np.abs(heights - anchors[:, 2:3]) / 0.01 + np.abs(slopes - anchors[:, 5:]) / 0.4
    own = surface[(mismatch + rng.random(mismatch.shape)).argmin(axis=1)]
    normals = np.einsum("nij,nj->ni", poses[:, :3, :3], own[:, 3:])
    turns = np.arctan2(anchors[:, 4], anchors[:, 3]) - np.arctan2(normals[:, 1], normals[:, 0])
    poses = yaws(turns + rng.normal(0, 0.15 + 2 * anchors[:, 5] ** 4)) @ poses
    poses[:, :2, 3] = anchors[:, :2] - np.einsum("nij,nj->ni", poses[:, :2, :3], own[:, :3])
    return poses


def _around(model: ObjectModel, centres: Points, rng: np.random.Generator) -> Poses:
    """A half on the table, a quarter level at the centre's own height, and a quarter tumbled."""
    count = len(centres)
    poses = yaws(rng.uniform(0, 2 * np.pi, count)) @ _level(model, count, rng)
    poses[1::4, :3, :3] = random_rotations(rng, len(poses[1::4]))
    placed = centres - poses[:, :3, :3] @ model.centre
    poses[:, :2, 3] = placed[:, :2]
    poses[1::2, 2, 3] = placed[1::2, 2]
    return poses
