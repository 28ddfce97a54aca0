"""The turns that leave an object looking the same, and the ways it lies on a table."""

import numpy as np
from scipy.spatial.transform import Rotation

from hidden_support_ros._util.arrays import Points, Poses, Vector
from hidden_support_ros.geometry.field import Field, signed_distances
from hidden_support_ros.geometry.icp import Target, align
from hidden_support_ros.geometry.poses import axes_around, make_pose, random_rotations, transform
from hidden_support_ros.objects.hulls import convex_hull

_SYMMETRY_TOLERANCE = 0.003  # for 98% of the surface
_DISTINCT = np.cos(np.radians(20))
_STARTS = 400


def find_symmetries(field: Field, centre: Vector, rng: np.random.Generator) -> Poses:
    """Align the surface with itself from random turns. A continuous symmetry comes out sampled."""
    points = field.surface[:600, :3].astype(float)
    found = [make_pose()]
    for rotation in random_rotations(rng, _STARTS):
        pose = make_pose(rotation, centre - rotation @ centre)
        align(field, pose, Target(points[:150], area=1.0), 0.05, 0.005, 25)
        turns = Rotation.from_matrix([other[:3, :3].T @ pose[:3, :3] for other in found])
        errors = np.abs(signed_distances(field, pose, points))
        is_new = np.cos(turns.magnitude()).max() < _DISTINCT
        if is_new and np.quantile(errors, 0.98) < _SYMMETRY_TOLERANCE:
            found.append(pose)
    return np.array(found)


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
