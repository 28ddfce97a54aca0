"""Laying the fixtures on the depth: they are given in the world, so they share the pose's error.

A wall that is 1 cm too near would rule out the true pose of every part that leans on it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hidden_support_ros._util.arrays import Points, Values, Vector
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.surfaces import oriented_points
from hidden_support_ros.geometry.poses import make_pose, transform
from hidden_support_ros.objects.box import Box

# Metres.
_REACH = 0.025  # the most by which fixtures are moved
_OUTLINE = 0.03  # of depth between neighbours of the coarse image

_READINGS = 5000  # about so many are used
_PARALLEL = 0.9  # the cosine between a face and the surface at a reading of it
_TELLING = 20.0  # readings of faces that move the fixtures half of the way along their normal
_BETTER = 1.1  # times the readings that they explain as given


def with_fixtures_placed(seen: Observation) -> Observation:
    """Moved, with the region, by the one shift t that minimises Σ tukey(gap - normal · t).

    They stay as given unless that explains clearly more of the depth.
    """
    if not seen.fixtures:
        return seen
    stride = max(1, round(np.sqrt(seen.depth.size / _READINGS)))
    depth = seen.depth[::stride, ::stride].copy()
    bare = (depth > 0) & (seen.masks.ids[::stride, ::stride] == 0)
    points, normals = oriented_points(seen.camera.every(stride), depth, bare, _OUTLINE)
    pose = seen.table_from_camera
    points, normals = transform(pose, points[bare]), normals[bare] @ pose[:3, :3].T
    above = points[:, 2] > 2 * seen.tolerance
    faces = [face for box in seen.fixtures for face in _faces(box, points[above], normals[above])]
    gaps = np.concatenate([own for _, own in faces])
    ways = np.vstack([np.tile(normal, (len(own), 1)) for normal, own in faces])

    def weights(shift: Vector, reach: float) -> Values:
        return np.asarray((1 - ((gaps - ways @ shift) / reach) ** 2).clip(min=0) ** 2)

    shift: Vector = np.zeros(3)
    for reach in np.geomspace(_REACH, 2 * seen.tolerance, 8):
        weighted = ways.T * weights(shift, reach)
        shift = shift + np.linalg.solve(
            weighted @ ways + _TELLING * np.eye(3), weighted @ (gaps - ways @ shift)
        )
    given, moved = (weights(each, 2 * seen.tolerance).sum() for each in (np.zeros(3), shift))
    if moved < _BETTER * given + _TELLING:
        return seen
    motion = make_pose(translation=shift)
    fixtures = tuple(box.moved(motion) for box in seen.fixtures)
    return replace(seen, fixtures=fixtures, region=seen.region and seen.region.moved(motion))


def _faces(box: Box, points: Points, normals: Points) -> Iterator[tuple[Vector, Values]]:
    """Each face's normal, and how far outside it are the readings that may be of it."""
    near = box.contains(points, _REACH)
    axes = box.pose[:3, :3]
    own, cosines = (points[near] - box.pose[:3, 3]) @ axes, normals[near] @ axes
    for axis in range(3):
        for side in (-1, 1):
            gaps = side * own[side * cosines[:, axis] > _PARALLEL, axis] - box.size[axis] / 2
            yield side * axes[:, axis], gaps[np.abs(gaps) < _REACH]
