"""The picks that free one object. Hazards add up, so this is arithmetic on one table."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import Flags, Floats, Values
from hidden_support_ros.planning.risk import SAFE

_SAFE_HAZARD = -np.log1p(-SAFE)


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
