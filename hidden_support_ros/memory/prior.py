"""All that is remembered, placed in a new view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.cell.empty_space import EmptySpace
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.memory.alignment import Misalignment
from hidden_support_ros.memory.motion import (
    carried,
    fills_the_same,
    gap,
    has_stayed,
    pairs,
    turned_like,
)
from hidden_support_ros.memory.rule import Judge
from hidden_support_ros.memory.views import Reading, View, fused, world_from
from hidden_support_ros.objects.estimate import Estimate, Names
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.scene import Scene

SURE = 0.9  # the probability of a pose that is not searched again


@dataclass(frozen=True, eq=False)
class Prior:
    """The last scene and the earlier views, held against one new view. It changes nothing."""

    seen: Observation  # by this view alone
    library: Library
    names: Names
    world_from_camera: Pose  # as aligned; with no pose given, the first camera is the world
    past: Scene | None = None
    views: Sequence[View] = ()
    fits: Mapping[str, Pose] = field(default_factory=dict)  # by id, in each object's own frame
    taken: frozenset[str] = frozenset()  # ids that are not to be remembered
    shifts: Mapping[str, Pose] = field(default_factory=dict)  # of a heap that moved, in the camera
    misalignment: Misalignment | None = None  # if the camera moved, and known objects tell
    is_recognised: bool = False  # known objects show in it, so the sensor is as it was
    is_same_view: bool = False  # only noise tells the frame from the last one that was searched

    @cached_property
    def last(self) -> list[Estimate]:
        """The objects of the last scene, in the new table's frame."""
        if self.past is None:
            return []
        past = replace(self.past, world_from_camera=self.world_from_camera)
        past = past.scaled(self.seen.scale, self.library)
        table_from_world = self.seen.table_from_camera @ invert(self.world_from_camera)
        return [
            replace(
                item.moved(table_from_world).estimate(self.library),
                out_of_view=item.origin == "remembered" and item.kind != "hidden",
            )
            for item in past.objects
        ]

    @cached_property
    def estimates(self) -> list[Estimate]:
        """The same, where they are expected now."""
        table = self.seen.table_from_camera
        return [
            each.at(table @ self.shifts[each.id] @ invert(table) @ each.body.pose)
            if each.id in self.shifts
            else each
            for each in self.last
        ]

    @cached_property
    def is_new_viewpoint(self) -> bool:
        return not any(view.is_from(self.world_from_camera) for view in self.views)

    @cached_property
    def views_now(self) -> list[View]:
        """Without the space that something has moved into."""
        return [view.after(self.seen, self._world_from_table) for view in self.views]

    @property
    def empty(self) -> list[EmptySpace]:
        """What earlier views add to this one."""
        return [view.empty(self._world_from_table) for view in self.views_now]

    @property
    def viewpoints(self) -> list[Pose]:
        """This one and the earlier ones, in the table's frame."""
        table_from_world = self.seen.table_from_camera @ invert(self.world_from_camera)
        earlier = [table_from_world @ view.world_from_camera for view in self.views]
        return [self.seen.table_from_camera, *earlier]

    def judge(self, present: Sequence[Estimate]) -> Judge:
        return Judge(self.seen, present, self.library)

    @property
    def followed(self) -> list[Estimate]:
        """What to look for. A doubtful pose loses its id, so that a new view searches it again."""
        return [
            each if each.probability > SURE or self.is_same_view else replace(each, id="")
            for each in map(self._as_fitted, self.estimates)
            if not each.body.model.box
        ]

    def identify(self, visible: Sequence[Estimate]) -> list[Estimate]:
        """A new object takes the id and the turn of one within reach whose place is refuted.

        One that has stayed, or has only moved with its heap, keeps its very pose.
        """
        judge, known = self.judge(visible), {old.id: old for old in self.estimates}
        named = [self._followed_up(each, known[each.id]) if each.id else each for each in visible]
        new = [index for index, each in enumerate(visible) if not each.id]
        found = [visible[index] for index in new]
        lost = [old for old in self._unseen({e.id for e in visible}) if old.origin != "imagined"]

        def may_be(each: Estimate, old: Estimate) -> bool:
            if self._is_in_place_of(each.body, old):
                return True
            is_clear = each.probability > SURE or (each.fit and each.fit.is_certain)
            can_be = is_clear and self.may_have_moved(each, old)
            return bool(can_be and judge.refutation(self._as_fitted(old)))

        for index, old in pairs(found, lost, may_be):
            named[new[index]] = self._as_known(found[index], old, judge)
        return named

    def named(self, estimates: Sequence[Estimate]) -> list[Estimate]:
        """With ids, but for the barely visible ones: the search takes an id for a settled pose."""
        return [
            self.names.give([each])[0] if each.fit and not each.fit.is_barely_visible else each
            for each in estimates
        ]

    def may_have_moved(self, new: Estimate, old: Estimate) -> bool:
        """Whether it can be an old one. If its place was never seen empty, it was there before."""
        if gap(new.body, old.body) < old.body.model.radius and old.id not in self.taken:
            return True
        points = transform(new.body.pose, new.body.model.field.surface[:64, :3])
        spaces = (view.empty(self._world_from_table) for view in self.views)
        return any(space.contains(points).mean() > 0.1 for space in spaces)

    def fused(self, estimates: Sequence[Estimate]) -> list[Estimate]:
        """Each visible object, fitted to all its views. Only a new viewpoint moves one."""
        views = [view for view in self.views if not view.is_from(self.world_from_camera)]
        bodies = {old.id: old.body for old in self.last}

        def improved(each: Estimate) -> Estimate:
            if not (each.fit and (readings := self._readings(each.id, views))):
                return each
            better = fused(each, readings, self.seen)
            is_kept = not self.is_new_viewpoint and each.body is bodies.get(each.id)
            return better.refitted(each.body) if is_kept else better

        return list(map(improved, estimates))

    def remembered(self, present: Sequence[Estimate]) -> list[Estimate]:
        """The objects of the library that were seen earlier, and that this view does not refute."""
        unseen = self._unseen({each.id for each in present} | self.taken)
        return self._unrefuted([old for old in unseen if old.origin != "imagined"], present)

    def guesses(self, present: Sequence[Estimate]) -> list[Estimate]:
        """The earlier ones that this view does not refute."""
        guesses = [o for o in self.estimates if o.origin == "imagined" and o.id not in self.taken]
        return self._unrefuted(guesses, [each for each in present if each.origin == "seen"])

    def _as_fitted(self, old: Estimate) -> Estimate:
        """Where its pixels put it, before contacts moved it: a view is to be held against that."""
        return old.at(old.body.pose @ self.fits[old.id]) if old.id in self.fits else old

    def _followed_up(self, new: Estimate, old: Estimate) -> Estimate:
        """No rival was sought for its pose, so that is no surer than it was."""
        is_as_it_was = has_stayed(new, old.body, self.seen)
        is_news = self.is_new_viewpoint or not is_as_it_was
        probability = min(new.probability, old.probability) if is_news else old.probability
        return replace(new, probability=probability).refitted((old if is_as_it_was else new).body)

    def _as_known(self, new: Estimate, old: Estimate, judge: Judge) -> Estimate:
        """With an old one's id. A glimpse that the old pose explains too does not change it."""
        is_surer = old.probability > new.probability and not judge.is_exposed(old.body)
        if is_surer and has_stayed(new, old.body, self.seen):
            return replace(new, id=old.id, probability=old.probability).refitted(old.body)
        body = turned_like(new, old.body, self.seen, judge.is_exposed)
        is_same = fills_the_same(body, old.body, self.seen.tolerance / 2)
        return replace(new, id=old.id).refitted(old.body if is_same else body)

    def _is_in_place_of(self, body: Body, old: Estimate) -> bool:
        """Whether it is where an old one was, or is a better pose for that one's readings."""
        if old.id in self.taken:
            return gap(body, old.body) < self.seen.tolerance
        if gap(body, old.body) < old.body.model.radius / 3:
            return True
        readings = self._readings(old.id, self.views)
        return any(each.lies_on(body, self.seen) for each in readings)

    def _readings(self, name: str, views: Sequence[View]) -> list[Reading]:
        """Of one object, in the table's frame."""
        table_from_world = np.linalg.inv(self._world_from_table)
        readings = (view.readings[name] for view in views if name in view.readings)
        return [each._replace(points=transform(table_from_world, each.points)) for each in readings]

    def _unseen(self, ids: set[str]) -> list[Estimate]:
        return [old for old in self.estimates if not old.body.model.box and old.id not in ids]

    def _unrefuted(self, unseen: Sequence[Estimate], present: Sequence[Estimate]) -> list[Estimate]:
        """What does not show goes with the objects that it touches, if they slide."""
        judge, before = self.judge(present), {old.id: old.body for old in self.last}
        moves = [(before[each.id], each.body) for each in present if each.id in before]
        any_moved = any(old is not new for old, new in moves)
        any_stayed = any(old is new for old, new in moves)
        kept = []
        for old in unseen:
            places: list[Body] = [old.body]
            if old.id in self.shifts:
                places.append(before[old.id])
            elif any_moved and (moved := carried(old.body, moves)):
                # What was seen there is better evidence than that a cover took it along.
                places.insert(old.origin != "imagined" and any_stayed, moved)
            if old.id in self.fits:
                places.append(self._as_fitted(old).body)
            verdicts = (judge.verdict(replace(old, body=body)) for body in places)
            if verdict := next(filter(None, verdicts), None):
                kept.append(verdict)
        return kept

    @cached_property
    def _world_from_table(self) -> Pose:
        return world_from(self.seen, self.world_from_camera)
