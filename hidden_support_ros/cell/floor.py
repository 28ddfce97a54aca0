"""The surface that the heap stands on, and with it which way is up. All is in the camera frame."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.ndimage import binary_propagation, maximum_filter
from scipy.spatial.distance import cdist

from hidden_support_ros._util.arrays import (
    Bools,
    Mask,
    Plane,
    Planes,
    Points,
    Values,
    Vector,
)
from hidden_support_ros.cell.surfaces import VectorImage
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.planes import heights, random_planes, refined, through
from hidden_support_ros.geometry.poses import axes_around

_log = logging.getLogger(__name__)

# Metres.
THICKNESS = 0.006  # on either side of a plane, while planes compete
MAX_DROP = 0.32  # a plane this far below the heap is not what bears it
_EXACT = 0.0008
BOTTOM = 0.03  # the most by which a tote's floor is above the table
NEARBY = 0.12  # background this far from the heap counts half
_SUNKEN = 0.02  # objects reach no farther than this below their floor
_STATED = 0.015  # the error of a given floor height

_LEVEL = np.cos(np.radians(4))  # less tilt is likelier an error of the camera's pose than a slope
SLOPING = np.cos(np.radians(25))
_SCALE_ERROR = 0.05  # of the depth: a floor that plainly shows may be so far from where it is given
VOTERS, _MIN_VOTES, _MAX_PLANES = 600, 8, 4
FACING = 0.87  # the cosine between a plane and the surface at a point that is on it
_BORDERING = 0.2  # the share of the heap's outline at which a floor counts as seen
_UPSIDE_DOWN, _UPRIGHT = 0.1, -0.93  # the y of an up vector for which the camera would be so

Source = Literal["seen", "given", "bounded", "none"]


class Floor(NamedTuple):
    """`bounded` is a floor known only to be at or above its plane; `none` has no gravity either."""

    plane: Plane
    source: Source
    roughness: float = 0.0  # metres: the deviation of the depth on it, which measures the sensor
    leeway: float = 0.0  # metres by which a bounded floor may be above the plane


class Cloud(NamedTuple):
    """A coarse image of points."""

    points: VectorImage
    normals: VectorImage
    heap: Mask  # the pixels that show objects
    background: Mask  # the other pixels with a reading


def find_floor(
    cloud: Cloud, up: Vector | None, height: float | None, rng: np.random.Generator
) -> Floor:
    """`height` is the camera's above the floor, if that is given."""
    planes = _planes(cloud, up, rng)
    for plane in planes:
        _log.debug("a floor might be %s", plane)
    if up is None:
        if (up := _gravity(planes)) is None:
            return Floor(np.array([0.0, 0.0, -1.0, 100.0]), "none")
        planes = [each for each in planes if each.plane[:3] @ up > _LEVEL]
    if height is not None:
        middle, stated = np.median(cloud.points[cloud.heap], axis=0), np.append(up, height)

        def is_it(each: _Surface) -> bool:
            error = _STATED + _SCALE_ERROR * height * (
                each.votes > VOTERS / 10 and each.bordering() > 2 * _BORDERING
            )
            gap = abs(heights(middle, each.plane) - heights(middle, stated))
            return bool(gap < error and each.plane[:3] @ up > _LEVEL and each.surrounds)

        # Only the nearest may be it, or the table would stand in for an empty tote's thin floor.
        nearest = sorted(planes, key=lambda each: abs(heights(middle, each.plane - stated)))[:1]
        seen = next(filter(is_it, nearest), None)
        return Floor(seen.plane, "seen", seen.roughness) if seen else Floor(stated, "given")
    planes = sorted((each for each in planes if each.drop < MAX_DROP), key=lambda each: -each.drop)
    for index, each in enumerate(planes):
        # A tote's walls keep the table from its contents, but a block's top does not.
        is_wide = each.votes > VOTERS / (30 if each.surrounds else 4)
        if is_wide and each.bordering(planes[index + 1 :]) > _BORDERING:
            floor = next(filter(each.is_outside, planes[index + 1 :]), each)
            return Floor(floor.plane, "seen", floor.roughness)
    if not planes and any(each.is_plainly_a_table for each in _planes(cloud, None, rng)):
        raise InputError("the table is far from level; check that the camera pose's world has z up")
    # A scrap that borders the heap may be the floor, or the top of something that stands on it.
    scraps = [each.plane for each in planes if each.bordering() > _BORDERING / 4]
    top = scraps[0] if scraps else np.append(up, -np.quantile(cloud.points[cloud.heap] @ up, 0.005))
    outside = [each for each in planes if each.surrounds and each.votes > VOTERS / 10]
    if outside:
        return Floor(
            outside[0].plane, "bounded", outside[0].roughness, max(outside[0].plane[3] - top[3], 0)
        )
    return Floor(np.append(up, top[3] + MAX_DROP), "bounded", 0.0, MAX_DROP)


