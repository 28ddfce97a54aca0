"""Seen geometry that no fitted object explains, as `unknown` boxes."""

import logging
import math
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from hidden_support_ros._util.arrays import DepthImage, Flags, Indices, Points
from hidden_support_ros.cell.observation import NO_CLASS
from hidden_support_ros.geometry.poses import transform, yaws
from hidden_support_ros.geometry.render import plane_depth
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.registration.patches import connect
from hidden_support_ros.unknown.boxes import Room
from hidden_support_ros.unknown.walls import find_walls

_log = logging.getLogger(__name__)

MAX_BOXES = 48
# Metres.
_SPACING = 0.005  # between the pixels that are looked at, at the heap's range
_BREAK = 0.02  # of depth between neighbours on one surface
_BOW = 0.012  # per metre from the heap: how far the table's image may leave its plane
_FIXTURE = 0.32  # what is wider than this cannot be picked
MARGIN = 0.012  # around an old box, within which points are still its own
_COMPASS = yaws(np.arange(6) * np.pi / 6)[:, :3, 0].T
_MIN_AREA = 2e-4  # m^2, which grows with the noise


class Leftovers(NamedTuple):
    """The pixels, of a coarser image, that show neither the table nor a fitted object."""

    depth: DepthImage
    rows: Indices
    columns: Indices
    points: Points  # in the table's frame
    least: float  # the pixels that a box needs

    def without(self, dropped: Flags) -> "Leftovers":
        kept = ~dropped
        return Leftovers(
            self.depth, self.rows[kept], self.columns[kept], self.points[kept], self.least
        )

    def patches(self) -> Indices:
        scratch = np.full(self.depth.shape, -1, np.int32)
        return connect(self.rows, self.columns, self.depth, _BREAK, scratch)

    def pieces(self) -> list[Points]:
        """The points of each patch that is large enough, the largest first."""
        patches = self.patches()
        sizes = np.bincount(patches)
        largest = np.argsort(-sizes)[: min(np.count_nonzero(sizes >= self.least), MAX_BOXES)]
        return [self.points[patches == patch] for patch in largest]


def find_leftovers(room: Room, reach: float) -> Leftovers:
    """Within `reach` of an object."""
    pixel = math.hypot(*room.seen.table_from_camera[:3, 3]) / room.seen.camera.fx  # at the heap
    stride = max(round(_SPACING / pixel), 1)
    least = (_MIN_AREA + 60 * room.seen.noise**2) / (stride * pixel) ** 2
    seen, every = room.seen, np.s_[::stride, ::stride]
    depth, camera = np.ascontiguousarray(seen.depth[every]), seen.camera.every(stride)
    above = (1 - depth / plane_depth(camera, seen.table_from_camera)) * seen.table_from_camera[2, 3]
    rows, columns = np.nonzero((depth > 0) & (above > 1.5 * seen.tolerance))
    points = camera.back_project(rows, columns, depth[rows, columns])
    points = transform(seen.table_from_camera, points)
    # A labelled pixel near a fit is more likely that fit's error.
    slack = seen.tolerance * np.where(seen.classes[every][rows, columns] == NO_CLASS, 1.5, 3)
    left = Leftovers(depth, rows, columns, points, least).without(room.clearances(points) < slack)
    centres = np.vstack([room.layout.centres(room.library), np.zeros(3)])
    away = cdist(left.points, centres).min(axis=1)
    rise = (left.points[:, 2] - 1.5 * seen.tolerance - _BOW * away) / (_BOW * away + seen.noise)
    raised = (rise > 0) & (away < reach)
    left, rise = left.without(~raised), rise[raised]
    # A patch that only just clears the table is a bow in its image, and would come and go.
    patches = left.patches()
    return _without_flying(left.without(np.bincount(patches, rise > 1)[patches] < 3))


def _without_flying(left: Leftovers) -> Leftovers:
    """A pixel must be one of four that are side by side on one surface."""
    if not len(left.rows):
        return left
    depth = np.full(np.add(left.depth.shape, 1), np.nan, np.float32)
    depth[left.rows, left.columns] = left.depth[left.rows, left.columns]
    blocks = np.array([depth[:-1, :-1], depth[:-1, 1:], depth[1:, :-1], depth[1:, 1:]])
    solid = ndimage.maximum_filter(np.ptp(blocks, axis=0) < 1.5 * _BREAK, 2, mode="constant")
    return left.without(~solid[left.rows, left.columns])


def boxed(left: Leftovers, room: Room, rng: np.random.Generator) -> Iterator[Estimate]:
    """Walls first, then the largest patches. A box takes in the later patches that it holds."""
    patches, least = left.pieces(), left.least
    large = [bool(np.ptp(points @ _COMPASS, axis=0).max() > _FIXTURE) for points in patches]

    def claimed(box: Box, fixed: bool) -> Estimate:
        patches[:] = [points[~box.contains(points, MARGIN)] for points in patches]
        estimate = Estimate(box.body, "seen", fixed=fixed)
        _log.debug("accepted %s: no fitted object explains its pixels", estimate)
        return estimate

    if any(large):
        # What is level with a large patch's top is likely the same bin, seen past the heap.
        tops = np.array([points[:, 2].max() for points in patches])
        level = np.abs(tops[:, None] - tops[large]) < room.seen.tolerance + _SPACING
        large = level.any(axis=1).tolist()
        for wall in find_walls(np.vstack(list(compress(patches, large))), room, least, rng):
            yield claimed(wall, fixed=True)
    for index, is_fixture in enumerate(large):
        for box in room.cover(patches[index], least, is_fixture, rng):
            box = room.grown(box, is_fixture)
            yield claimed(box, fixed=is_fixture or not room.bears(box))
