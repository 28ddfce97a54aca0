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
from hidden_support_ros.memory.motion import carried, gap, has_stayed, pairs, turned_like
from hidden_support_ros.memory.rule import Judge
from hidden_support_ros.memory.views import View, fused, world_from
from hidden_support_ros.objects.estimate import Estimate, Names
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.scene import Scene


@dataclass(frozen=True, eq=False)
class Prior:
    """The last scene and the earlier views, held against one new view. It changes nothing."""

    seen: Observation  # by this view alone
    library: Library
    names: Names
    world_from_camera: Pose  # as aligned; with no pose given, the first camera is the world
    past: Scene | None = None
    views: Sequence[View] = ()
    taken: frozenset[str] = frozenset()  # ids that are not to be remembered
    shifts: Mapping[str, Pose] = field(default_factory=dict)  # of a heap that moved, in the camera
    misalignment: Misalignment | None = None  # if the camera moved, and known objects tell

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

    def identify(self, visible: Sequence[Estimate]) -> list[Estimate]:
        """A new object takes the id and the turn of one within reach whose place is refuted.

        One that has stayed, or has only moved with its heap, keeps its very pose.
        """
        judge, followed = self.judge(visible), {each.id for each in visible}
        named, new = list(visible), [index for index, each in enumerate(visible) if not each.id]
        found = [visible[index] for index in new]
        lost = [old for old in self._unseen(followed) if found and old.origin != "imagined"]

        def may_be(each: Estimate, old: Estimate) -> bool:
            is_there = gap(each.body, old.body) < old.body.model.radius / 3
            return bool(is_there or (self.may_have_moved(each, old) and judge.refutation(old)))

        for index, old in pairs(found, lost, may_be):
            body = turned_like(found[index], old.body, self.seen, judge.is_exposed)
            named[new[index]] = replace(found[index], id=old.id).refitted(body)
        bodies = {old.id: old.body for old in self.estimates}
        return [
            each.refitted(bodies[each.id])
            if each.id and has_stayed(each, bodies[each.id], self.seen)
            else each
            for each in named
        ]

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
        table_from_world = np.linalg.inv(self._world_from_table)
        views = [view for view in self.views if not view.is_from(self.world_from_camera)]
        bodies = {old.id: old.body for old in self.last}

        def improved(each: Estimate) -> Estimate:
            readings = [view.readings[each.id] for view in views if each.id in view.readings]
            if not (each.fit and readings):
                return each
            moved = [r._replace(points=transform(table_from_world, r.points)) for r in readings]
            better = fused(each, moved, self.seen)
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
            verdicts = (judge.verdict(replace(old, body=body)) for body in places)
            if verdict := next(filter(None, verdicts), None):
                kept.append(verdict)
        return kept

    @cached_property
    def _world_from_table(self) -> Pose:
        return world_from(self.seen, self.world_from_camera)
