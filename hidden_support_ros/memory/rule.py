"""The one rule of memory: an object stays until a view refutes it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Points
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import invert, transform, unit
from hidden_support_ros.geometry.render import HIDDEN_SHARE
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.unknown.boxes import Room

_log = logging.getLogger(__name__)

# Of the image, and of the object: more than a new guess may show, or noise would refute it in time.
_REFUTING = (5 * HIDDEN_SHARE, 0.03)
_HOLLOW = 0.15  # the same, of a box that only bounds something
_DISPLACED = 0.008  # metres, at most: an overlap with a visible object that refutes another
_COVERED = 0.95  # the probability that a covered object is where it was last seen
_LIKELY = 0.5
_SAMPLES = 256


class Sighting(NamedTuple):
    """Shares of the side of an object that faces the camera."""

    covered: float  # something reads in front of it
    bare: float  # the floor or a fixture reads where it is
    claimed: float  # another object reads where it is
    unread: float  # a mask marks something there that has no reading


@dataclass(frozen=True, eq=False)
class Judge:
    """Holds what is not seen against one view, and the objects that are `present` in it."""

    seen: Observation
    present: Sequence[Estimate]
    library: Library

    def verdict(self, old: Estimate) -> Estimate | None:
        """What becomes of an object that this view does not show. None if it is refuted."""
        if doubt := self.refutation(old):
            _log.debug("forgot %s: %s", old, doubt)
            return None
        if old.kind == "hidden":
            return old
        if old.fixed or self._is_outside(old.body) or self.sighting(old.body).covered < 0.7:
            return replace(old, origin="remembered", out_of_view=True)
        _log.debug("remembered %s: it is covered", old)
        probability = _COVERED * old.probability
        return replace(old, origin="remembered", out_of_view=False, probability=probability)

    def refutation(self, old: Estimate) -> str:
        """Why an object cannot be where it was, if it cannot."""
        if self._is_outside(old.body):
            return ""
        sighting = self.sighting(old.body)
        if old.body.model.box and old.origin != "imagined":
            box = Box.of(old.body)
            is_empty = self._emptiness(box) >= _HOLLOW
            is_taken = sighting.unread > 0.3 or not self.room.is_out_of_sight(box)
        else:
            is_empty, is_taken = self.is_exposed(old.body), self.is_displaced(old)
        if is_empty or (sighting.bare > 0.5 and not old.fixed):
            return "its place is seen empty"
        return "its place is taken" if is_taken or sighting.claimed > 0.3 else ""

    def is_displaced(self, old: Estimate) -> bool:
        """Whether it reaches into an object of known shape, unless only that one is unlikely."""
        model, pose = old.body
        solids = self._likely_solids if old.probability > _LIKELY else self._solids
        if model.box and old.origin != "imagined":  # its size is partly a guess
            return bool(solids.clearances(pose[None, :3, 3])[0] < 0)
        clearances = solids.clearances(transform(pose, model.outline[:, :3]))
        return bool(clearances.min() < -min(_DISPLACED, model.radius / 6))

    def is_exposed(self, body: Body) -> bool:
        return self.seen.would_show(body, *_REFUTING)

    def sighting(self, body: Body) -> Sighting:
        seen, surfaces = self.seen, self.seen.surfaces
        model, pose = body.moved(invert(seen.table_from_camera))
        samples = model.field.surface[:_SAMPLES]
        points, normals = transform(pose, samples[:, :3]), samples[:, 3:] @ pose[:3, :3].T
        points = points[np.einsum("ij,ij->i", points, normals) < 0]
        count, points = max(len(points), 1), points[points[:, 2] > 0]
        pixels = surfaces.camera.project(points).round()
        inside = ((pixels >= 0) & (pixels < surfaces.depth.shape[::-1])).all(axis=1)
        points, (columns, rows) = points[inside], pixels[inside].astype(int).T
        depth, is_foreground = surfaces.depth[rows, columns], surfaces.foreground[rows, columns]
        is_covered = (depth > 0) & (depth < points[:, 2] - seen.tolerance)
        is_there = np.abs(depth - points[:, 2]) <= seen.tolerance
        readings = surfaces.camera.back_project(rows, columns, depth)
        is_claimed = self._solids.clearances(transform(seen.table_from_camera, readings))
        flags = (
            is_covered,
            is_there & ~is_foreground,
            is_there & (is_claimed < seen.tolerance / 2),
            (depth == 0) & (surfaces.ids[rows, columns] != 0),
        )
        return Sighting(*(np.count_nonzero(each) / count for each in flags))

    def _is_outside(self, body: Body) -> bool:
        """Whether the sphere around it is wholly outside the image."""
        centre = transform(invert(self.seen.table_from_camera), body.centre)
        return bool((self._sides @ centre).max() > body.model.radius)

    @cached_property
    def _sides(self) -> Points:
        """The outward normals of the four planes that bound the view."""
        fx, fy, cx, cy, width, height = self.seen.camera
        return unit(
            np.array([[-fx, 0, -cx], [fx, 0, cx - width], [0, -fy, -cy], [0, fy, cy - height]])
        )

    def _emptiness(self, box: Box) -> float:
        """This view's floor does not rule out a box that stands on a lower one."""
        if box.pose[2, 3] > 0:
            return self.room.emptiness(box)
        core = np.maximum(box.size - 2 * self.seen.tolerance, 0) / box.size
        points = transform(box.pose, core * box.body.model.field.surface[:_SAMPLES, :3])
        return float(self.seen.shows_empty(points).mean())

    @cached_property
    def room(self) -> Room:
        return Room.of(self.seen, self.present, self.library)

    @cached_property
    def _solids(self) -> Room:
        return self._exact(self.present)

    @cached_property
    def _likely_solids(self) -> Room:
        return self._exact([each for each in self.present if each.probability > _LIKELY])

    def _exact(self, estimates: Sequence[Estimate]) -> Room:
        """Of those whose very shape is known."""
        bodies = [each.body for each in estimates if is_exact(each.body)]
        return Room(self.seen, bodies, self.library.serving(bodies))


def is_exact(body: Body) -> bool:
    return body.model.is_cuboid or not body.model.box
