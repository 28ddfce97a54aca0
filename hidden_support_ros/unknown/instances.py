"""An instance of no class gets one box: from its depth, or from its outline if that shows more."""

from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Indices
from hidden_support_ros.cell.observation import Observation

FLOOR_AREA = 0.1  # m^2: a larger mask on the floor is of the floor
_LEAST_AREA = 16e-4  # m^2, of an outline to go by
_SHOWN = 0.3  # the share of its mask that is raised, for the depth to tell an object's extent


class Evidence(NamedTuple):
    """The ids of masks."""

    by_depth: Indices
    by_outline: Indices


def instances_by_evidence(seen: Observation) -> Evidence:
    own = (seen.surfaces.ids > 0) & (seen.coarse(seen.masks.classes) < 0)
    masks, places, counts = np.unique(
        seen.surfaces.ids[own], return_inverse=True, return_counts=True
    )
    is_shown = np.bincount(places, seen.raised[own], len(masks)) >= _SHOWN * counts
    areas = counts * seen.pixel**2
    return Evidence(
        masks[is_shown], masks[~is_shown & (areas > _LEAST_AREA) & (areas < FLOOR_AREA)]
    )
