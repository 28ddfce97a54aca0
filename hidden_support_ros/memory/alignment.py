"""The rigid motion that lays the known objects on a new view."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Indices, Points, Pose, Poses, Quadratic, Values, Vector
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.field import (
    Field,
    apply_inverse,
    dot,
    field_list,
    is_in_reach,
    point_at,
    probe,
    rotate,
)
from hidden_support_ros.geometry.icp import add_constraint, narrowed, robust_weight, take_step
from hidden_support_ros.geometry.poses import invert, make_pose, transform, turn_between
from hidden_support_ros.objects.model import Body

# Metres.
REACH = 0.1  # the most by which a view can be off
_SPACING = 0.02  # of the starts of a wide search
_NONE = 0.001  # plus half the noise: a motion that is none

_TURN = np.radians(10)  # the most by which a view can be turned
_POINTS, _ROUGH_POINTS, _FINALISTS = 600, 48, 6
_GOOD, _FAIR = 0.7, 0.35  # shares of the points near the objects that a motion explains
_BETTER = 1.4  # times what the nearest motion explains, which a far one must
_CLEARLY = 1.3  # times what an object explains after a motion, which it did before if it stayed
_SHOWN = 4.0  # points that make an object a witness
_GRID = _SPACING * np.array(list(product(range(-4, 5), range(-4, 5), range(-2, 3))), float)
_STARTS = _GRID[np.linalg.norm(_GRID * [1, 1, 1.6], axis=1) <= REACH - _SPACING / 2]


class Misalignment(NamedTuple):
    """How far a view was off, at the heap."""

    metres: float
    radians: float

    @classmethod
    def of(cls, motion: Pose, point: Vector) -> "Misalignment":
        shift, turn = transform(motion, point) - point, turn_between(np.eye(4), motion)
        return cls(float(np.linalg.norm(shift)), float(np.linalg.norm(turn)))

    def covers(self, first: Pose, second: Pose) -> bool:
        """Whether two cameras differ by less than this."""
        return bool(np.less(self.of(invert(first) @ second, np.zeros(3)), self).all())


class Match(NamedTuple):
    """A motion of the known objects, in the table's frame."""

    motion: Pose
    support: Values  # how many points each object explains after it
    before: Values | float = np.inf  # and before it, if it is a motion at all

    @property
    def witnesses(self) -> Indices:
        return np.flatnonzero(self.support > _SHOWN)

    @property
    def moved(self) -> Indices:
        return np.flatnonzero(self.support > np.maximum(self.before, _SHOWN))

    @property
    def stayed(self) -> Indices:
        return np.flatnonzero(self.before > np.maximum(_CLEARLY * self.support, _SHOWN))


def match(bodies: Sequence[Body], seen: Observation) -> Match | None:
    """Robust ICP of the view against all the bodies as one, from many starts if need be.

    It minimises Σ tukey(distance of a reading from the nearest body). None if they do not show.
    """
    points = _points_near(bodies, seen)
    if not len(points):
        return None
    fields = field_list([body.model.field for body in bodies])
    centred = make_pose(translation=-np.median(points, axis=0))  # so that turns are about them
    points, eye = transform(centred, points), transform(centred, seen.table_from_camera[:3, 3])
    poses = centred @ np.array([body.pose for body in bodies])
    fine = 1.5 * seen.tolerance

    def fitted(start: Pose, count: int, first: float, last: float, steps: int) -> Match:
        motion = start.copy()
        return Match(motion, _fit(fields, poses, points[:count], eye, motion, first, last, steps))

    def explained(found: Match) -> float:
        is_plausible = Misalignment(REACH, _TURN).covers(np.eye(4), found.motion)
        return float(found.support.sum() / len(points) * is_plausible)

    still = fitted(np.eye(4), _POINTS, fine, fine, 0)
    best = max(still, fitted(np.eye(4), _POINTS, fine + _SPACING / 2, fine, 10), key=explained)
    if explained(best) < _GOOD and _is_refuted(bodies, seen):
        starts = (make_pose(translation=shift) for shift in _STARTS)
        rough = [fitted(start, _ROUGH_POINTS, _SPACING, _SPACING / 2, 3) for start in starts]
        rough.sort(key=lambda each: -each.support.sum())
        finalists = (fitted(m, _POINTS, _SPACING, fine, 12) for m, *_ in rough[:_FINALISTS])
        far = max(finalists, key=explained)
        best = far if explained(far) > max(_BETTER * explained(best), _FAIR) else best
    shift, turn = Misalignment.of(best.motion, np.zeros(3))
    is_moved = shift + turn * np.ptp(points, axis=0).max() / 2 > _NONE + seen.noise / 2
    if is_moved and explained(best) > max(1.03 * explained(still), _FAIR):
        return Match(invert(centred) @ best.motion @ centred, best.support, still.support)
    return still if explained(still) > _FAIR else None


