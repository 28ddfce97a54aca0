"""Local search for the scene that stands. Each round makes the move that promises most.

A move's options are ranked by a rollout, and only the best few are simulated.
"""

import time
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from operator import attrgetter

import numpy as np

from hidden_support_ros.imagination.hypothesis import Hypothesis
from hidden_support_ros.imagination.moves import Moves
from hidden_support_ros.imagination.verification import Verifier
from hidden_support_ros.physics.contacts import involving, pairs
from hidden_support_ros.physics.statics import CALM

_TROUBLE = 1.0  # the cost of one object from which a search is worth while
_FALLING = 2.5  # the unrest of one object that no second simulation need confirm
_STANDING = 3  # options that stand in their rollouts, after which no more are made
_SIMULATED = 2  # of a move's options
_CLOSE = 1.0  # an option that costs this much more than the best is still an alternative
_WANING = 3.0  # what a move's promise is divided by with each try
_MIN_PROMISE = 0.6
_MAX_GUESSES = 6
_ADD, _STEADY = -1, -2  # moves that concern no one member, among the slots of those that do

_cost = attrgetter("cost")


def mend_visible(scene: Hypothesis, moves: Moves) -> Hypothesis:
    """Refine all poses together, once no doubtful object is so misplaced as to push the others."""
    visible = np.flatnonzero(~scene.hidden & ~scene.boxes).tolist()
    doubtful = [index for index in visible if scene.doubtful[index]]
    scene = moves.nudge(scene, doubtful)
    for index in reversed(doubtful):  # the least seen first
        if scene.overlaps[index] + scene.members[index].surprise / 3 > _TROUBLE:
            scene = min([scene, *moves.rivals(scene, index, roll=False)], key=_cost)
    return moves.nudge(scene, visible)


class Search:
    def __init__(self, moves: Moves, verifier: Verifier | None) -> None:
        self._moves, self._verifier = moves, verifier
        self.ranked: list[Hypothesis] = []  # every option, after its rollout
        self.verified: list[Hypothesis] = []  # those simulated that came close to the best

    def run(self, scene: Hypothesis, rounds: int, deadline: float) -> Hypothesis:
        """The best scene. No round begins after `deadline`, a time of `time.perf_counter`."""
        glimpses = [i for i, m in enumerate(scene.members) if m.fit and m.fit.is_glimpse]
        if scene.statics.moves.max() < CALM and scene.overlaps.sum() < _TROUBLE and not glimpses:
            return scene
        scene = self._simulate(self._moves.priced(scene, glimpses), np.inf)
        if scene.unrest.max() > _TROUBLE / 3:
            scene = self._confirm(scene)
        self.verified.append(scene)
        tries: Counter[int] = Counter()
        for _ in range(rounds):
            promises = {slot: p / _WANING ** tries[slot] for slot, p in _promises(scene).items()}
            slot = max(promises, key=promises.__getitem__)
            if promises[slot] < _MIN_PROMISE or time.perf_counter() > deadline:
                break
            tries[slot] += 1
            best = self._best(scene, self._options(scene, slot))
            if len(best.members) > len(scene.members):
                del tries[_ADD]
            if best is not scene:
                scene = self._best(best, self._moves.settled(best))
        return scene

    def without(self, scene: Hypothesis, index: int) -> Hypothesis:
        """The scene less one member, simulated as thoroughly as the best one was."""
        return self._confirm(self._simulate(scene.without(index), np.inf))

    def _options(self, scene: Hypothesis, slot: int) -> Iterable[Hypothesis]:
        slots = [member.slot for member in scene.members]
        if slot == _ADD:
            return self._moves.additions(scene, max(slots) + 1)
        if slot == _STEADY:
            return self._moves.steadied(scene)
        index = slots.index(slot)
        if scene.members[index].fit:
            return self._moves.rivals(scene, index)
        rest = self._simulate(scene.without(index), np.inf)
        return chain([rest.rolled_out()], self._moves.additions(rest, slot))

    def _best(self, scene: Hypothesis, options: Iterable[Hypothesis]) -> Hypothesis:
        bound, simulated = scene.cost + _CLOSE, list[Hypothesis]()
        for option in self._rank(options)[:_SIMULATED]:
            if option.cost < scene.cost and option.cost - option.unrest.sum() < bound:
                simulated.append(option := self._simulate(option, bound))
                bound = min(bound, option.cost + _CLOSE)
                if option.cost < scene.cost and option.unrest.max() < _TROUBLE / 2:
                    break
        for option in sorted(simulated, key=_cost):
            if option.cost < scene.cost:
                option = self._confirm(option) if option.unrest.max() < _FALLING else option
                scene = min(scene, option, key=_cost)
            if option.cost < bound:
                self.verified.append(option)
        return scene

    def _rank(self, options: Iterable[Hypothesis]) -> list[Hypothesis]:
        """By their rollouts. Options are dear to make, so no more are once enough stand."""
        ranked = []
        for option in options:
            ranked.append(option)
            if sum(other.unrest.max() < _TROUBLE / 2 for other in ranked) == _STANDING:
                break
        self.ranked += ranked
        return sorted(ranked, key=_cost)

    def _simulate(self, scene: Hypothesis, bound: float) -> Hypothesis:
        return self._verifier.simulate(scene, bound) if self._verifier else scene.rolled_out()

    def _confirm(self, scene: Hypothesis) -> Hypothesis:
        return self._verifier.confirm(scene) if self._verifier else scene


def _promises(scene: Hypothesis) -> dict[int, float]:
    """For each slot in doubt, about what could be gained by filling it otherwise."""
    worst = float(scene.unrest.max())
    guesses = sum(member.is_guess for member in scene.members)
    # A small move is more often an error of pose than a missing support.
    promises = {
        _ADD: worst**2 / 3 * (guesses < _MAX_GUESSES),
        _STEADY: 1.7 * (worst > _TROUBLE),
    }
    trouble = np.append(scene.unrest + scene.overlaps + scene.fragility, 0)
    for index in np.flatnonzero(scene.doubtful).tolist():
        member = scene.members[index]
        own = involving(scene.contacts, np.arange(len(scene.members)) == index)
        nearby = float(trouble[np.append(pairs(scene.contacts[own]), index)].max())
        if member.fit and member.fit.is_glimpse and not member.fit.id:
            promises[member.slot] = max(nearby, member.surprise / 2)
        elif member.fit:
            unseen = (0.01 * member.body.model.area / member.fit.target.area) ** 0.7
            promises[member.slot] = (
                nearby * (nearby > _TROUBLE) * min(unseen + member.surprise / 5, 1)
            )
        else:
            promises[member.slot] = nearby * (nearby > _TROUBLE or not member.given)
    return promises
