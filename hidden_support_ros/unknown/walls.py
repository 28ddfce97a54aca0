"""The walls among points of no known class. Unlike other things, a wall goes on behind the heap."""

from collections.abc import Iterator

import numpy as np

from hidden_support_ros._util.arrays import Plane, Points
from hidden_support_ros.geometry.planes import heights, upright_plane
from hidden_support_ros.geometry.poses import LEVEL, axes_around
from hidden_support_ros.objects.box import Box
from hidden_support_ros.unknown.boxes import Room

# Metres.
_THICKNESS = 0.006  # on either side of a wall's plane, plus the noise
_MIN_LENGTH = 0.05  # that must be seen, and the least height
_GAP = 0.3  # a longer one ends a wall, even if it is out of sight
_MAX_WALLS = 12
_FLANKS = 1.6  # the points around a wall, against those in it
_OPEN = 0.4  # the share of a wall that may be ruled out
_BLOCKED = 0.1  # of a new layer at its end


def find_walls(points: Points, room: Room, least: float, rng: np.random.Generator) -> Iterator[Box]:
    """A wall needs `least` points. The x axis of its box is its normal, and y runs along it."""
    thickness, top = _THICKNESS + room.seen.noise * 2, points[:, 2].max()
    everything = points
    for _ in range(_MAX_WALLS):
        if len(points) < max(least, 3):
            return
        plane = upright_plane(points, thickness, rng)
        on = np.abs(heights(points, plane)) < thickness
        if on.sum() < max(least, 3):
            return
        box = Box.around(points[on], axes_around(plane[:3], LEVEL)[:, [2, 1, 0]] * [1, -1, 1])
        points = points[~box.contains(points, thickness)]
        # A slice through a shelf has as many points beside it as in it.
        beside = box.contains(everything, 3 * thickness).sum()
        is_thin = beside < _FLANKS * box.contains(everything, thickness / 2).sum()
        emptiness = min(room.emptiness(box), room.emptiness(_behind(box, plane, room)))
        if is_thin and box.size[1] > _MIN_LENGTH and emptiness < _OPEN:
            box = room.pushed(box, 2, -1, np.inf)
            box = room.pushed(box, 2, 1, top - box.pose[2, 3] - box.size[2] / 2, _BLOCKED)
            for side in (-1, 1):
                box = room.pushed(box, 1, side, _GAP, _BLOCKED)
            if box.size[2] > _MIN_LENGTH and room.hides_little(box, int(on.sum())):
                yield box


def _behind(box: Box, plane: Plane, room: Room) -> Box:
    """The box's far face. At a grazing angle, even its middle would seem to be seen through."""
    pose, eye = box.pose.copy(), room.seen.table_from_camera[:3, 3]
    pose[:3, 3] -= np.sign(heights(eye, plane)) * plane[:3] * box.size[0] / 2
    return Box(pose, box.size * [0, 1, 1])
