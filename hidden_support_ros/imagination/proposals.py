"""Members to try in a scene: hidden objects that have room, and other poses for doubtful ones."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from hidden_support_ros._util.arrays import Floats, OrientedPoints, Points, Poses
from hidden_support_ros._util.threads import parallel_map
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.imagination.density import Density
from hidden_support_ros.imagination.hypothesis import Hypothesis
from hidden_support_ros.imagination.refinement import NOTHING_SEEN
from hidden_support_ros.imagination.starts import starts_for
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.registration.conflicts import Surroundings
from hidden_support_ros.registration.funnel import Stage, funnel, paired_starts

_Priced = tuple[ObjectModel, Floats, Floats]  # a class, poses of it, and their costs

_NEAR_ANCHOR = 0.04  # metres
_MAX_CLASSES = 16
# Each stage of a funnel, with the cost of a whole surface in conflict at its end.
_HIDDEN_STAGES = (
    (Stage(2400, 0, 0, 24, 0.01, 0.01), 6.0),
    (Stage(400, 5, 0, 48, 0.01, 0.01), 25.0),
    (Stage(120, 8, 0, 128, 0.01, 0.01, conflict_cost=200.0, fall=0.004), 60.0),
)
_HIDDEN_KEPT = 60
_CROWDING = 4  # the cost of filling a whole stage with one class
_POSE_STARTS = 1500
_POSES_KEPT = 24
_THROUGH = 0.2  # the share of its pixels that another pose must explain
_DISTINCT = 0.006  # metres


def propose_hidden(
    hypothesis: Hypothesis,
    seen: Observation,
    density: Density,
    anchors: OrientedPoints,
    rng: np.random.Generator,
) -> list[Estimate]:
    """Objects of the library that are out of sight, overlap little, and are near the anchors."""
    camera_from_table = invert(seen.table_from_camera)
    around = _around(hypothesis, seen, hidden=True)
    centres = _centres(anchors, density, rng)
    shares = {model: float(density.at(centres, model).mean()) for model in hypothesis.library}
    weights = np.sqrt(np.array(list(shares.values())) + 1e-6)
    count = min(len(weights), _MAX_CLASSES)
    drawn = rng.choice(len(weights), count, replace=False, p=weights / weights.sum())
    starts = _HIDDEN_STAGES[0][0].poses * weights / weights[drawn].sum()
    pool = {
        model: starts_for(
            model, max(int(starts[index]), 12), anchors, centres, density.grid.base[2], rng
        )
        for index, model in enumerate(shares)
        if index in drawn
    }

    def sift(stage: Stage, conflict_cost: float, entry: tuple[ObjectModel, Poses]) -> _Priced:
        model, poses = entry
        found = funnel(
            hypothesis.library, model, camera_from_table @ poses, NOTHING_SEEN, around, [stage]
        )
        poses = seen.table_from_camera @ found.poses
        return (
            model,
            poses,
            conflict_cost * found.conflict / model.area + density.data_cost(model, poses),
        )

    limits = [stage.poses for stage, _ in _HIDDEN_STAGES[1:]] + [_HIDDEN_KEPT]
    for (stage, conflict_cost), limit in zip(_HIDDEN_STAGES, limits, strict=True):
        pool = _cheapest(
            parallel_map(partial(sift, stage, conflict_cost), list(pool.items())), limit
        )
    return [
        Estimate(Body(model, pose), "imagined", data_cost=float(data_cost))
        for model, poses in pool.items()
        for pose, data_cost in zip(poses, density.data_cost(model, poses), strict=True)
    ]


def propose_poses(
    member: Estimate, others: Hypothesis, seen: Observation, rng: np.random.Generator
) -> list[Estimate]:
    """Other poses that pass through the pixels of a visible object."""
    assert member.fit is not None
    model, target, reach = member.body.model, member.fit.target, 2 * seen.tolerance
    # However few the pixels, they weigh as much as a conflict of a few percent.
    target = target._replace(area=max(target.area, 0.03 * model.area))
    stages = (
        Stage(_POSE_STARTS, 0, 16, 24, 0.015, 0.015),
        Stage(250, 5, 24, 48, 0.015, reach, conflict_cost=1.0),
        Stage(60, 8, 48, 128, 0.01, reach, conflict_cost=2.0),
    )
    starts = paired_starts(model, member.fit.anchors, _POSE_STARTS, rng)
    found = funnel(
        others.library, model, starts, target, _around(others, seen, hidden=False), stages
    )
    # Where a real sensor conflicts with every pose, one that leaves the pixels would cost least.
    kept = member.fit.is_barely_visible | (found.explained > _THROUGH * target.area)
    poses = _distinct(model, seen.table_from_camera @ found.poses[kept])[:_POSES_KEPT]
    return [member.at(pose) for pose in poses]


def _around(hypothesis: Hypothesis, seen: Observation, hidden: bool) -> Surroundings:
    camera_from_table = invert(seen.table_from_camera)
    bodies = [body.moved(camera_from_table) for body in hypothesis.bodies]
    return Surroundings.of(seen, hypothesis.library, bodies, hidden)


def _centres(anchors: OrientedPoints, density: Density, rng: np.random.Generator) -> Points:
    """Drawn from the density, near the anchors."""
    points = rng.choice(anchors, 4000)
    points = points[:, :3] - _NEAR_ANCHOR * points[:, 3:] / 2 + rng.normal(0, 0.03, (4000, 3))
    weights = (density.at(points) + 0.01) ** 2
    weights *= points[:, 2] > 0.01
    weights += 1e-12
    return np.asarray(rng.choice(points, 1000, p=weights / weights.sum()))


def _cheapest(pool: Sequence[_Priced], count: int) -> dict[ObjectModel, Poses]:
    """Each pose of a class costs more than its last, so that no class crowds out the others."""
    ranked = [np.sort(costs) + _CROWDING * np.arange(len(costs)) / count for *_, costs in pool]
    limit = np.sort(np.concatenate(ranked))[:count].max()
    kept = {
        model: poses[np.argsort(costs)[own <= limit]]
        for (model, poses, costs), own in zip(pool, ranked, strict=True)
    }
    return {model: poses for model, poses in kept.items() if len(poses)}


def _distinct(model: ObjectModel, poses: Poses) -> Poses:
    """Without the poses whose centre and spread are those of an earlier one."""
    rotations = poses[:, :3, :3]
    inertias = (
        rotations @ model.inertia @ rotations.transpose(0, 2, 1) / (model.mass * model.radius)
    )
    marks = np.hstack([rotations @ model.centre + poses[:, :3, 3], inertias.reshape(-1, 9)])
    return np.delete(poses, KDTree(marks).query_pairs(_DISTINCT, output_type="ndarray")[:, 1], 0)
