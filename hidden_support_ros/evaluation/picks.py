"""Judging `disturbs` and `pick_order`, by taking objects from the true heap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hidden_support_ros._util.arrays import Floats
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.judges import Judge
from hidden_support_ros.evaluation.matching import centre_distances, same_class
from hidden_support_ros.evaluation.tally import Comparison, Tally
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.imagination.calibration import HIDDEN_DISTANCE
from hidden_support_ros.memory import Memory
from hidden_support_ros.objects.model import Body
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.planning.picks import SAFE
from hidden_support_ros.planning.removals import MOVED
from hidden_support_ros.scene import Scene, SceneObject
from hidden_support_ros.simulation.views import take_view

Heap = dict[int, Body]  # what is left of the true objects, by their first index
Chooser = Callable[[Heap], int]


@dataclass(frozen=True, eq=False)
class Clearing:
    """The counts are empty unless the true scene can be simulated."""

    comparison: Comparison
    judge: Judge

    def tally(self) -> Tally:
        """With one look at the start."""
        if not self._heap:
            return {}
        scene = self.comparison.scene
        answers = {self._true_index(scene, item, self._heap): item for item in scene.visible[::-1]}
        agreed = sum(
            (index in answers and (answers[index].disturbs or 0) >= SAFE)
            == self._pick(self._heap, index)[1]
            for index in self._seen
        )
        picks = (self._true_index(scene, scene[name], self._heap) for name in scene.pick_order)
        order = [index for index in picks if index in self._seen]
        return {
            "disturbs_judged": len(self._seen),
            "disturbs_right": agreed,
            "disturbing_picks": self._disturbing(self._following(order)),
            "disturbing_highest_first": self._highest_first,
        }

    def closed_loop(self, pipeline: Pipeline, inputs: Inputs) -> Tally:
        """Looking again before each pick, which may then be of an object once hidden."""
        memory = Memory()

        def choose(heap: Heap) -> int:
            scene = pipeline.imagine(self._photograph(heap, inputs), memory)
            picks = (self._true_index(scene, scene[name], heap) for name in scene.pick_order)
            return next((index for index in picks if index in heap), self._following([])(heap))

        if not self._heap:
            return {}
        return {
            "disturbing_closed_loop": self._disturbing(choose),
            "closed_loop_highest_first": self._highest_first,
        }

    @cached_property
    def _highest_first(self) -> int:
        return self._disturbing(self._following([]))

    @cached_property
    def _heap(self) -> Heap:
        truth, library = self.comparison.truth, self.comparison.library
        if truth.table_from_camera is None or any(
            o.class_name not in library for o in truth.objects
        ):
            return {}
        return dict(
            enumerate(body.moved(truth.table_from_camera) for body in truth.bodies(library))
        )

    @property
    def _table(self) -> Floats:
        return np.asarray(self.comparison.truth.table_from_camera)

    @cached_property
    def _fixtures(self) -> list[Body]:
        return [body.moved(self._table) for body in self.comparison.truth.fixture_bodies()]

    @cached_property
    def _seen(self) -> list[int]:
        """Highest first."""
        seen = [index for index, item in enumerate(self.comparison.truth.objects) if item.seen]
        return sorted(seen, key=lambda index: -self._heap[index].centre[2])

    def _following(self, order: Sequence[int]) -> Chooser:
        return lambda heap: next(index for index in [*order, *self._seen] if index in heap)

    def _disturbing(self, choose: Chooser) -> int:
        """The picks that move something, until every seen object is gone."""
        heap, count = self._heap, 0
        while heap.keys() & self._seen:
            heap, disturbed = self._pick(heap, choose(heap))
            count += disturbed
        return count

    def _pick(self, heap: Heap, index: int) -> tuple[Heap, bool]:
        rest = {key: body for key, body in heap.items() if key != index}
        judge = self.judge.among(self._fixtures)
        after = dict(zip(rest, judge.let_go(list(rest.values())), strict=True))
        return after, any(np.linalg.norm(after[k].centre - rest[k].centre) > MOVED for k in rest)

    def _true_index(self, scene: Scene, item: SceneObject, heap: Heap) -> int:
        """The true object that a reported one stands for, or -1."""
        table_from_world = self._table @ invert(scene.world_from_camera)
        body = item.body(self.comparison.library).moved(table_from_world)
        gaps = centre_distances([body.centre], [true.centre for true in heap.values()])
        gaps[~same_class([body], list(heap.values()))] = np.inf
        return list(heap)[gaps.argmin()] if gaps.min() < HIDDEN_DISTANCE else -1

    def _photograph(self, heap: Heap, inputs: Inputs) -> Frame:
        """With the same kinds of evidence as the first frame had, and in the same cell."""
        truth, library = self.comparison.truth, self.comparison.library
        first = inputs.of(self.comparison.frame, truth, library)
        view = take_view(list(heap.values()), library, first.camera, self._table, self._fixtures)
        new = view.in_color().with_instances().frame
        return replace(
            first,
            depth=new.depth,
            labels=new.labels * first.has_labels,
            label_names=new.label_names if first.has_labels else {},
            instances=None if first.instances is None else new.instances,
            instance_names={},
            color=None if first.color is None else new.color,
            robot=None,
        )
