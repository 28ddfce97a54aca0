"""Seen geometry that no fitted object explains, as `unknown` boxes."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from hidden_support_ros.arrays import Bools, Floats, Ints
from hidden_support_ros.findings import Finding
from hidden_support_ros.geometry.poses import transform, yaws
from hidden_support_ros.geometry.render import plane_depth
from hidden_support_ros.perception.boxes import Box, Room
from hidden_support_ros.perception.observation import NO_CLASS
from hidden_support_ros.perception.patches import connect
from hidden_support_ros.perception.walls import find_walls

MAX_BOXES = 48
# Metres.
_SPACING = 0.005  # between the pixels that are looked at, at the heap's range
_BREAK = 0.02  # of depth between neighbours on one surface
_BOW = 0.012  # per metre from the heap: how far the table's image may leave its plane
_FIXTURE = 0.32  # what is wider than this cannot be picked
_MARGIN = 0.012  # around an old box, within which points are still its own
_STRAY = 0.15  # the farthest that a box may have moved and keep its id

_COMPASS = yaws(np.arange(6) * np.pi / 6)[:, :3, 0].T
_MIN_AREA = 2e-4  # m^2, which grows with the noise
_KEPT = 0.85  # the share of an object that its old boxes must hold
_REFUTED = (0.15, 0.75)  # the emptiness of an old box that holds no points, and some


class _Leftovers(NamedTuple):
    """The pixels, of a coarser image, that show neither the table nor a fitted object."""

    depth: Floats
    rows: Ints
    columns: Ints
    points: Floats  # in the table's frame

    def without(self, dropped: Bools) -> "_Leftovers":
        kept = ~dropped
        return _Leftovers(self.depth, self.rows[kept], self.columns[kept], self.points[kept])

    def patches(self) -> Ints:
        scratch = np.full(self.depth.shape, -1, np.int32)
        return connect(self.rows, self.columns, self.depth, _BREAK, scratch)

    def pieces(self, least: float) -> list[Floats]:
        """The points of each patch that has `least`, the largest first."""
        patches = self.patches()
        sizes = np.bincount(patches)
        largest = np.argsort(-sizes)[: min(np.count_nonzero(sizes >= least), MAX_BOXES)]
        return [self.points[patches == patch] for patch in largest]


def find_strangers(
    room: Room, reach: float, known: Sequence[Finding], rng: np.random.Generator
) -> list[Finding]:
    """Within `reach` of an object. The boxes `known` from an earlier frame stay while they fit."""
    if not reach:
        return []
    seen = room.seen
    pixel = math.hypot(*seen.table_from_camera[:3, 3]) / seen.camera.fx  # its width at the heap
    stride = max(round(_SPACING / pixel), 1)
    left = _leftovers(room, stride, reach)
    least = (_MIN_AREA + 60 * seen.noise**2) / (stride * pixel) ** 2
    old = [finding for finding in known if finding.kind == "unknown"]
    kept: list[Finding] = []
    if old:
        kept, taken = _still_there(old, left, room, least)
        left = left.without(taken)
    # More is asked of a new box in a known scene, so that noise does not make one come and go.
    new = list(islice(_boxed(left, room, least * (2 if known else 1), rng), MAX_BOXES - len(kept)))
    lost = [finding for finding in old if all(finding is not other for other in kept)]
    return kept + _with_old_ids(new, lost)


def _leftovers(room: Room, stride: int, reach: float) -> _Leftovers:
    seen, every = room.seen, np.s_[::stride, ::stride]
    depth, camera = np.ascontiguousarray(seen.depth[every]), seen.camera.every(stride)
    above = (1 - depth / plane_depth(camera, seen.table_from_camera)) * seen.table_from_camera[2, 3]
    rows, columns = np.nonzero((depth > 0) & (above > 1.5 * seen.tolerance))
    points = camera.back_project(rows, columns, depth[rows, columns])
    points = transform(seen.table_from_camera, points)
    # A labelled pixel near a fit is more likely that fit's error.
    slack = seen.tolerance * np.where(seen.classes[every][rows, columns] == NO_CLASS, 1.5, 3)
    left = _Leftovers(depth, rows, columns, points).without(room.clearances(points) < slack)
    centres = np.vstack([room.layout.centres(room.library), np.zeros(3)])
    away = cdist(left.points, centres).min(axis=1)
    rise = (left.points[:, 2] - 1.5 * seen.tolerance - _BOW * away) / (_BOW * away + seen.noise)
    raised = (rise > 0) & (away < reach)
    left, rise = left.without(~raised), rise[raised]
    # A patch that only just clears the table is a bow in its image, and would come and go.
    patches = left.patches()
    return _without_flying(left.without(np.bincount(patches, rise > 1)[patches] < 3))


def _without_flying(left: _Leftovers) -> _Leftovers:
    """A pixel must be one of four that are side by side on one surface."""
    if not len(left.rows):
        return left
    depth = np.full(np.add(left.depth.shape, 1), np.nan, np.float32)
    depth[left.rows, left.columns] = left.depth[left.rows, left.columns]
    blocks = np.array([depth[:-1, :-1], depth[:-1, 1:], depth[1:, :-1], depth[1:, 1:]])
    solid = ndimage.maximum_filter(np.ptp(blocks, axis=0) < 1.5 * _BREAK, 2, mode="constant")
    return left.without(~solid[left.rows, left.columns])


def _boxed(
    left: _Leftovers, room: Room, least: float, rng: np.random.Generator
) -> Iterator[Finding]:
    """Walls first, then the largest patches. A box takes in the later patches that it holds."""
    patches = left.pieces(least)
    large = [bool(np.ptp(points @ _COMPASS, axis=0).max() > _FIXTURE) for points in patches]

    def claimed(box: Box, fixed: bool) -> Finding:
        patches[:] = [points[~box.contains(points, _MARGIN)] for points in patches]
        return Finding("unknown", box.body, 1.0, fixed=fixed)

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


def _still_there(
    old: Sequence[Finding], left: _Leftovers, room: Room, least: float
) -> tuple[list[Finding], Bools]:
    """The boxes that still hold what they held or are out of sight, and their points."""
    boxes, patches = [Box.of(finding.body) for finding in old], left.patches()
    holds = np.array([box.contains(left.points, _MARGIN + room.seen.noise) for box in boxes])
    covered = (np.bincount(patches, holds.any(axis=0)) / np.bincount(patches))[patches]
    stays = []
    for finding, box, own in zip(old, boxes, holds, strict=True):
        shows = bool(own.sum() >= least / 2)
        has_moved = shows and not finding.fixed and covered[own].mean() < _KEPT
        stays.append(not has_moved and room.emptiness(box) < _REFUTED[shows])
    return [f for f, stay in zip(old, stays, strict=True) if stay], holds[stays].sum(axis=0) > 0


def _with_old_ids(new: list[Finding], lost: Sequence[Finding]) -> list[Finding]:
    for old in lost:
        gaps = [np.inf if f.id else math.dist(f.body.centre, old.body.centre) for f in new]
        if min(gaps, default=np.inf) < _STRAY:
            nearest = int(np.argmin(gaps))
            new[nearest] = new[nearest]._replace(id=old.id)
    return new
