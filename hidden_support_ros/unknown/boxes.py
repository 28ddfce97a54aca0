"""Boxes around points of no known class: tight where the camera sees, generous where it cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hidden_support_ros._util.arrays import (
    Flags,
    Indices,
    Matrix3,
    Planes,
    Points,
    Pose,
    Poses,
    Rotations,
    Values,
    Vector,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.field import Field, apply_inverse, dot, is_in_reach, probe, within
from hidden_support_ros.geometry.planes import heights, random_planes
from hidden_support_ros.geometry.poses import LEVEL, axes_around, make_pose, transform, yaws
from hidden_support_ros.objects.box import MIN_SIDE, Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.layout import Layout

# Metres.
_SPLIT_FROM = 0.12  # a smaller box is never split
_NEAR = 0.02
_CONTAINER = 0.14  # nothing smaller is one
_BURIAL = 0.025  # a reading this far along a ray that has entered a box is buried
_STEP = 0.005  # of growth
_GROWTH = (0.02, 0.1, 0.3)  # the least and the most that is allowed sideways, and the most at all

# Shares that may be ruled out. A loose object is better off in one box, to be picked as one.
_HOLLOW = (0.6, 0.35)  # of its box, and of a fixture's
_BLOCKED = 0.35  # of a new layer of a box
_SOLID = 4  # how much more a point counts that touches an object
_BURIED, _LID = 0.03, 0.15  # pixels of others that a box may hide, and a container, per its own
_OWN = 0.08  # the weight of a pixel of its own class mask, which may cover several objects
_SAMPLE = 256
_UPRIGHT = 0.8  # the cost of an upright box, against that of a tilted one
_COARSE_TURNS = yaws(np.radians(np.arange(0, 90, 5.0)))[:, :3, :3]
_FINE_TURNS = yaws(np.radians(np.arange(-2.5, 2.6, 0.5)))[:, :3, :3]
_INSIDE = (np.indices((6, 6, 6)).reshape(3, -1).T + 0.5) / 6 - 0.5
_ACROSS = (np.indices((1, 5, 5)).reshape(3, -1).T + 0.5) / [1, 5, 5] - 0.5


@dataclass(frozen=True, eq=False)
class Room:
    """The space that the view and the fitted objects leave. All is in the table's frame."""

    seen: Observation
    bodies: Sequence[Body]
    library: Library

    @classmethod
    def of(cls, seen: Observation, found: Sequence[Estimate], library: Library) -> "Room":
        bodies = [each.body for each in [*found, *seen.fixed_bodies]]
        return cls(seen, bodies, library.serving(bodies))

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.bodies, self.library)

    def clearances(self, points: Points) -> Values:
        """The distance to the nearest object; infinite beyond about two centimetres."""
        return _clearances(points, self.layout.classes, self.layout.poses, self.library.fields)

    def rules_out(self, points: Points) -> Flags:
        return self.seen.shows_empty(points) | (self.clearances(points) < 0) | (points[:, 2] < 0)

    def emptiness(self, box: Box) -> float:
        """The share of a box that is ruled out, apart from its skin."""
        core = np.maximum(box.size - 2 * self.seen.tolerance, 0)
        return float(self.rules_out(transform(box.pose, _INSIDE * core)).mean())

    def bears(self, box: Box) -> bool:
        """Whether a box reaches down to the table or to an object."""
        around = transform(box.pose, _INSIDE * (box.size + 2 * _NEAR) * 6 / 5)
        return bool(around[:, 2].min() < 0 or (self.clearances(around) < _NEAR / 2).any())

    def is_out_of_sight(self, box: Box) -> bool:
        """Whether nothing shows in a box, not even an object that has been fitted since."""
        return not box.contains(self.layout.centres(self.library), 0).any()

    def foreign(self, points: Points, masks: Indices, found: Sequence[Estimate]) -> Flags:
        """Which masked points lie on objects that show in other masks, and on none of their own."""
        on_other, on_own = np.zeros((2, len(points)), bool)
        for each in found:
            if each.fit:
                on = within(each.body.model.field, each.body.pose, points, self.seen.tolerance)
                on_other |= on
                on_own |= on & (masks == each.fit.mask)
        return on_other & ~on_own

    def buried(self, box: Box, own: Indices) -> float:
        """The pixels of objects whose rays pass through a box, well before their reading.

        The box of a round thing hides some of its `own` pixels, so those count little if at all.
        """
        ids, (pixels, points) = self.seen.surfaces.ids.ravel(), self._contents
        weights = np.ones(ids.size, np.float32)
        if (
            box.size.max() < _CONTAINER and len(own) and not ids[own[0]]
        ):  # such as the inside of a mug
            weights[ids == 0] = 0
        weights[own] = _OWN * (self._labelled[own] & (ids[own] < 0))
        eye = self.seen.table_from_camera[:3, 3].copy()
        return _pierced(box.pose, box.size / 2, eye, points, weights[pixels])

    def hides_little(self, wall: Box, pixels: int) -> bool:
        """A wall may hide other walls, whose pixels have no label, but hardly any object."""
        own, points = self._contents
        is_bare = ~self._labelled[own]
        is_bare &= self.seen.surfaces.ids.ravel()[own] <= 0
        bare = own[is_bare & (self.clearances(points) > self.seen.tolerance)]
        return self.buried(wall, bare) <= _BURIED * pixels

    def encloses(self, box: Box, own: Indices) -> bool:
        """Whether a box would be a lid over other things."""
        return self.buried(box, own) > _LID * len(own)

    def around(self, points: Points, rng: np.random.Generator) -> tuple[Box, Planes]:
        """One box, and the plane that most of the points are on, if there is one."""
        sample = points[rng.integers(len(points), size=_SAMPLE)]
        planes = random_planes(sample, rng)[:64]
        votes = (np.abs(heights(sample, planes)) < (self.seen.tolerance + _STEP) / 2).sum(axis=0)
        planes = planes[np.argsort(-votes)[:1]]
        eye = self.seen.table_from_camera[:3, 3]
        return Box.around(points, _axes(sample, planes[:, :3]), eye), planes

    def cover(
        self,
        pixels: Indices,
        points: Points,
        least: float,
        is_fixture: bool,
        rng: np.random.Generator,
    ) -> Iterator[Box]:
        """Boxes that hold the points and little else. Parts of under `least` points are dropped."""
        parts = [points]
        while parts:
            if len(points := parts.pop()) < max(least, 3):
                continue
            box, planes = self.around(points, rng)
            is_hollow = box.size.max() > _SPLIT_FROM and self.emptiness(box) > _HOLLOW[is_fixture]
            is_lid = self.buried(box, pixels) > _BURIED * len(points)
            if box.size.max() < _BURIAL or not (
                is_hollow or is_lid or not self.is_out_of_sight(box)
            ):
                yield box
                continue
            first = (np.abs(heights(points, planes)) < self.seen.tolerance + _STEP).any(axis=1)
            if not 0.2 < first.mean() < 0.9:  # no one wall to take away, so halve it
                first = (points - box.pose[:3, 3]) @ box.pose[:3, box.size.argmax()] > 0
            parts += [points[~first], points[first]] if 0 < first.sum() < len(points) else []

    def grown(self, box: Box, own: Indices, is_fixture: bool) -> Box:
        """Into the unseen space next to it: down as far as it goes, and as deep as it is wide."""
        limits = np.clip(box.size.max() - box.size, *_GROWTH[:2])
        if is_fixture:
            limits[box.size.argmin()] = 2 * _STEP
        allowed = self.buried(box, own) + _BURIED * len(own) / 2
        for axis in np.argsort(-np.abs(box.pose[2, :3])).tolist():
            for side in (-1, 1):
                is_down = side * box.pose[2, axis] < -0.9 and limits[axis] >= _GROWTH[0]
                limit = np.inf if is_down and self.seen.has_gravity else limits[axis]
                larger = self.pushed(box, axis, side, limit)
                if (larger.size != box.size).any() and self.buried(larger, own) <= allowed:
                    box = larger
        return box

    @cached_property
    def _labelled(self) -> Flags:
        return np.asarray(self.seen.coarse(self.seen.masks.classes).ravel() >= 0)

    @cached_property
    def _contents(self) -> tuple[Indices, Points]:
        """The pixels that show anything but the floor, and their points."""
        pixels = np.flatnonzero(self.seen.surfaces.foreground)
        return pixels, transform(self.seen.table_from_camera, self.seen.surfaces.at(pixels))

    def pushed(
        self, box: Box, axis: int, side: int, limit: float, tolerated: float = _BLOCKED
    ) -> Box:
        """With one face moved out by up to `limit`, until over a share of it is ruled out."""
        way = np.eye(3)[axis]
        steps = np.arange(1, round(min(limit, _GROWTH[2]) / _STEP) + 1) * _STEP
        shifts = side * (box.size[axis] / 2 + steps[:, None, None]) * way
        layers = transform(box.pose, np.roll(_ACROSS, axis, 1) * (box.size - MIN_SIDE) + shifts)
        points = layers.reshape(-1, 3)
        # A round thing leaves the corners of its box empty, but nothing reaches into an object.
        against = self.rules_out(points) + _SOLID * (self.clearances(points) < _STEP / 2)
        blocked = against.reshape(layers.shape[:2]).mean(axis=1) > tolerated
        growth = _STEP * np.append(blocked, True).argmax() * way
        return Box(box.pose @ make_pose(translation=side * growth / 2), box.size + growth)


