"""Matching the objects of the last scene with what a new view shows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.geometry.render import HIDDEN_SHARE
from hidden_support_ros.objects.estimate import Estimate, Names
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.contacts import GAP, find_contacts
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.scene import Scene, SceneObject

_log = logging.getLogger(__name__)

# Metres.
STRAY = 0.15  # the farthest that an object may have moved and keep its id
_DISPLACED = 0.008  # an overlap with a visible object that refutes a hidden one
_STILL = 0.002  # plus the noise: a change of pose that is none

# Of the image, and of the object: more than a new guess may show, or noise would refute it in time.
_REFUTING = (5 * HIDDEN_SHARE, 0.03)
_REAL = 0.7  # a visible object that is less sure than this is not remembered
_COVERED = 0.95  # the probability that an object is where it was last seen


@dataclass(frozen=True, eq=False)
class Prior:
    """The last scene, if there is one, held against a new view."""

    past: Scene | None
    seen: Observation
    library: Library
    names: Names
    taken: frozenset[str]

    @cached_property
    def estimates(self) -> list[Estimate]:
        """Its objects, in the new table's frame."""
        objects = self.past.objects if self.past else ()
        return [item.moved(self._table_from_world).estimate(self.library) for item in objects]

    def identify(self, visible: Sequence[Estimate]) -> list[Estimate]:
        """An object that was lost gives its id and its turn to the nearest new one of its class.

        One that has stayed keeps its very pose.
        """
        followed = {each.id for each in visible}
        lost = [o for o in self.estimates if o.id not in followed and o.origin != "imagined"]
        new = [index for index, each in enumerate(visible) if not each.id]
        gaps = np.reshape(
            [[_gap(visible[i].body, old.body) for old in lost] for i in new], (len(new), len(lost))
        )
        named = list(visible)
        for row, column in zip(*linear_sum_assignment(gaps), strict=True):
            if gaps[row, column] < STRAY:
                found, old = visible[new[row]], lost[column]
                named[new[row]] = replace(found, id=old.id).refitted(
                    _turned_like(found.body, old.body)
                )
        bodies = {old.id: old.body for old in self.estimates}
        return [
            each.refitted(bodies[each.id])
            if each.id and self._has_stayed(each, bodies[each.id])
            else each
            for each in named
        ]

    def unrefuted(self, visible: Sequence[Estimate]) -> list[Estimate]:
        """Of the objects not in view now, those whose place is neither seen empty nor taken."""
        in_view = {each.id for each in visible} | self.taken
        kept = []
        for old in (o for o in self.estimates if o.kind != "unknown" and o.id not in in_view):
            if doubt := self._refutation(old, visible):
                _log.debug("forgot %s: %s", old, doubt)
            elif old.origin == "seen":
                _log.debug("remembered %s: it is covered", old)
                probability = _COVERED * old.probability
                kept.append(replace(old, origin="remembered", probability=probability))
            else:
                kept.append(old)
        return kept

    def scene_if_unchanged(self, estimates: Sequence[Estimate]) -> Scene | None:
        """The last scene if it still explains the frame, less the doubts that this view settles."""
        now = {each.id: each for each in estimates}
        if self.past is None or now.keys() != {old.id for old in self.estimates}:
            return None
        if any(
            now[o.id].origin != o.origin or now[o.id].body is not o.body for o in self.estimates
        ):
            return None
        past, grid = self.past, self.past.hidden_occupancy
        kept = tuple(a for a in past.alternatives if not any(map(self._shows, a.unlike(past))))
        if grid:
            unseen = ~self.seen.shows_empty(transform(self._table_from_world, grid.positions))
            grid = grid._replace(
                centres=grid.centres[unseen], probabilities=grid.probabilities[unseen]
            )
        return replace(past, alternatives=kept, hidden_occupancy=grid)

    @cached_property
    def _table_from_world(self) -> Pose:
        assert self.past is not None
        return self.seen.table_from_camera @ invert(self.past.world_from_camera)

    def _refutation(self, old: Estimate, visible: Sequence[Estimate]) -> str:
        if old.origin == "seen" and old.probability <= _REAL:
            return "its fit was in doubt"
        if self.seen.would_show(old.body, *_REFUTING):
            return "its place is seen empty"
        layout = Layout.of([*(each.body for each in visible), old.body], self.library)
        contacts = find_contacts(layout, self.library, np.arange(len(visible) + 1) == len(visible))
        deep = contacts[:, GAP] < -_DISPLACED
        return "its place is taken" if deep.any() else ""

    def _shows(self, item: SceneObject) -> bool:
        body = item.body(self.library).moved(self._table_from_world)
        return item.kind == "hidden" and self.seen.would_show(body, *_REFUTING)

    def _has_stayed(self, estimate: Estimate, before: Body) -> bool:
        """Judged across the surface that shows: along it, a fit slides with the noise."""
        assert estimate.fit is not None
        body, still = estimate.body, _STILL + self.seen.noise
        points = transform(self.seen.table_from_camera, estimate.fit.target.points[:100])
        now, then = (signed_distances(model.field, pose, points) for model, pose in (body, before))
        slid = estimate.fit.is_certain and _gap(body, before) > 2 * still
        return bool(np.abs(now - then).mean() < still and not slid)


def _gap(body: Body, other: Body) -> float:
    return float(np.linalg.norm(body.centre - other.centre)) if body.model is other.model else STRAY


def _turned_like(body: Body, other: Body) -> Body:
    """Of the poses that look the same, the nearest to another's."""
    poses = body.pose @ body.model.symmetries
    likeness = (poses[:, :3, :3] * other.pose[:3, :3]).sum(axis=(1, 2))
    return Body(body.model, poses[likeness.argmax()])
