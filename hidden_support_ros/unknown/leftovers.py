"""Seen geometry that no fitted object explains, as `unknown` boxes."""

import logging
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hidden_support_ros._util.arrays import Flags, Indices, Mask, Points
from hidden_support_ros.cell.masks import OTHER_CLASS
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import transform, yaws
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.unknown.boxes import Room
from hidden_support_ros.unknown.cuboids import Fitted, fit_leniently, off_the_border
from hidden_support_ros.unknown.faces import cuboids_among
from hidden_support_ros.unknown.growth import grown
from hidden_support_ros.unknown.instances import instances_by_evidence
from hidden_support_ros.unknown.walls import find_walls

_log = logging.getLogger(__name__)

MAX_BOXES = 100

# Metres.
MARGIN = 0.01  # around a box, within which points are its own
_WALL, _WALL_LENGTH = 0.025, 0.1  # the most thickness of a wall, and its least length
_SCAN = 0.0015  # between an object and its scan
_FIXTURE = 0.32  # what is wider than this cannot be picked

_COMPASS = yaws(np.arange(6) * np.pi / 6)[:, :3, 0].T
_CLIPPED = 0.8  # of its width: a cuboid that meets the image's border for less only loses a corner
_INNER = 0.3  # of a mask's pixels: with fewer off its border, the object itself is thin
_WITHIN = 0.9  # the share of a face that the box of another thing holds
_CONTAINER = 0.5  # the emptiness of its box
_MIN_AREA = 2e-4  # m^2, which grows with the noise
_MIN_MASKED = 0.25  # times that, for what a mask vouches for


class Thing(NamedTuple):
    """One smooth region of what is left over."""

    pixels: Indices  # of the working resolution
    points: Points  # in the table's frame
    least: float  # the pixels that a box of it needs
    mask: int  # its id, or 0
    is_labelled: bool  # as a class of the library, where objects are sought
    is_cut: bool  # it goes on beyond the image or the region

    @property
    def is_bare(self) -> bool:
        """Nothing says that it is an object, so it may be part of the cell."""
        return self.mask <= 0 and not self.is_labelled

    @property
    def is_one(self) -> bool:
        """A mask vouches for it as one object, so it is not split however poorly a box suits it."""
        is_named = self.mask < 0 and not self.is_labelled and len(self.pixels) >= self.least
        return self.mask > 0 or is_named

    def without(self, dropped: Flags) -> "Thing":
        return self._replace(pixels=self.pixels[~dropped], points=self.points[~dropped])

    def outside(self, box: Box) -> "Thing":
        """What a box does not take in. An instance is an object of its own."""
        return self if self.mask > 0 else self.without(box.contains(self.points, MARGIN))


def find_leftovers(room: Room) -> list[Thing]:
    """All that has a mask or is in the region, and what is near enough to the heap to matter."""
    seen, surfaces = room.seen, room.seen.surfaces
    if not seen.range:
        return []
    pixels = np.flatnonzero(seen.raised)
    points = transform(seen.table_from_camera, surfaces.at(pixels))
    masked = surfaces.ids.ravel()[pixels] != 0
    # A masked pixel near a fit is more likely that fit's error.
    slack = _SCAN + np.where(masked, 2.5, 1.5) * seen.tolerance
    wanted = seen.region.contains(points, 0) if seen.region else masked.copy()
    wanted |= seen.is_near(points, seen.range)
    wanted &= ~np.isin(surfaces.ids.ravel()[pixels], instances_by_evidence(seen).by_outline)
    left = np.zeros(seen.raised.shape, bool)
    left.flat[pixels] = wanted & (room.clearances(points) >= slack)
    least = (_MIN_AREA + 60 * seen.noise**2) / seen.pixel**2
    # What a segmenter names is one thing, however it is creased.
    bends = surfaces.bends * (seen.coarse(seen.masks.classes) != OTHER_CLASS)
    regions = surfaces._replace(bends=bends).regions(_without_flying(left), _MIN_MASKED * least)
    things = (_thing(room, region, least) for region in regions)
    return [thing for thing in things if _is_real(thing, room)]


