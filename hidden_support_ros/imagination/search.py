"""Local search for the scene that stands. Each round makes the move of highest priority.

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

_TROUBLE = 1.0  # the cost of one object from which a search is worth while
_FALLING = 2.5  # the motion cost of one object that no second simulation need confirm
_STANDING = 3  # options that stand in their rollouts, after which no more are made
_SIMULATED = 2  # of a move's options
_CLOSE = 1.0  # an option that costs this much more than the best is still an alternative
_WANING = 3.0  # what a move's priority is divided by with each try
_MIN_PRIORITY = 0.6
_MAX_GUESSES = 6
_ADD, _STEADY, _STRETCH = -1, -2, -3  # moves of no one member, among the slots of the others

_cost = attrgetter("cost")


def mend_visible(hypothesis: Hypothesis, moves: Moves) -> Hypothesis:
    """Refine all poses together, once no doubtful object is so misplaced as to push the others."""
    visible = [index for index, member in enumerate(hypothesis.members) if member.fit]
    doubtful = [index for index in visible if hypothesis.doubtful[index]]
    hypothesis = moves.nudge(hypothesis, doubtful)
    for index in reversed(doubtful):  # the least seen first
        if hypothesis.overlaps[index] + hypothesis.members[index].data_cost / 3 > _TROUBLE:
            hypothesis = min([hypothesis, *moves.reposed(hypothesis, index, roll=False)], key=_cost)
    return moves.nudge(hypothesis, visible)


class Search:
    """Greedy local search over hypotheses: add, swap, remove, re-pose, stretch, steady, settle."""

    def __init__(self, moves: Moves, verifier: Verifier | None) -> None:
        self._moves, self._verifier = moves, verifier
        self.ranked: list[Hypothesis] = []  # every option, after its rollout
        self.verified: list[Hypothesis] = []  # those simulated that came close to the best

    def run(
        self, hypothesis: Hypothesis, rounds: int, deadline: float, is_resumed: bool = False
    ) -> Hypothesis:
        """The best scene. No round begins after `deadline`, a time of `time.perf_counter`.

        A search that was cut short in the last frame gets one all the same, so that it goes on.
        """
        barely_visible = [
            i for i, m in enumerate(hypothesis.members) if m.fit and m.fit.is_barely_visible
        ]
        if hypothesis.is_calm:
            return hypothesis
        hypothesis = self._simulate(self._moves.priced(hypothesis, barely_visible), np.inf)
        if hypothesis.motion_costs.max() > _TROUBLE / 3:
            hypothesis = self._confirm(hypothesis)
        self.verified.append(hypothesis)
        tries: Counter[int] = Counter()
        for number in range(rounds):
            priorities = {
                slot: p / _WANING ** tries[slot] for slot, p in _priorities(hypothesis).items()
            }
            slot = max(priorities, key=priorities.__getitem__)
            is_late = time.perf_counter() > deadline and (number > 0 or not is_resumed)
            if priorities[slot] < _MIN_PRIORITY or is_late:
                break
            tries[slot] += 1
            best = self._best(hypothesis, self._options(hypothesis, slot))
            if len(best.members) > len(hypothesis.members):
                del tries[_ADD]
            if slot == _STRETCH and best.cost < hypothesis.cost - _TROUBLE:
                del tries[slot]
            if best is not hypothesis:
                hypothesis = self._best(best, self._moves.settled(best))
        return hypothesis

    def add(self, hypothesis: Hypothesis, rounds: int, deadline: float) -> Hypothesis:
        """A simulated scene with more guesses, for as long as each makes it cheaper."""
        for _ in range(rounds):
            if _priorities(hypothesis)[_ADD] < _MIN_PRIORITY or time.perf_counter() > deadline:
                break
            if (best := self._best(hypothesis, self._options(hypothesis, _ADD))) is hypothesis:
                break
            hypothesis = best
        return hypothesis

    def without(self, hypothesis: Hypothesis, index: int) -> Hypothesis:
        """The scene less one member, simulated as thoroughly as the best one was."""
        return self._confirm(self._simulate(hypothesis.without(index), np.inf))

    def _options(self, hypothesis: Hypothesis, slot: int) -> Iterable[Hypothesis]:
        slots = [member.slot for member in hypothesis.members]
        if slot == _ADD:
            return self._moves.additions(hypothesis, max(slots) + 1)
        if slot == _STRETCH:
            return self._moves.stretched(hypothesis)
        if slot == _STEADY:
            return self._moves.steadied(hypothesis)
        index = slots.index(slot)
        if hypothesis.members[index].fit:
            return self._moves.reposed(hypothesis, index)
        rest = self._simulate(hypothesis.without(index), np.inf)
        return chain(
            [rest.rolled_out()], self._moves.stretched(rest), self._moves.additions(rest, slot)
        )

    def _best(self, hypothesis: Hypothesis, options: Iterable[Hypothesis]) -> Hypothesis:
        bound, simulated = hypothesis.cost + _CLOSE, list[Hypothesis]()
        for option in self._rank(options)[:_SIMULATED]:
            if option.cost < hypothesis.cost and option.cost - option.motion_costs.sum() < bound:
                simulated.append(option := self._simulate(option, bound))
                bound = min(bound, option.cost + _CLOSE)
                if option.cost < hypothesis.cost and option.motion_costs.max() < _TROUBLE / 2:
                    break
        for option in sorted(simulated, key=_cost):
            if option.cost < hypothesis.cost:
                option = self._confirm(option) if option.motion_costs.max() < _FALLING else option
                hypothesis = min(hypothesis, option, key=_cost)
            if option.cost < bound:
                self.verified.append(option)
        return hypothesis

    def _rank(self, options: Iterable[Hypothesis]) -> list[Hypothesis]:
        """By their rollouts. Options are dear to make, so no more are once enough stand."""
        ranked = []
        for option in options:
            ranked.append(option)
            if sum(other.motion_costs.max() < _TROUBLE / 2 for other in ranked) == _STANDING:
                break
        self.ranked += ranked
        return sorted(ranked, key=_cost)

    def _simulate(self, hypothesis: Hypothesis, bound: float) -> Hypothesis:
        return (
            self._verifier.simulate(hypothesis, bound)
            if self._verifier
            else hypothesis.rolled_out()
        )

    def _confirm(self, hypothesis: Hypothesis) -> Hypothesis:
        return self._verifier.confirm(hypothesis) if self._verifier else hypothesis


def _priorities(hypothesis: Hypothesis) -> dict[int, float]:
    """For each slot in doubt, about what could be gained by filling it otherwise."""
    worst = float(hypothesis.motion_costs.max())
    guesses = sum(member.is_new_guess for member in hypothesis.members)
    # A small move is more often an error of pose than a missing support.
    priorities = {
        _ADD: worst**2 / 3 * (guesses < _MAX_GUESSES),
        _STRETCH: worst**2 / 2 * hypothesis.stretchable.any(),
        _STEADY: 1.7 * (worst > _TROUBLE),
    }
    trouble = np.append(hypothesis.motion_costs + hypothesis.overlaps + hypothesis.fragility, 0)
    for index in np.flatnonzero(hypothesis.doubtful).tolist():
        member = hypothesis.members[index]
        own = involving(hypothesis.contacts, np.arange(len(hypothesis.members)) == index)
        nearby = float(trouble[np.append(pairs(hypothesis.contacts[own]), index)].max())
        if member.fit and member.fit.is_barely_visible and not member.id:
            priorities[member.slot] = max(nearby, member.data_cost / 2)
        elif member.fit:
            unseen = (0.01 * member.body.model.area / member.fit.target.area) ** 0.7
            priorities[member.slot] = (
                nearby * (nearby > _TROUBLE) * min(unseen + member.data_cost / 5, 1)
            )
        else:
            priorities[member.slot] = nearby * (nearby > _TROUBLE or member.is_new_guess)
    return priorities