def _axes(sample: Points, normals: Points) -> Matrix3:
    """Of the box whose faces the points lie nearest to. Least volume would cut across a corner."""
    axes = np.vstack([LEVEL, normals, np.linalg.eigh(np.cov(sample.T))[1].T])
    turns = np.concatenate([axes_around(axis, np.eye(3)[0]) @ _COARSE_TURNS for axis in axes])
    costs = _misfits(sample, turns)
    costs[: len(_COARSE_TURNS)] *= _UPRIGHT
    turns = turns[costs.argmin()] @ _FINE_TURNS
    return np.asarray(turns[_misfits(sample, turns).argmin()])


@kernel
def _misfits(points: Points, rotations: Rotations) -> Values:
    costs, own = np.zeros(len(rotations)), np.empty((3, len(points)))
    for index, rotation in enumerate(rotations):
        gaps = np.full(len(points), np.inf)
        for axis in range(3):
            x, y, z = rotation[0, axis], rotation[1, axis], rotation[2, axis]
            for point in range(len(points)):
                own[axis, point] = (
                    x * points[point, 0] + y * points[point, 1] + z * points[point, 2]
                )
            low, high = own[axis].min(), own[axis].max()
            for point in range(len(points)):
                gaps[point] = min(gaps[point], own[axis, point] - low, high - own[axis, point])
            costs[index] += 0.02 * (high - low)
        costs[index] += gaps.mean()
    return costs