def boxed(things: list[Thing], room: Room, rng: np.random.Generator) -> Iterator[Estimate]:
    """A cuboid for each thing that has that shape, and boxes that bound all the rest."""
    seen = room.seen
    fitted, things = _instances(things, seen)
    first = [room.around(thing.points, rng)[0] for thing in things]
    is_fixture = _fixtures(things, first, room)
    fitted += _unmasked(things, first, is_fixture, seen)
    cuboids = grown([cuboid for cuboid, _ in fitted], seen, room.bodies)
    found, taken = [], np.zeros(seen.raised.size, bool)
    for cuboid, (_, pixels) in zip(cuboids, fitted, strict=True):
        taken[pixels] = True
        found.append(Estimate(cuboid.box.cuboid, "seen", fixed=_is_cut(seen, pixels, _CLIPPED)))
        _log.debug("accepted %s: its faces fit %d pixels", found[-1], len(pixels))
    yield from found
    things = [thing.without(taken[thing.pixels]) for thing in things]
    for box in (cuboid.box for cuboid in cuboids):
        things = [thing.outside(box) for thing in things]
    if any(left := [len(thing.pixels) >= thing.least for thing in things]):
        bodies = [*room.bodies, *(each.body for each in found)]
        room = Room(seen, bodies, room.library.serving(bodies))
        yield from _bounded(list(compress(things, left)), is_fixture[left], room, rng)


def _instances(things: Sequence[Thing], seen: Observation) -> tuple[list[Fitted], list[Thing]]:
    """Each is one object, however it is cut up in the image: a cuboid, or else one thing."""
    fitted, rest = [], [thing for thing in things if thing.mask <= 0]
    for mask in dict.fromkeys(thing.mask for thing in things if thing.mask > 0):
        own = [thing for thing in things if thing.mask == mask]
        pixels = np.concatenate([thing.pixels for thing in own])
        cuboid = None if own[0].is_labelled else fit_leniently(seen, pixels)
        if cuboid and cuboid.is_telling:
            fitted.append((cuboid, pixels))
        else:
            rest.append(_as_one(own, seen))
    return fitted, sorted(rest, key=lambda thing: -len(thing.pixels))


def _unmasked(
    things: Sequence[Thing], boxes: Sequence[Box], is_fixture: Flags, seen: Observation
) -> Iterator[Fitted]:
    """The cuboids among loose things that no instance mask tells apart."""
    loose = [i for i, t in enumerate(things) if t.is_bare and not (t.is_cut or is_fixture[i])]
    fitted = cuboids_among(seen, [things[index].pixels for index in loose])
    taken = np.zeros(seen.raised.size, bool)
    for _, pixels in fitted:
        taken[pixels] = True
    others = [boxes[index] for index in loose if not taken[things[index].pixels].any()]
    for cuboid, pixels in fitted:
        points = transform(seen.table_from_camera, seen.surfaces.at(pixels))
        # A flat face within something else or on the floor may be the bottom of a mug or tote.
        is_part = any(box.contains(points, MARGIN).mean() > _WITHIN for box in others)
        if not is_part and (points[:, 2].max() > MARGIN or not seen.has_gravity):
            yield cuboid, pixels


def _bounded(
    things: list[Thing], is_fixture: Flags, room: Room, rng: np.random.Generator
) -> Iterator[Estimate]:
    """Walls first, then the largest things. A box takes in the later ones that it holds."""

    def claimed(box: Box, fixed: bool, thing: Thing | None = None) -> Estimate:
        low, high = box.corners.min(axis=0) - MARGIN, box.corners.max(axis=0) + MARGIN
        for index in np.flatnonzero(((lows < high) & (highs > low)).all(axis=1)):
            things[index] = things[index].outside(box)
        doubt = "unposed" if thing and thing.is_labelled else ""
        estimate = Estimate(box.body, "seen", fixed=fixed, doubt=doubt)
        _log.debug("accepted %s: no fitted object explains its pixels", estimate)
        return estimate

    lows = np.reshape([thing.points.min(axis=0) for thing in things], (-1, 3))
    highs = np.reshape([thing.points.max(axis=0) for thing in things], (-1, 3))
    bare = np.array([thing.is_bare for thing in things], bool)
    has_instances = bool(room.seen.surfaces.ids.max() > 0)
    if room.seen.has_gravity and (walled := bare & is_fixture).any():
        points = np.vstack([thing.points for thing in compress(things, walled)])
        for wall in find_walls(points, room, things[int(walled.argmax())].least, rng):
            yield claimed(wall, fixed=True)
    for index, fixed in enumerate(is_fixture.tolist()):
        thing = things[index]
        if thing.is_one and not fixed:
            boxes = [room.around(thing.points, rng)[0]]
        else:
            boxes = list(room.cover(thing.pixels, thing.points, thing.least, fixed, rng))
        for box in boxes:
            box = room.grown(box, thing.pixels, fixed)
            # What a segmenter skips beside the heap is likelier the cell than an object.
            is_cell = has_instances and thing.is_bare and not _is_in_heap(room.seen, box)
            yield claimed(box, fixed or is_cell or thing.is_cut or not room.bears(box), thing)


