"""Pose search: many cheap starts, and more ICP for fewer of them at each stage."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hidden_support_ros._util.arrays import (
    Floats,
    OrientedPoints,
    Pose,
    Poses,
    Quadratic,
    Sphere,
    Values,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.field import Field, point_at, rotate_back, tangents
from hidden_support_ros.geometry.icp import Target, add_fall, add_points, narrowed, take_step
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.registration.conflicts import Neighbours, Sight, Surroundings, add_conflicts

CONFLICT_COST = 0.5  # of a square metre in conflict, against one that is explained
_PAIRED_SAMPLES = 2048
_SPINS = 12


class Stage(NamedTuple):
    poses: int  # how many of the best enter it
    steps: int  # of ICP
    points: int  # of the target
    samples: int  # of the object's surface, tested for conflicts
    first_reach: float  # metres, narrowing to the last, by which the pose is scored
    last_reach: float
    conflict_cost: float = CONFLICT_COST
    fall: float = 0.0  # metres that gravity pulls the object in the first step, and less later


class Candidates(NamedTuple):
    """Poses of one object, best first."""

    poses: Poses
    explained: Values  # m^2 of the target
    conflict: Values  # m^2 of the object's surface


def funnel(
    model: ObjectModel, poses: Poses, target: Target, around: Surroundings, stages: Sequence[Stage]
) -> Candidates:
    """One call of one kernel, during which other threads are free to run."""
    table = np.array(stages, float)
    return Candidates(
        *_funnel(model.field, model.sphere, model.area, poses, target, table, *around)
    )


def paired_starts(
    model: ObjectModel, anchors: OrientedPoints, count: int, rng: np.random.Generator
) -> Poses:
    """Poses that lay a random point of the object on an anchor, a row of point and normal."""
    surface = model.field.surface[:_PAIRED_SAMPLES].astype(float)
    return _pair(surface, anchors, rng.random((count, 2)))


def spun_starts(body: Body) -> Poses:
    """The pose, turned in steps about the object's own axes and its principal ones."""
    model, pose = body
    axes = np.vstack([np.eye(3), np.linalg.eigh(model.inertia)[1].T])
    angles = np.linspace(0, 2 * np.pi, _SPINS, endpoint=False)[1:]
    turns = Rotation.from_rotvec((angles[:, None, None] * axes).reshape(-1, 3)).as_matrix()
    return pose @ np.array([make_pose(turn, model.centre - turn @ model.centre) for turn in turns])


@kernel
def _funnel(
    field: Field,
    sphere: Sphere,
    area: float,
    poses: Poses,
    target: Target,
    stages: Annotated[Floats, "n 8"],
    sight: Sight,
    neighbours: Neighbours,
    fields: Sequence[Field],
) -> tuple[Poses, Values, Values]:
    around, system = Surroundings(sight, neighbours, fields), np.zeros((6, 7))
    explained, conflict = np.zeros(0), np.zeros(0)
    for row in stages:
        count, steps, points, samples = int(row[0]), int(row[1]), int(row[2]), int(row[3])
        stage = Stage(count, steps, points, samples, row[4], row[5], row[6], row[7])
        poses = poses[:count].copy()
        explained, conflict = np.zeros(len(poses)), np.zeros(len(poses))
        for index in range(len(poses)):
            explained[index], conflict[index] = _refine(
                system, field, sphere, area, poses[index], target, stage, around
            )
        order = np.argsort(stage.conflict_cost * conflict - explained, kind="mergesort")
        poses, explained, conflict = poses[order], explained[order], conflict[order]
    return poses, explained, conflict


@kernel
def _refine(
    system: Quadratic,
    field: Field,
    sphere: Sphere,
    area: float,
    pose: Pose,
    target: Target,
    stage: Stage,
    around: Surroundings,
) -> tuple[float, float]:
    """Move the pose in place. The area that it then explains, and that in conflict."""
    for step in range(stage.steps):
        reach = narrowed(stage.first_reach, stage.last_reach, step, stage.steps)
        add_points(system, field, pose, target, stage.points, reach, True)
        if stage.samples:
            add_conflicts(
                system, field, sphere, pose, around, stage.samples, stage.conflict_cost * area
            )
        if stage.fall:
            x, y, z = point_at(around.sight.table_from_camera, 2, 0)
            fall = stage.fall * (1 - step / stage.steps)
            add_fall(system, sphere, rotate_back(pose, x, y, z), fall, area, 0.25)
        if not take_step(system, pose) and reach < 1.01 * stage.last_reach:
            break
    explained = add_points(system, field, pose, target, stage.points, stage.last_reach, False)
    if not stage.samples:
        return explained, 0.0
    return explained, area * add_conflicts(system, field, sphere, pose, around, stage.samples, 0.0)


@kernel
def _pair(
    surface: OrientedPoints, anchors: OrientedPoints, draws: Annotated[Floats, "n 2"]
) -> Poses:
    poses = np.zeros((len(draws), 4, 4))
    for index in range(len(draws)):
        anchor, own = anchors[index % len(anchors)], surface[int(draws[index, 0] * len(surface))]
        length = np.sqrt(own[3] ** 2 + own[4] ** 2 + own[5] ** 2)
        normal = (own[3] / length, own[4] / length, own[5] / length)
        own_u, own_v = tangents(normal[0], normal[1], normal[2])
        u, v = tangents(anchor[3], anchor[4], anchor[5])
        cos, sin = np.cos(2 * np.pi * draws[index, 1]), np.sin(2 * np.pi * draws[index, 1])
        pose = poses[index]
        for i in range(3):
            spun_u, spun_v = cos * u[i] + sin * v[i], cos * v[i] - sin * u[i]
            pose[i, 3] = anchor[i]
            for j in range(3):
                pose[i, j] = spun_u * own_u[j] + spun_v * own_v[j] + anchor[3 + i] * normal[j]
                pose[i, 3] -= pose[i, j] * own[j]
        pose[3, 3] = 1
    return poses
