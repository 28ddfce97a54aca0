"""The order of picks, the direction of each, and the picks that free one object.

Hazards add up, so all of it is arithmetic on one table, with no further physics.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Flags, Floats, Indices, Values
from hidden_support_ros.planning.risk import probability

SAFE = 0.5  # a pick is safe if it is less likely than this to disturb
_SAFE_HAZARD = -np.log1p(-SAFE)
_HEIGHT = 0.3  # the risk that a metre of height is worth
_WALL = 0.3  # the most that a blocked way counts in the order, as a risk


class Hazards(NamedTuple):
    """Of lifting each object from the whole heap, in each direction."""

    known: Annotated[Floats, "lifted direction moved"]
    unknown: Annotated[Floats, "lifted direction"]  # of moving what the scene lacks
    costs: Annotated[Floats, "lifted direction"]  # of the direction itself, as a risk


def pick_order(hazards: Hazards, pickable: Flags, heights: Values) -> tuple[list[int], Indices]:
    """Always the pick of least risk next, and high up. Also each object's direction.

    An object has one direction, so that must serve both now and when its turn comes.
    """
    totals = hazards.known.sum(axis=2) + hazards.unknown
    now, left, order = probability(totals), pickable.copy(), list[int]()
    directions = np.zeros(len(left), int)
    least = hazards.costs.min(axis=1)
    handicaps = least.clip(max=_WALL) - least - _HEIGHT * heights
    while left.any():
        costs = probability(totals) + hazards.costs
        pick = int(np.where(left, costs.min(axis=1) + handicaps, np.inf).argmin())
        directions[pick] = (costs[pick] + now[pick] / 2).argmin()
        order.append(pick)
        left[pick] = False
        totals -= hazards.known[:, :, pick]
    others = (probability(totals) + hazards.costs + now / 2).argmin(axis=1)
    return order, np.where(pickable, directions, others)


def picks_to_free(
    hazards: Annotated[Floats, "lifted moved"], risks: Values, order: Sequence[int], is_open: Flags
) -> dict[int, list[int]]:
    """For each object that safe picks can free, those picks and then itself.

    Only objects of the `order` are taken for another, and only those whose way `is_open` at all.
    The first pick must be safe by its `risks`. After it only the `hazards` count: one looks again.
    """
    freed: dict[int, list[int]] = {}
    is_usable = np.zeros(len(risks), bool)
    waiting = [index for index in dict.fromkeys([*order, *range(len(risks))]) if is_open[index]]
    while waiting:
        for target in waiting:
            if hazards[target] @ ~is_usable >= _SAFE_HAZARD:
                continue
            picks = _shortened(
                [*_clearing(hazards[target], risks[target], freed, is_usable), target],
                hazards,
                risks,
            )
            if risks[picks[0]] < SAFE:
                freed[target], is_usable[target] = picks, target in order
        if freed.keys().isdisjoint(waiting):
            break
        waiting = [index for index in waiting if index not in freed]
    return freed


def _clearing(
    hazards: Values, risk: float, freed: dict[int, list[int]], is_usable: Flags
) -> list[int]:
    """The worst obstacle goes first, with all that frees it, until what is left is safe."""
    picks: dict[int, None] = {}
    left = hazards.copy()
    while (left.sum() >= _SAFE_HAZARD if picks else risk >= SAFE) and left @ is_usable > 0:
        picks |= dict.fromkeys(freed[int((left * is_usable).argmax())])
        left[list(picks)] = 0
    return list(picks)


def _shortened(picks: list[int], hazards: Floats, risks: Values) -> list[int]:
    """Without the picks that later ones make needless."""
    among = hazards[np.ix_(picks, picks)]
    relief = np.tril(among, -1)  # what each pick is spared by each earlier one
    totals, kept = hazards[picks].sum(axis=1) - relief.sum(axis=1), np.ones(len(picks), bool)
    for place in reversed(range(len(picks) - 1)):
        kept[place] = False
        first = picks[int(kept.argmax())]
        if risks[first] < SAFE and (totals + relief[:, place])[kept].max() < _SAFE_HAZARD:
            totals += relief[:, place]
        else:
            kept[place] = True
    return [pick for pick, keep in zip(picks, kept, strict=True) if keep]
