"""Judging `lift`, `disturbs` and `pick_order`, by lifting objects out of the true heap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.judges import Judge, displacements
from hidden_support_ros.evaluation.matching import centre_distances, same_class
from hidden_support_ros.evaluation.tally import Comparison, Tally
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import LEVEL, invert
from hidden_support_ros.imagination.calibration import HIDDEN_DISTANCE
from hidden_support_ros.memory import Memory
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.lift import MOVED, Lift
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.planning.picks import SAFE
from hidden_support_ros.scene import Scene
from hidden_support_ros.simulation.views import take_view

_FIRST = 3  # the picks that a robot might make before it looks again
_SETTLINGS = 4  # runs of the judge, at most, in which a heap may come to rest
_AT_REST = 0.002  # metres in a run

Heap = dict[int, Body]  # what is left of the true objects, by their first index
Chooser = Callable[[Heap], Lift]  # whose `body` is such an index


def counterparts(scene: Scene, heap: Heap, library: Library) -> dict[str, int]:
    """By id, the true object of each pick, paired by centres. A loose box may be anything."""
    items = [item for item in scene.objects if item.kind != "hidden" and not item.fixed]
    bodies, true = [item.body(library) for item in items], list(heap.values())
    gaps = centre_distances([body.centre for body in bodies], [body.centre for body in true])
    is_box = np.array([bool(item.size) for item in items], bool)[:, None]
    gaps = np.where(same_class(bodies, true) | is_box, gaps, np.inf).clip(max=HIDDEN_DISTANCE)
    return {
        items[row].id: list(heap)[column]
        for row, column in zip(*linear_sum_assignment(gaps), strict=True)
        if gaps[row, column] < HIDDEN_DISTANCE
    }


@dataclass(frozen=True, eq=False)
class Clearing:
    """The counts are empty unless the true scene can be simulated."""

    comparison: Comparison
    judge: Judge
    _outcomes: dict[str, bool] = field(default_factory=dict)  # by id, of a lift from the whole heap

    def first_picks(self) -> Tally:
        """The head of `pick_order`, each lifted from the whole heap."""
        if not self.heap:
            return {}
        first = self.comparison.scene.pick_order[:_FIRST]
        safe = [name for name in first if self._is_called_safe(name)]
        return {
            "scenes_picked": 1,
            "first_pick_disturbs": not first or self._disturbs(first[0]),
            "first_pick_called_safe": bool(first) and first[0] in safe,
            "first_called_safe": len(safe),
            "first_false_safe": sum(map(self._disturbs, safe)),
        }

    def tally(self) -> Tally:
        """With one look at the start. A seen object that the answer lacks counts as misjudged."""
        if not self.heap:
            return {}
        safe = [name for name in self.lifts if self._is_called_safe(name)]
        seen = [name for name, lift in self.lifts.items() if lift.body in self._seen]
        order = [self.lifts[name] for name in self.comparison.scene.pick_order if name in seen]
        return self.first_picks() | {
            "called_safe": len(safe),
            "false_safe": sum(map(self._disturbs, safe)),
            "disturbs_judged": len(self._seen),
            "disturbs_right": sum(self._disturbs(name) != (name in safe) for name in seen),
            "disturbing_picks": self._disturbing(self._following(order)),
            "disturbing_highest_first": self._highest_first,
        }

    def closed_loop(self, pipeline: Pipeline, inputs: Inputs) -> Tally:
        """Looking again before each pick, which may then be of an object once hidden."""
        memory = Memory()

        def choose(heap: Heap) -> Lift:
            scene = pipeline.imagine(self._photograph(heap, inputs), memory)
            lifts = self._true_lifts(scene, heap)
            return self._following([lifts[name] for name in scene.pick_order if name in lifts])(
                heap
            )

        if not self.heap:
            return {}
        return {
            "disturbing_closed_loop": self._disturbing(choose),
            "closed_loop_highest_first": self._highest_first,
        }

    @cached_property
    def heap(self) -> Heap:
        """Settled in the judge first, so that no lift is blamed for what would move anyway."""
        return self._settled(self._as_seen)

    @cached_property
    def lifts(self) -> dict[str, Lift]:
        """By id, for the objects of the answer that stand for a true one."""
        return self._true_lifts(self.comparison.scene, self._as_seen)

    def pick(self, heap: Heap, lift: Lift) -> tuple[Heap, list[int]]:
        """What is left after a lift, and which of it has moved."""
        rest = [key for key in heap if key != lift.body]
        ends = self._judge.lift(list(heap.values()), list(heap).index(lift.body), lift.direction)
        after = dict(zip(rest, ends, strict=True))
        return after, [k for k in rest if np.linalg.norm(after[k].centre - heap[k].centre) > MOVED]

    def _settled(self, heap: Heap) -> Heap:
        for _ in range(_SETTLINGS if heap else 0):
            before = list(heap.values())
            heap = dict(zip(heap, self._judge.let_go(before), strict=True))
            if np.abs(displacements(before, list(heap.values()))).max() < _AT_REST:
                break
        return heap

    def _is_called_safe(self, name: str) -> bool:
        risk = self.comparison.scene[name].disturbs
        return risk is not None and risk < SAFE

    def _disturbs(self, name: str) -> bool:
        """True also if there is no such object."""
        if name in self.lifts and name not in self._outcomes:
            self._outcomes[name] = bool(self.pick(self.heap, self.lifts[name])[1])
        return self._outcomes.get(name, True)

    @cached_property
    def _highest_first(self) -> int:
        return self._disturbing(self._following([]))

    @cached_property
    def _as_seen(self) -> Heap:
        truth, others = self.comparison.truth, self.comparison.others or ()
        bodies = truth.bodies(Library([*others, *self.comparison.library]))
        if truth.table_from_camera is None or len(bodies) < len(truth.objects):
            return {}
        return dict(enumerate(body.moved(self._table) for body in bodies))

    @property
    def _table(self) -> Pose:
        return np.asarray(self.comparison.truth.table_from_camera)

    @cached_property
    def _judge(self) -> Judge:
        return self.judge.among(
            [b.moved(self._table) for b in self.comparison.truth.fixture_bodies()]
        )

    @cached_property
    def _seen(self) -> list[int]:
        """Highest first."""
        seen = [index for index, item in enumerate(self.comparison.truth.objects) if item.seen]
        return sorted(seen, key=lambda index: -self._as_seen[index].centre[2])

    def _following(self, order: Sequence[Lift]) -> Chooser:
        """And then the highest first, straight up."""
        lifts = [*order, *(Lift(index, LEVEL) for index in self._seen)]
        return lambda heap: next(lift for lift in lifts if lift.body in heap)

    def _disturbing(self, choose: Chooser) -> int:
        """The lifts that move something, until every seen object is gone."""
        heap, count = self.heap, 0
        while heap.keys() & self._seen:
            heap, moved = self.pick(heap, choose(heap))
            if moved:  # let all come to rest, and drop what the lifted object carried
                heap = self._settled(heap)
            count += bool(moved)
        return count

    def _true_lifts(self, scene: Scene, heap: Heap) -> dict[str, Lift]:
        local = scene.moved(self._table @ invert(scene.world_from_camera))
        return {
            name: Lift(key, LEVEL if (way := local[name].lift) is None else way)
            for name, key in counterparts(local, heap, self.comparison.library).items()
        }

    def _photograph(self, heap: Heap, inputs: Inputs) -> Frame:
        """With the same kinds of evidence as the first frame had, and in the same cell."""
        truth, library = self.comparison.truth, self.comparison.library
        first = inputs.of(self.comparison.frame, truth, library)
        bodies = list(heap.values())
        shapes = Library([*library, *(self.comparison.others or ())]).serving(bodies)
        view = take_view(bodies, shapes, first.camera, self._table, self._judge.fixtures)
        new = view.in_color().with_instances().frame
        names = {label: name for label, name in new.label_names.items() if name in library}
        return first.with_images_of(replace(new, label_names=names))
