"""From the visible objects to a whole scene that stands: the middle of the `full` method."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hidden_support_ros.config import Config
from hidden_support_ros.findings import Finding, Names, scene_on_table
from hidden_support_ros.imagination.belief import Belief
from hidden_support_ros.imagination.calibration import Calibration
from hidden_support_ros.imagination.density import Density
from hidden_support_ros.imagination.hypothesis import Hypothesis, Member
from hidden_support_ros.imagination.imaginer import Imaginer
from hidden_support_ros.imagination.moves import Moves
from hidden_support_ros.imagination.pruning import pruned
from hidden_support_ros.imagination.refinement import Refiner
from hidden_support_ros.imagination.search import Search, mend_visible
from hidden_support_ros.imagination.verification import Verifier
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.perception.observation import Observation
from hidden_support_ros.perception.visible import Fit
from hidden_support_ros.scene import Alternative, Scene
from hidden_support_ros.timing import Stopwatch

_FALLS = 0.025  # metres: an object that moves farther in the best scene is unexplained
_REMEMBERED = -3.0  # the surprise of a hidden object that was sure in an earlier frame


class Parts(NamedTuple):
    """What the method uses. The report leaves out one at a time."""

    generator: bool = True
    refinement: bool = True
    simulation: bool = True


class Explainer:
    def __init__(
        self, imaginer: Imaginer, config: Config, library: Library, parts: Parts | None
    ) -> None:
        self._parts = parts or Parts()
        self._imaginer, self._config, self._library = imaginer, config, library
        self._calibration = Calibration.load(config.hidden.calibration)
        self._verifier = Verifier()

    def believe(
        self,
        seen: Observation,
        fits: Sequence[Fit],
        given: Sequence[Finding],
        rng: np.random.Generator,
        watch: Stopwatch,
    ) -> Belief:
        """`given` are the unknown boxes, and the earlier hidden objects that are not refuted."""
        refiner = Refiner(seen, self._parts.refinement)
        scene = mend_visible(self._first_guess(seen, fits, given), Moves(seen, refiner, rng))
        watch.lap("refinement")
        density = self.density(seen, fits, scene.bodies, rng)
        watch.lap("generator")
        deadline = watch.start + (self._config.search.deadline or np.inf)
        attempts = self._attempts(scene, Moves(seen, refiner, rng, density), density, deadline)
        belief = min(attempts, key=lambda belief: belief.best.cost)
        watch.lap("search")
        return belief

    def density(
        self,
        seen: Observation,
        fits: Sequence[Fit],
        bodies: Sequence[Body],
        rng: np.random.Generator,
    ) -> Density:
        """`bodies` begin with those of the fits, which may have been refined."""
        card = self._imaginer.card
        if not self._parts.generator:
            return Density.flat(card.grid, self._library)
        shown = [body for fit, body in zip(fits, bodies, strict=False) if not fit.is_glimpse]
        shown += [body for body in bodies if body.model.box]
        return Density(
            self._imaginer.occupancy(seen, shown, rng), self._imaginer.classes, card.grid
        )

    def describe(self, belief: Belief, seen: Observation, names: Names) -> Scene:
        """In the table's frame."""
        scene = scene_on_table(self._findings(belief), seen.table_from_camera, names)
        alternatives = tuple(_alternatives(scene, belief))
        return replace(scene, alternatives=alternatives, hidden_occupancy=belief.occupancy(seen))

    def _findings(self, belief: Belief) -> list[Finding]:
        """One for each member of the best scene."""
        found = []
        for index, member in enumerate(belief.best.members):
            if member.fit:
                finding = Finding("visible", member.body, member.fit.probability, id=member.fit.id)
            elif member.given:
                finding = member.given
            else:
                probability = self._calibration.probability(belief.evidence[index])
                finding = Finding("hidden", member.body, probability, belief.classes(member.body))
            found.append(
                finding._replace(unexplained=bool(belief.best.outcome.moves[index] > _FALLS))
            )
        return found

    def _first_guess(
        self, seen: Observation, fits: Sequence[Fit], given: Sequence[Finding]
    ) -> Hypothesis:
        members = [Member(fit.body, fit, pinned=seen.is_held(fit.body)) for fit in fits]
        for found in given:
            is_box = found.kind == "unknown"
            surprise = 0.0 if is_box else _REMEMBERED * found.probability
            members.append(
                Member(found.body, None, surprise, is_box or seen.is_held(found.body), found)
            )
        placed = [replace(member, slot=slot) for slot, member in enumerate(members)]
        return Hypothesis.of(placed, self._library, seen.noise, seen.up)

    def _attempts(
        self, scene: Hypothesis, moves: Moves, density: Density, deadline: float
    ) -> Iterator[Belief]:
        """An early guess can block the right one, so a heap that still falls is searched anew.

        One that got no guess is not, since a second try would mostly add false alarms.
        """
        effort, least = self._config.search, self._config.hidden.min_probability
        for _ in range(effort.attempts):
            search = Search(moves, self._verifier if self._parts.simulation else None)
            best = search.run(scene, effort.rounds, deadline)
            belief = Belief(best, search.verified, search.ranked, density)
            yield (belief := pruned(belief, search, self._calibration, least))
            stands = belief.best.outcome.moves.max() <= _FALLS
            if stands or not belief.evidence or time.perf_counter() > deadline:
                return


def _alternatives(scene: Scene, belief: Belief) -> Iterator[Alternative]:
    same = dict(zip(belief.best.members, scene.objects, strict=True))
    for number, (weight, other) in enumerate(belief.scenes[1:], start=1):
        objects = []
        for index, member in enumerate(other.members):
            if member in same:
                objects.append(replace(same[member], classes={}, unexplained=False))
            elif member.fit:
                objects.append(replace(scene.objects[index], world_from_object=member.body.pose))
            else:
                guess = Finding("hidden", member.body, weight)
                objects.append(guess.named(f"alternative_{number}_{index}"))
        yield Alternative(weight, tuple(objects))
