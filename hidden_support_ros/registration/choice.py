"""The set of candidates that explains most, each pixel once and with no overlaps.

    maximise  Σᵢ sᵢ xᵢ - Σᵢ<ⱼ Pᵢⱼ xᵢ xⱼ  over x ∈ {0, 1}ⁿ

where sᵢ is a candidate's score alone, and Pᵢⱼ what a pair counts twice or pays for overlapping.
"""

from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import Flags, Floats, Values
from hidden_support_ros._util.kernels import inline_kernel, kernel

Couplings = Annotated[Floats, "n n"]
_SWEEPS = 6
_TINY = 1e-12


@kernel
def choose(
    scores: Values, couplings: Couplings, start: Flags, allowed: Flags
) -> tuple[Flags, float]:
    """A local maximum and its value: from `start`, force each candidate in, and keep what pays."""
    count = len(scores)
    chosen, margins, value = np.zeros(count, np.bool_), scores.copy(), 0.0
    for index in range(count):
        if start[index] and allowed[index]:
            value += _flip(couplings, chosen, margins, index)
    value += _settle(couplings, chosen, margins, allowed, -1)
    trial, trial_margins = chosen.copy(), margins.copy()
    for _ in range(_SWEEPS):
        before = value
        for index in range(count):
            if chosen[index] or not allowed[index] or scores[index] <= 0:
                continue
            trial[:], trial_margins[:] = chosen, margins
            gain = _flip(couplings, trial, trial_margins, index)
            gain += _settle(couplings, trial, trial_margins, allowed, index)
            if gain > _TINY:
                gain += _settle(couplings, trial, trial_margins, allowed, -1)
                chosen[:], margins[:], value = trial, trial_margins, value + gain
        if value == before:
            break
    return chosen, value


@inline_kernel
def _flip(couplings: Couplings, chosen: Flags, margins: Values, index: int) -> float:
    """Returns the change of value. A margin is what a candidate adds to the others chosen."""
    sign = -1.0 if chosen[index] else 1.0
    chosen[index] = not chosen[index]
    for other in range(len(chosen)):
        margins[other] -= sign * couplings[index, other]
    return float(sign * margins[index])


@inline_kernel
def _settle(
    couplings: Couplings, chosen: Flags, margins: Values, allowed: Flags, kept: int
) -> float:
    """Drop or add whichever gains most, until none does."""
    total = 0.0
    while True:
        best, most = -1, _TINY
        for index in range(len(chosen)):
            gain = -margins[index] if chosen[index] else margins[index]
            if gain > most and allowed[index] and index != kept:
                best, most = index, gain
        if best < 0:
            return total
        total += _flip(couplings, chosen, margins, best)
