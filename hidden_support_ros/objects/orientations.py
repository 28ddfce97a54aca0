"""The turns that leave an object looking the same, and the ways it lies on a table."""

from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from hidden_support_ros._util.arrays import Points, Pose, Poses, Vector
from hidden_support_ros.geometry.field import Field, signed_distances
from hidden_support_ros.geometry.icp import Target, align
from hidden_support_ros.geometry.poses import axes_around, make_pose, random_rotations, transform
from hidden_support_ros.objects.hulls import convex_hull
from hidden_support_ros.objects.model import ObjectModel

_SYMMETRY_TOLERANCE = 0.003  # for 98% of the surface
_DISTINCT = np.cos(np.radians(20))
_MOSTLY = 0.6  # cells: the median gap between an object and a turn of it that looks much alike
_STARTS = 400
_FEW = 8  # an object with more symmetries is round


def find_symmetries(field: Field, centre: Vector, rng: np.random.Generator) -> Poses:
    """Align the surface with itself from random turns. A continuous symmetry comes out sampled."""
    points = field.surface[:600, :3].astype(float)
    found = [make_pose()]
    for rotation in random_rotations(rng, _STARTS):
        pose = make_pose(rotation, centre - rotation @ centre)
        align(field, pose, Target(points[:150], area=1.0), 0.05, 0.005, 25)
        errors = np.abs(signed_distances(field, pose, points))
        if _is_new(pose, found) and np.quantile(errors, 0.98) < _SYMMETRY_TOLERANCE:
            found.append(pose)
    return np.array(found)


@lru_cache(maxsize=512)
def look_alikes(model: ObjectModel) -> Poses:
    """Its symmetries, then the half turns that change only a small feature, such as a pocket."""
    found, field = list(model.symmetries), model.field
    points = field.surface[:1500, :3].astype(float)
    for axis in np.linalg.eigh(model.inertia)[1].T if len(found) <= _FEW else ():
        turn = 2 * np.outer(axis, axis) - np.eye(3)
        pose = make_pose(turn, model.centre - turn @ model.centre)
        align(field, pose, Target(points[:300], area=1.0), 0.01, field.cell, 10)
        gap = np.median(np.abs(signed_distances(field, pose, points)))
        if gap < _MOSTLY * field.cell and _is_new(pose, found):
            found.append(pose)
    return np.array(found)


def _is_new(pose: Pose, found: list[Pose]) -> bool:
    turns = Rotation.from_matrix([other[:3, :3].T @ pose[:3, :3] for other in found])
    return bool(np.cos(turns.magnitude()).max() < _DISTINCT)


def find_resting_poses(vertices: Points, centre: Vector, symmetries: Poses) -> Poses:
    """One pose for each distinct face of the convex hull that has the centre above it."""
    planes = convex_hull(vertices - centre).equations
    downs, heights = planes[:, :3], -planes[:, 3]
    # The point below the centre is on a face exactly when no other face cuts it off.
    feet = downs * heights[:, None]
    stable = (feet @ downs.T - heights).max(axis=1) < 1e-6
    # No face passes if the centre, which is found from cells, lies just outside a thin part.
    stable[heights.argmin()] = True
    poses: list[Poses] = []
    for face in sorted(np.flatnonzero(stable), key=lambda face: heights[face]):
        equivalent_ups = symmetries[:, :3, :3] @ -downs[face]
        if all((equivalent_ups @ pose[2, :3]).max() < _DISTINCT for pose in poses):
            pose = make_pose(axes_around(-downs[face], np.array([1.0, 0.0, 0.0])).T)
            pose[:3, 3] = [0, 0, heights[face]] - transform(pose, centre)
            poses.append(pose)
    return np.array(poses)