@dataclass(frozen=True, eq=False)
class _Surface:
    """A plane with the heap above it, and the evidence that it bears the heap."""

    cloud: Cloud
    heap: Points  # a sample
    plane: Plane
    roughness: float
    voters: Points

    @property
    def votes(self) -> int:
        return len(self.voters)

    @property
    def thickness(self) -> float:
        """On either side. A good sensor tells a tote's thin floor from the table."""
        return min(4 * _EXACT + 3 * self.roughness, THICKNESS)

    @cached_property
    def pixels(self) -> Mask:
        near = np.abs(heights(self.cloud.points.reshape(-1, 3), self.plane)) < self.thickness
        return self.cloud.background & near.reshape(self.cloud.heap.shape)

    @cached_property
    def drop(self) -> float:
        """From the lowest of the heap."""
        return float(np.quantile(heights(self.heap, self.plane), 0.02))

    @cached_property
    def surrounds(self) -> bool:
        """Whether the middle of the heap is over the convex hull of what shows of the plane."""
        axes = axes_around(self.plane[:3], np.eye(3)[0])[:, :2]
        x, y = ((self.voters - np.median(self.heap, axis=0)) @ axes).T
        angles = np.sort(np.arctan2(y, x))
        return bool(np.diff(angles, append=angles[0] + 2 * np.pi).max() < 0.9 * np.pi)

    def is_like(self, other: "_Surface") -> bool:
        gap = np.abs(heights(other.voters, self.plane) - heights(other.voters, other.plane)).mean()
        return bool(gap < self.thickness + 2 * self.roughness)

    @cached_property
    def beside_heap(self) -> Mask:
        """Its pixels that join the heap: not where it cuts a wall, or another plane's noise."""
        level = self.pixels & (self.cloud.normals @ self.plane[:3] > FACING)
        return binary_propagation(maximum_filter(self.cloud.heap, 7) & level, mask=level)

    def bordering(self, higher: "Sequence[_Surface]" = ()) -> float:
        """Its share of the readings around the heap, and around the higher planes."""
        inner = [self.cloud.heap, *(each.beside_heap for each in higher)]
        return self._share_around(np.logical_or.reduce(inner))

    def is_outside(self, higher: "_Surface") -> bool:
        """Whether a plane just above this one is a tote's floor, which walls part from it."""
        if not (self.drop - higher.drop < BOTTOM and higher.bordering() > _BORDERING):
            return False
        return self._share_around(higher.beside_heap) < _BORDERING / 4

    def _share_around(self, inner: Mask) -> float:
        ring = maximum_filter(inner, 7) & self.cloud.background & ~inner
        return float(self.pixels[ring].sum() / max(ring.sum(), 1))

    @property
    def looks_like_a_floor(self) -> bool:
        """Wide and around the heap; or seen from above, where any way is up, and all around it."""
        if self.plane[2] < -0.8 and self.votes > 0.15 * VOTERS and self.bordering() > 0.6:
            return True
        share = 0.3 if self.plane[1] < _UPSIDE_DOWN else 0.6
        return self.votes > share * VOTERS and self.surrounds

    @property
    def is_plainly_a_table(self) -> bool:
        is_all_around = self.votes > 0.8 * VOTERS and self.surrounds and self.bordering() > 0.85
        return is_all_around and self.drop < 2 * _SUNKEN

    def __str__(self) -> str:
        return (
            f"{self.plane.round(3)}: {self.votes} votes, {self.drop:.3f} m below the heap, "
            f"bordering {self.bordering():.0%} of it and {'not ' * (not self.surrounds)}around it"
        )


