"""Pose search: many cheap starts, and more ICP for fewer of them at each stage."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hidden_support_ros._util.arrays import (
    Floats,
    Indices,
    OrientedPoints,
    Pose,
    Poses,
    Quadratic,
    Sphere,
    Spheres,
    Values,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import Field, point_at, rotate_back, surface_gap, tangents
from hidden_support_ros.geometry.icp import Target, add_fall, add_points, narrowed, take_step
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.registration.conflicts import (
    Neighbours,
    Outline,
    Sight,
    Surroundings,
    add_conflicts,
    add_trespass,
)

CONFLICT_COST = 0.5  # of a square metre in conflict, against one that is explained
_PAIRED_SAMPLES = 2048
_SPINS = 12
_NO_OUTLINE = Outline(
    Camera(1.0, 1.0, 0.0, 0.0, 0, 0), np.zeros((0, 0), np.float32), np.zeros((0, 0), np.int32), 0
)


class Stage(NamedTuple):
    poses: int  # how many of the best enter it
    steps: int  # of ICP
    points: int  # of the target
    samples: int  # of the object's surface, tested for conflicts
    first_reach: float  # metres, narrowing to the last, by which the pose is scored
    last_reach: float
    conflict_cost: float = CONFLICT_COST
    fall: float = 0.0  # metres that gravity pulls the object in the first step, and less later
    distinct: float = 0.0  # metres of ADD-S by which a pose must differ from those ahead of it


class Survivors(NamedTuple):
    """Poses, best first."""

    classes: Indices
    poses: Poses
    explained: Values  # m^2 of the target
    conflict: Values  # m^2 of the object's surface


def funnel(
    library: Library,
    classes: Indices | ObjectModel,
    poses: Poses,
    target: Target,
    around: Surroundings,
    stages: Sequence[Stage],
    outline: Outline = _NO_OUTLINE,
) -> Survivors:
    """Poses of one class or several compete. Other threads are free to run meanwhile."""
    if isinstance(classes, ObjectModel):
        classes = np.full(len(poses), library.index(classes))
    shapes, table = library.shapes, np.array(stages, float)
    return Survivors(
        *_funnel(classes, poses, shapes.spheres, shapes.areas, target, table, outline, *around)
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
    classes: Indices,
    poses: Poses,
    spheres: Spheres,
    areas: Values,
    target: Target,
    stages: Annotated[Floats, "n 9"],
    outline: Outline,
    sight: Sight,
    neighbours: Neighbours,
    fields: Sequence[Field],
) -> tuple[Indices, Poses, Values, Values]:
    around, system = Surroundings(sight, neighbours, fields), np.zeros((6, 7))
    explained, conflict = np.zeros(0), np.zeros(0)
    for row in stages:
        count, steps, points, samples = int(row[0]), int(row[1]), int(row[2]), int(row[3])
        stage = Stage(count, steps, points, samples, row[4], row[5], row[6], row[7], row[8])
        kept = _distinct(classes, poses, fields, count, stage.distinct)
        classes, poses = classes[kept], poses[kept]
        explained, conflict = np.zeros(len(poses)), np.zeros(len(poses))
        for own in np.unique(classes):
            field, sphere = fields[own], spheres[own]
            for index in np.flatnonzero(classes == own):
                explained[index], conflict[index] = _refine(
                    system, field, sphere, areas[own], poses[index], target, stage, around, outline
                )
        order = np.argsort(stage.conflict_cost * conflict - explained, kind="mergesort")
        classes, poses = classes[order], poses[order]
        explained, conflict = explained[order], conflict[order]
    return classes, poses, explained, conflict


@kernel
def _distinct(
    classes: Indices, poses: Poses, fields: Sequence[Field], count: int, tolerance: float
) -> Indices:
    """The first `count` poses that fill other space than an earlier one of their class."""
    if tolerance == 0:
        return np.arange(min(count, len(poses)))
    kept, found = np.empty(count, np.int64), 0
    for index in range(len(poses)):
        field, is_new = fields[classes[index]], found < count
        for other in kept[:found]:
            if is_new and classes[other] == classes[index]:
                is_new = surface_gap(field, poses[index], poses[other], tolerance) >= tolerance
        if is_new:
            kept[found], found = index, found + 1
    return kept[:found]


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
    outline: Outline,
) -> tuple[float, float]:
    """Move the pose in place. The area that it then explains, and that in conflict."""
    weight, tolerance = stage.conflict_cost * area, around.sight.tolerance
    for step in range(stage.steps):
        reach = narrowed(stage.first_reach, stage.last_reach, step, stage.steps)
        add_points(system, field, pose, target, stage.points, reach, True)
        if stage.samples:
            add_conflicts(system, field, sphere, pose, around, stage.samples, weight)
            add_trespass(system, field, pose, outline, stage.samples, tolerance, weight)
        if stage.fall:
            x, y, z = point_at(around.sight.table_from_camera, 2, 0)
            fall = stage.fall * (1 - step / stage.steps)
            add_fall(system, sphere, rotate_back(pose, x, y, z), fall, area, 0.25)
        if not take_step(system, pose) and reach < 1.01 * stage.last_reach:
            break
    explained = add_points(system, field, pose, target, stage.points, stage.last_reach, False)
    if not stage.samples:
        return explained, 0.0
    conflict = add_conflicts(system, field, sphere, pose, around, stage.samples, 0.0)
    conflict += 2 * add_trespass(system, field, pose, outline, stage.samples, tolerance, 0.0)
    return explained, area * conflict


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
