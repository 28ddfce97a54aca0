"""Dropping the guesses that a scene can do without."""

import logging
from dataclasses import replace

from hidden_support_ros.imagination.belief import Belief
from hidden_support_ros.imagination.calibration import Calibration
from hidden_support_ros.imagination.search import Search

_log = logging.getLogger(__name__)

_LIKELY = 0.65  # from this probability on, no simulation need confirm a guess
_NEEDED = 0.4  # over its probability squared, the motion cost that a less likely guess must prevent
_SURELY_NEEDED = 2.5  # as evidence: no simulation need confirm it
_HARDLY_NEEDED = 0.8  # as evidence: below it, most guesses only make up for an error of pose
_WHY = "its probability is %.2f, and the need for it %.1f"


def pruned(belief: Belief, search: Search, calibration: Calibration, least: float) -> Belief:
    """Without the guesses that are under `least` likely, hardly needed, or weak on both counts."""
    chances = {i: calibration.probability(found) for i, found in belief.evidence.items()}
    for index in sorted(chances, key=chances.__getitem__):
        chance, need = chances[index], belief.evidence[index].need
        is_refused = chance < least or need < _HARDLY_NEEDED
        if is_refused or (chance < _LIKELY and need < _SURELY_NEEDED):
            rest = search.without(belief.best, index)
            prevented = rest.motion_costs.sum() - belief.best.motion_costs.sum()
            if is_refused or prevented * chance**2 < _NEEDED:
                _log.debug("dropped %s: " + _WHY, belief.best.members[index], chance, need)
                return pruned(replace(belief, best=rest), search, calibration, least)
    for index, chance in chances.items():
        need = belief.evidence[index].need
        _log.debug("accepted %s: " + _WHY, belief.best.members[index], chance, need)
    return belief
