"""From the visible objects to a whole scene that stands: the middle of the `full` method."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.timing import Stopwatch
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.config import Config
from hidden_support_ros.imagination.belief import ALTERNATIVES, Belief
from hidden_support_ros.imagination.calibration import CERTAIN, Calibration
from hidden_support_ros.imagination.density import Density
from hidden_support_ros.imagination.heaps import grid_over, is_placed, split_into_heaps
from hidden_support_ros.imagination.hypothesis import Hypothesis
from hidden_support_ros.imagination.imaginer import Imaginer
from hidden_support_ros.imagination.moves import Moves
from hidden_support_ros.imagination.pruning import pruned
from hidden_support_ros.imagination.refinement import Refiner
from hidden_support_ros.imagination.search import Search, mend_visible
from hidden_support_ros.imagination.verification import Verifier
from hidden_support_ros.objects.estimate import Estimate, Names
from hidden_support_ros.objects.library import Library
from hidden_support_ros.scene import Alternative, Scene, SceneObject

_FALLS = 0.025  # metres: an object that moves farther in the best scene is unexplained
# Data costs: of a hidden object that was sure in an earlier frame, and of a new hidden box.
_KEPT = {"remembered": -8.0, "imagined": -3.0}
_BOX, _BOX_AMONG_CLASSES = 1.0, 2.5


class Parts(NamedTuple):
    """What the method uses. The report and `calibrate` leave out one at a time."""

    generator: bool = True
    refinement: bool = True
    simulation: bool = True
    calibration: bool = True  # without it, no guess is dropped for being unlikely


class Explainer:
    """Refines the visible poses, asks the generator, and searches for what makes the heap stand."""

    def __init__(
        self, imaginer: Imaginer, config: Config, library: Library, parts: Parts | None
    ) -> None:
        self._parts = parts or Parts()
        self._imaginer, self._config, self._library = imaginer, config, library
        self._verifier = Verifier() if self._parts.simulation else None
        self._calibration = (
            Calibration.load(config.hidden.calibration) if self._parts.calibration else CERTAIN
        )

    def believe(
        self,
        seen: Observation,
        estimates: Sequence[Estimate],
        rng: np.random.Generator,
        watch: Stopwatch,
        is_resumed: bool = False,
    ) -> list[Belief]:
        """One for each heap. `estimates` begin with the visible ones."""
        return [
            self._believe(seen, heap, rng, watch, number == 0, is_resumed)
            for number, heap in enumerate(split_into_heaps(estimates))
        ]

    def density(
        self, seen: Observation, estimates: Sequence[Estimate], rng: np.random.Generator
    ) -> Density:
        grid = grid_over(estimates, self._imaginer.card.grid)
        if not self._parts.generator:
            return Density.flat(grid, self._imaginer.classes)
        shown = [
            each.body
            for each in estimates
            if each.kind == "unknown" or (each.fit and not each.fit.is_barely_visible)
        ]
        return Density(
            self._imaginer.occupancy(seen, shown, rng, grid), self._imaginer.classes, grid
        )

    def describe(self, beliefs: Sequence[Belief], seen: Observation, names: Names) -> Scene:
        """All heaps as one scene in the table's frame. An alternative differs in one of them."""
        heaps = [tuple(map(SceneObject.of, names.give(self._judged(each)))) for each in beliefs]
        weights = [each.hypotheses[0][0] for each in beliefs]
        alternatives = [
            Alternative(
                weight * math.prod(weights) / weights[number],
                _joined([*heaps[:number], objects, *heaps[number + 1 :]]),
            )
            for number, belief in enumerate(beliefs)
            for weight, objects in _alternatives(heaps[number], belief, number)
        ]
        grids = [belief.occupancy(seen) for belief in beliefs]
        return Scene(
            seen.table_from_camera,
            _joined(heaps),
            np.eye(4),
            alternatives=tuple(sorted(alternatives, key=lambda each: -each.weight)[:ALTERNATIVES]),
            hidden_occupancy=grids[0]._replace(
                centres=np.concatenate([grid.centres for grid in grids]),
                probabilities=np.concatenate([grid.probabilities for grid in grids]),
            ),
        )

    def _believe(
        self,
        seen: Observation,
        heap: Sequence[Estimate],
        rng: np.random.Generator,
        watch: Stopwatch,
        is_main: bool,
        is_resumed: bool,
    ) -> Belief:
        """Only an object in view can call for a hidden support."""
        start, refiner = self._start(seen, heap), Refiner(seen, self._parts.refinement)
        if is_seen := any(map(is_placed, heap)):
            start = mend_visible(start, Moves(seen, refiner, rng))
            watch.lap("refinement")
        if not is_seen or (start.is_calm and not is_main):
            return Belief(start, [], [], Density.empty(self._imaginer.card.grid, self._library))
        density = self.density(seen, start.members, rng)
        watch.lap("generator")
        deadline = watch.start + (self._config.search.deadline or np.inf)
        moves = Moves(seen, refiner, rng, density, None if self._expects_classes(heap) else _BOX)
        attempts = self._attempts(start, moves, deadline, is_resumed)
        belief = min(attempts, key=lambda belief: belief.best.cost)
        falls = belief.best.outcome.moves.max() > (_FALLS if belief.evidence else _FALLS / 2)
        if falls and moves.box_cost is None:
            belief = self._with_boxes(belief, replace(moves, box_cost=_BOX_AMONG_CLASSES), deadline)
        watch.lap("search")
        return belief

    def _with_boxes(self, belief: Belief, moves: Moves, deadline: float) -> Belief:
        """A last resort, for a heap that no class holds up."""
        search = Search(moves, self._verifier)
        best = search.add(belief.best, self._config.search.rounds, deadline)
        if best is belief.best:
            return belief
        found = Belief(best, search.verified, [*belief.ranked, *search.ranked], belief.density)
        return pruned(found, search, self._calibration, self._config.hidden.min_probability)

    def _expects_classes(self, heap: Sequence[Estimate]) -> bool:
        """What is hidden is taken to be like what shows: of the library, or mostly not."""
        known = [bool(each.fit) for each in heap if is_placed(each)]
        return self._config.hidden.shape == "any" and 2 * sum(known) >= len(known)

    def _judged(self, belief: Belief) -> Iterator[Estimate]:
        """The best hypothesis, with probabilities for its guesses and a mark on what falls."""
        for index, member in enumerate(belief.best.members):
            if member.is_new_guess:
                probability = self._calibration.probability(belief.evidence[index])
                member = replace(
                    member, probability=probability, classes=belief.classes(member.body)
                )
            yield replace(member, unexplained=bool(belief.best.outcome.moves[index] > _FALLS))

    def _start(self, seen: Observation, estimates: Sequence[Estimate]) -> Hypothesis:
        members = [
            replace(
                each,
                held=seen.is_held(each.body),
                data_cost=_KEPT[each.origin] * each.probability if each.kind == "hidden" else 0.0,
                slot=slot,
            )
            for slot, each in enumerate(estimates)
        ]
        return Hypothesis.of(members, self._library, seen.noise, seen.up)

    def _attempts(
        self, start: Hypothesis, moves: Moves, deadline: float, is_resumed: bool
    ) -> Iterator[Belief]:
        """An early guess can block the right one, so a heap that still falls is searched anew.

        One that got no guess is not, since a second try would mostly add false alarms.
        """
        assert moves.density is not None
        effort, least = self._config.search, self._config.hidden.min_probability
        for _ in range(effort.attempts):
            search = Search(moves, self._verifier)
            best = search.run(start, effort.rounds, deadline, is_resumed)
            belief = Belief(best, search.verified, search.ranked, moves.density)
            yield (belief := pruned(belief, search, self._calibration, least))
            stands = belief.best.outcome.moves.max() <= _FALLS
            if stands or not belief.evidence or time.perf_counter() > deadline:
                return


def _joined(heaps: Sequence[Sequence[SceneObject]]) -> tuple[SceneObject, ...]:
    """What is fixed is in every heap, under one id."""
    return tuple({item.id: item for heap in heaps for item in heap}.values())


def _alternatives(best: Sequence[SceneObject], belief: Belief, heap: int) -> Iterator[Alternative]:
    same = dict(zip(belief.best.members, best, strict=True))
    for number, (weight, other) in enumerate(belief.hypotheses[1:], start=1 + heap * ALTERNATIVES):
        objects = []
        for index, member in enumerate(other.members):
            if member in same:
                objects.append(replace(same[member], classes={}, unexplained=False))
            elif member.origin == "seen":
                objects.append(replace(best[index], world_from_object=member.body.pose))
            else:
                name = f"alternative_{number}_{index}"
                objects.append(SceneObject.of(replace(member, id=name, probability=weight)))
        yield Alternative(weight, tuple(objects))