def _points_near(bodies: Sequence[Body], seen: Observation) -> Points:
    """A sample of the readings that are clear of the floor, and that the bodies could reach."""
    pixels = np.flatnonzero(seen.surfaces.foreground)
    if not (bodies and len(pixels)):
        return np.zeros((0, 3))
    pixels = np.random.default_rng(0).choice(pixels, min(len(pixels), 3 * _POINTS), replace=False)
    points = transform(seen.table_from_camera, seen.surfaces.at(pixels))
    spheres = np.array([body.sphere for body in bodies])
    gaps = np.linalg.norm(points[:, None] - spheres[:, :3], axis=2) - spheres[:, 3]
    masked = seen.surfaces.ids.ravel()[pixels] != 0
    is_near = gaps.min(axis=1) < REACH / 2
    # Where there are masks, what has none is the tote.
    return points[is_near & masked if (is_near & masked).any() else is_near][:_POINTS]


def _is_refuted(bodies: Sequence[Body], seen: Observation) -> bool:
    """Whether a fair part of them is seen empty. If none is, new things have come, and no more."""
    points = np.vstack([transform(pose, model.field.surface[:48, :3]) for model, pose in bodies])
    return bool(seen.shows_empty(points).mean() > 0.03)


@kernel
def _fit(
    fields: Sequence[Field],
    poses: Poses,
    points: Points,
    eye: Vector,
    motion: Pose,
    first_reach: float,
    last_reach: float,
    steps: int,
) -> Values:
    """Move `motion` in place, and return the points that each body then explains."""
    system = np.zeros((6, 7))
    for step in range(steps):
        reach = narrowed(first_reach, last_reach, step, steps)
        _add_nearest(system, fields, poses, points, eye, motion, reach)
        take_step(system, motion)
    return _add_nearest(system, fields, poses, points, eye, motion, last_reach)


@kernel
def _add_nearest(
    system: Quadratic,
    fields: Sequence[Field],
    poses: Poses,
    points: Points,
    eye: Vector,
    motion: Pose,
    reach: float,
) -> Values:
    """Each point draws the nearest surface that faces the camera."""
    gaps, owners = np.full(len(points), reach), np.zeros(len(points), np.int64)
    back, normals = np.empty((len(points), 3)), np.zeros((len(points), 3))
    ex, ey, ez = apply_inverse(motion, eye[0], eye[1], eye[2])
    for i in range(len(points)):
        back[i] = apply_inverse(motion, points[i, 0], points[i, 1], points[i, 2])
    for body in range(len(poses)):
        field, pose = fields[body], poses[body]
        for i in range(len(points)):
            px, py, pz = point_at(back, i, 0)
            x, y, z = apply_inverse(pose, px, py, pz)
            if is_in_reach(field, x, y, z, reach):
                distance, nx, ny, nz = probe(field, x, y, z)
                normal = rotate(pose, nx, ny, nz)
                if abs(distance) < abs(gaps[i]) and dot(normal, (ex - px, ey - py, ez - pz)) > 0:
                    gaps[i], owners[i] = distance, body
                    normals[i] = normal
    support = np.zeros(len(poses))
    for i in range(len(points)):
        weight = robust_weight(gaps[i], reach)
        add_constraint(system, point_at(back, i, 0), point_at(normals, i, 0), gaps[i], weight)
        support[owners[i]] += weight
    return support
