"""The order of picks, and the direction of each.

The swept hazards say which lift to try next. A simulation in what is left of the heap then
confirms it, or corrects its hazard so that another is tried.
"""

from collections.abc import Mapping

import numpy as np

from hidden_support_ros._util.arrays import Flags, Indices
from hidden_support_ros.planning.lifts import MARGIN, Lifts, Ways
from hidden_support_ros.planning.risk import probability, shipped_calibration

_EXACT = 20  # picks that are simulated: a robot looks again long before the rest
_TRIES = 4  # simulations for one pick, at most
_SHARED = 0.5  # of a bad surprise in one direction, that the others are taken to have too
_SCRAPE = 0.003  # metres: a cut into something fixed that is as bad as a sure disturbance
# What these are worth, as risks:
_HEIGHT = 0.5  # a metre of height
_SLANT = 0.15  # a horizontal lift, since arms prefer to go up
_WALL = 0.3  # the most that a blocked way counts against an object
_AT_ONCE = 0.15  # a sure disturbance from the whole heap, since one direction must serve both


class Picker:
    """Clears a heap in thought, always by the lift of least cost.

    Its tables have a row for each object, and a column for each direction.
    """

    def __init__(self, lifts: Lifts, ways: Mapping[int, Ways]) -> None:
        self._lifts, self._ways, self._rest = lifts, ways, lifts.whole
        count = len(lifts.objects)
        shape = count, max(len(each.directions) for each in ways.values())
        self._known = np.zeros((count, *shape))  # the hazard of moving each object
        self._hazards, self._costs = np.zeros(shape), np.full(shape, np.inf)
        for index, own in ways.items():
            swept = index, slice(len(own.directions))
            known, unknown = shipped_calibration().swept.hazards(lifts.swept(own, lifts.whole))
            self._known[:, index, : len(known)] = known.T
            self._hazards[swept] = known.sum(axis=1) + unknown
            scrapes = ((lifts.blocked(own) + MARGIN).clip(0) / (_SCRAPE + MARGIN)) ** 2
            at_once = probability(self._hazards[swept])
            self._costs[swept] = (
                (scrapes - max(scrapes.min() - _WALL, 0))
                + _SLANT * (1 - own.directions @ lifts.up)
                + _AT_ONCE * (at_once - at_once.min())
                - _HEIGHT * lifts.heights[index]
            )
        self._surprises, self._is_tried = np.zeros(shape), np.zeros(shape, bool)
        self._depends = np.zeros((count, count), bool)  # each object's surprises, on each other

    def order(self, pickable: Flags) -> tuple[list[int], Indices]:
        """The picks, and each object's direction. One that is no pick is left for last."""
        left, order, columns = pickable.copy(), list[int](), np.zeros(len(pickable), int)
        # After the first pick, a risk that no waiting lessens is no reason to wait.
        least = probability(self._hazards - self._known.sum(axis=0))
        least = least.min(axis=1, keepdims=True, where=np.isfinite(self._costs), initial=1)
        least[self._lifts.is_bound] = 0  # these may be scraps, which a later look resolves
        while left.any():
            self._costs -= least * (len(order) == 1)
            is_exact = len(order) < _EXACT
            pick, column = self._cheapest(left)
            for _ in range(_TRIES * is_exact):
                if self._is_tried[pick, column]:
                    break
                self._try(pick, column)
                pick, column = self._cheapest(left)
            order.append(pick)
            left[pick], columns[pick] = False, column
            self._hazards -= self._known[pick]
            stale = self._depends[:, pick].copy()
            self._surprises[stale] = self._is_tried[stale] = self._depends[stale] = False
            if is_exact and left.any():
                self._rest = self._rest.without(pick)
        last = (probability(self._hazards) + self._costs).argmin(axis=1)
        return order, np.where(pickable, columns, last)

    def _cheapest(self, left: Flags) -> tuple[int, int]:
        costs = probability(self._hazards + self._surprises) + self._costs
        return divmod(int(np.where(left[:, None], costs, np.inf).argmin()), costs.shape[1])

    def _try(self, pick: int, column: int) -> None:
        known, unknown = self._lifts.hazards(self._ways[pick].only(column), self._rest)
        surprise = known.sum() + unknown - self._hazards[pick, column]
        self._surprises[pick] += _SHARED * max(surprise, 0) * ~self._is_tried[pick]
        self._surprises[pick, column], self._is_tried[pick, column] = surprise, True
        self._depends[pick] |= known > 0
