"""Boxes around points of no known class: tight where the camera sees, generous where it cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hidden_support_ros._util.arrays import (
    Flags,
    Indices,
    Points,
    Poses,
    Rotations,
    Values,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.cell.table import heights, random_planes
from hidden_support_ros.geometry.field import Field, apply_inverse, is_near, probe
from hidden_support_ros.geometry.poses import LEVEL, axes_around, make_pose, transform, yaws
from hidden_support_ros.objects.box import MIN_SIDE, Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.layout import Layout

# Metres.
_SPLIT_FROM = 0.12  # a smaller box is never split
_NEAR = 0.02
_STEP = 0.005  # of growth
_GROWTH = (0.02, 0.1, 0.3)  # the least and the most that is allowed sideways, and the most at all

# Shares that may be ruled out. A loose object is better off in one box, to be picked as one.
_HOLLOW = (0.6, 0.35)  # of its box, and of a fixture's
_BLOCKED = 0.35  # of a new layer of a box
_SOLID = 4  # how much more a point counts that touches an object
_MAX_SPLITS = 6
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

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.bodies, self.library)

    def clearances(self, points: Points) -> Values:
        """The distance to the nearest object; infinite beyond about a centimetre."""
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

    def cover(
        self,
        points: Points,
        least: float,
        is_fixture: bool,
        rng: np.random.Generator,
        splits: int = 0,
    ) -> Iterator[Box]:
        """Boxes that hold the points and little else. Parts of under `least` points are dropped."""
        if len(points) < max(least, 3):
            return
        sample = rng.permutation(points)[:_SAMPLE]
        planes = random_planes(sample, rng)
        thickness = self.seen.tolerance + _STEP
        planes = planes[np.argsort(-(np.abs(heights(sample, planes)) < thickness / 2).sum(0))]
        box = _around(points, sample, planes[:1, :3])
        encloses = box.contains(self.layout.centres(self.library), 0).any()
        is_hollow = box.size.max() > _SPLIT_FROM and (
            encloses or self.emptiness(box) > _HOLLOW[is_fixture]
        )
        if not is_hollow or splits == _MAX_SPLITS:
            yield box
            return
        first = (np.abs(heights(points, planes[:1])) < thickness).any(axis=1)
        if not 0.2 < first.mean() < 0.9:  # no one wall to take away, so halve it
            first = (points - box.pose[:3, 3]) @ box.pose[:3, box.size.argmax()] > 0
        for part in (first, ~first):
            yield from self.cover(points[part], least, is_fixture, rng, splits + 1)

    def grown(self, box: Box, is_fixture: bool) -> Box:
        """Into the unseen space next to it: down as far as it goes, and as deep as it is wide."""
        limits = np.clip(box.size.max() - box.size, *_GROWTH[:2])
        if is_fixture:
            limits[box.size.argmin()] = 2 * _STEP
        for axis in np.argsort(-np.abs(box.pose[2, :3])).tolist():
            for side in (-1, 1):
                is_down = side * box.pose[2, axis] < -0.9 and limits[axis] >= _GROWTH[0]
                box = self.pushed(box, axis, side, np.inf if is_down else limits[axis])
        return box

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


def _around(points: Points, sample: Points, normals: Points) -> Box:
    """The box whose faces the points lie nearest to. Least volume would cut across a corner."""
    axes = np.vstack([LEVEL, normals, np.linalg.eigh(np.cov(sample.T))[1].T])
    turns = np.concatenate([axes_around(axis, np.eye(3)[0]) @ _COARSE_TURNS for axis in axes])
    costs = _misfits(sample, turns)
    costs[: len(_COARSE_TURNS)] *= _UPRIGHT
    turns = turns[costs.argmin()] @ _FINE_TURNS
    return Box.around(points, turns[_misfits(sample, turns).argmin()])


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
def _clearances(points: Points, classes: Indices, poses: Poses, fields: Sequence[Field]) -> Values:
    clearances = np.full(len(points), np.inf)
    for body in range(len(classes)):
        field, pose = fields[classes[body]], poses[body]
        for index in range(len(points)):
            x, y, z = apply_inverse(pose, points[index, 0], points[index, 1], points[index, 2])
            if is_near(field, x, y, z):
                clearances[index] = min(clearances[index], probe(field, x, y, z)[0])
    return clearances