def _as_one(parts: Sequence[Thing], seen: Observation) -> Thing:
    """Without the parts far from the inside of the mask, which its border took from others."""
    is_inner = off_the_border(seen, np.concatenate([part.pixels for part in parts]))
    if len(parts) > 1 and is_inner.mean() > _INNER:
        inside = KDTree(np.vstack([part.points for part in parts])[is_inner])
        parts = [part for part in parts if inside.query(part.points)[0].min() < 2 * MARGIN]
    return parts[0]._replace(
        pixels=np.concatenate([part.pixels for part in parts]),
        points=np.vstack([part.points for part in parts]),
        is_cut=any(part.is_cut for part in parts),
    )


def _thing(room: Room, pixels: Indices, least: float) -> Thing:
    seen, surfaces = room.seen, room.seen.surfaces
    points = transform(seen.table_from_camera, surfaces.at(pixels))
    rows, columns = np.divmod(pixels, surfaces.camera.width)
    mask = int(surfaces.ids.flat[pixels[0]])
    is_labelled = seen.masks.classes[seen.stride * rows[0], seen.stride * columns[0]] >= 0
    return Thing(
        pixels,
        points,
        least * (_MIN_MASKED if mask else 1),
        mask,
        bool(is_labelled and not _is_outside(seen, points)),
        _is_cut(seen, pixels),
    )


def _is_in_heap(seen: Observation, box: Box) -> bool:
    return bool(seen.is_near(box.pose[None, :3, 3], MARGIN)[0])


def _is_outside(seen: Observation, points: Points) -> bool:
    return bool(seen.region and seen.region.contains(points, MARGIN).mean() < 0.8)


def _is_cut(seen: Observation, pixels: Indices, tolerated: float = 0.0) -> bool:
    points = transform(seen.table_from_camera, seen.surfaces.at(pixels))
    return seen.surfaces.border_share(pixels) > tolerated or _is_outside(seen, points)


def _is_real(thing: Thing, room: Room) -> bool:
    """What only just clears the floor is a ripple in its image, and would come and go."""
    clear = int(np.count_nonzero(room.seen.rises.ravel()[thing.pixels] > 1.5))
    return len(thing.pixels) >= thing.least and (thing.mask != 0 or clear > len(thing.pixels) / 4)


def _fixtures(things: Sequence[Thing], boxes: Sequence[Box], room: Room) -> Flags:
    """What is too wide to pick, a container, or thin walls that are level with each other."""
    wide, lids, walls, bare = np.zeros((4, len(things)), bool)
    for index, (thing, box) in enumerate(zip(things, boxes, strict=True)):
        widths = np.ptp(thing.points @ _COMPASS, axis=0)
        wide[index], bare[index] = widths.max() > _FIXTURE, thing.is_bare
        if wide[index] and thing.mask > 0:  # an instance is an object, unless it is huge or hollow
            wide[index] = widths.max() > 2 * _FIXTURE or room.emptiness(box) > _CONTAINER
        if bare[index] and widths.max() > _WALL_LENGTH:
            lids[index] = room.encloses(box, thing.pixels)
            is_upright = abs(box.pose[2, box.size.argmin()]) < 0.5
            walls[index] = is_upright and (box.size.min() < _WALL or room.emptiness(box) > 0.6)
    tops = np.array([thing.points[:, 2].max() for thing in things])
    level = np.abs(tops[:, None] - tops) < room.seen.tolerance + MARGIN / 2
    fixtures = wide | lids | (walls & ((level & walls).sum(axis=1) > 1))
    # What is level with a container's top is likely more of it, seen past the heap.
    return np.asarray(fixtures | (bare & (level & fixtures & bare).any(axis=1)))


def _without_flying(left: Mask) -> Mask:
    """A pixel must be one of four that are side by side."""
    blocks = left[:-1, :-1] & left[:-1, 1:] & left[1:, :-1] & left[1:, 1:]
    solid = np.zeros_like(left)
    for rows in (np.s_[:-1], np.s_[1:]):
        for columns in (np.s_[:-1], np.s_[1:]):
            solid[rows, columns] |= blocks
    return solid