def _planes(cloud: Cloud, up: Vector | None, rng: np.random.Generator) -> list[_Surface]:
    """Planes compete for the background near the heap, and lose if it would reach through them."""
    heap, pixels = cloud.points[cloud.heap], np.flatnonzero(cloud.background)
    if len(pixels) < _MIN_VOTES:
        return []
    heap, pixels = heap[rng.integers(len(heap), size=200)], rng.choice(pixels, 5 * VOTERS)
    points, normals = (image.reshape(-1, 3)[pixels].astype(float) for image in cloud[:2])
    closeness: Values = 1 / (1 + (cdist(points, heap[:64]).min(axis=1) / NEARBY) ** 4)
    count = min(VOTERS, int(cloud.background.sum()))  # a few pixels make no wide plane
    voters = rng.choice(len(points), count, p=closeness / closeness.sum())
    if up is not None:
        voters = voters[normals[voters] @ up > SLOPING * FACING]
    kept: list[_Surface] = []
    for _ in range(_MAX_PLANES):
        if len(voters) < _MIN_VOTES:
            break
        planes = random_planes(points[voters], rng)[:128]
        if up is not None:  # a scrap of floor fixes no plane by itself
            planes = np.vstack([planes, through(points[voters[:32]], up)])
            planes = planes[planes[:, :3] @ up > SLOPING]
        on = on_planes(points[voters], normals[voters], planes)
        # Exact votes count most, or a plane between a tote's floor and the table would get both.
        votes = (on / (1 + (heights(points[voters], planes) / _EXACT) ** 2)).sum(axis=0)
        votes *= (heights(heap[:96], planes) > -_SUNKEN).mean(axis=0) ** 8
        if votes.max(initial=0) < _MIN_VOTES / 2:
            break
        rough, own = planes[votes.argmax()], voters[on[:, votes.argmax()]]
        facing = normals @ rough[:3] > FACING
        plane, roughness = refined(rough, points[facing], closeness[facing], THICKNESS)
        found = _Surface(cloud, heap, plane, roughness, points[own])
        if any(each.is_like(found) for each in kept):
            pass  # the tail of its noise
        elif up is None or (found.surrounds and _is_flat(found, up)):
            kept.append(found)
        elif plane[:3] @ up > _LEVEL:
            kept.append(replace(found, plane=np.append(up, -np.median(points[own] @ up))))
        gaps = np.abs(heights(points[voters], np.array([rough, plane])))
        voters = voters[gaps.min(axis=1) > found.thickness]
    return kept


def on_planes(points: Points, normals: Points, planes: Planes | Plane) -> Bools:
    """A plane that only cuts through a wall has points near it too, but none that face its way."""
    facing = heights(normals, planes * [1, 1, 1, 0]) > FACING
    return (np.abs(heights(points, planes)) < THICKNESS) & facing


def _is_flat(surface: _Surface, up: Vector) -> bool:
    """A floor is level unless much says otherwise."""
    cosine = surface.plane[:3] @ up
    return bool(cosine > _LEVEL or (cosine > SLOPING and surface.bordering() > 2 * _BORDERING))


def _gravity(planes: Sequence[_Surface]) -> Vector | None:
    """Up, if one direction stands out. A tote from above looks just like a shelf from the front."""
    wide = [each for each in planes if each.drop < MAX_DROP and each.looks_like_a_floor]
    ledges = [
        each
        for each in planes
        if each.plane[1] < _UPRIGHT
        and each.drop < 2 * THICKNESS
        and each.bordering() > _BORDERING / 4
    ]
    if not wide:
        return ledges[0].plane[:3] if ledges else None
    best = wide[0]
    ledges = [each for each in ledges if each.plane[:3] @ best.plane[:3] < SLOPING]
    if not ledges or best.bordering() < _BORDERING / 4:
        return best.plane[:3]
    return ledges[0].plane[:3] if best.drop > _SUNKEN else None