@kernel
def _pierced(pose: Pose, half: Vector, eye: Vector, points: Points, weights: Values) -> float:
    """The slab test, on the way from the eye to `_BURIAL` before each point."""
    start, count = apply_inverse(pose, eye[0], eye[1], eye[2]), 0.0
    for index in range(len(points)):
        end = apply_inverse(pose, points[index, 0], points[index, 1], points[index, 2])
        way = (end[0] - start[0], end[1] - start[1], end[2] - start[2])
        first, last = 0.0, 1 - _BURIAL / np.sqrt(dot(way, way))
        for origin, step, side in (
            (start[0], way[0], half[0]),
            (start[1], way[1], half[1]),
            (start[2], way[2], half[2]),
        ):
            a, b = (-side - origin) / step, (side - origin) / step
            first, last = max(first, min(a, b)), min(last, max(a, b))
        count += weights[index] * (first < last)
    return count


@kernel
def _clearances(points: Points, classes: Indices, poses: Poses, fields: Sequence[Field]) -> Values:
    clearances = np.full(len(points), np.inf)
    for body in range(len(classes)):
        field, pose = fields[classes[body]], poses[body]
        for index in range(len(points)):
            x, y, z = apply_inverse(pose, points[index, 0], points[index, 1], points[index, 2])
            if is_in_reach(field, x, y, z, _NEAR):
                clearances[index] = min(clearances[index], probe(field, x, y, z)[0])
    return clearances
