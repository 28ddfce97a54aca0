"""How likely a lift is to disturb: a noisy OR of logistic regressions, one for each neighbour.

With log-odds zⱼ for each neighbour j, and z₀ for all that the scene lacks, the hazards are
h = log(1 + exp z) = -log(1 - p). They add up, so the lift's risk is 1 - exp(-Σ h), and taking an
object away only removes its term. `scripts/calibrate_lifts.py` fits the weights.
"""

from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from hidden_support_ros._util.arrays import Floats
from hidden_support_ros.objects.library import MODELS

FILE = MODELS / "lift_calibration.json"

Cue = Any  # a weight, or an array of values


class NeighbourCues(NamedTuple):
    """For one neighbour of the lifted object."""

    nearness: Cue  # from 0 if the lift clears it well, to 1 if it touches
    depth: Cue  # the root of how far the lift would cut into it
    overlap: Cue  # the logarithm of the width that meets it head on
    unrest: Cue  # the logarithm of its move with the lifted object in place
    onward: Cue  # the same, of its second step without
    shaky: Cue  # the load between the two, times how far it gives way to a shove without
    above: Cue  # from -1 well below the lifted object, to 1 well above
    tilt: Cue  # of the lift: 0 straight up, and 1 at 60 degrees
    constant: Cue = 1.0


class OwnCues(NamedTuple):
    """For the lifted object itself: how much could be there that the scene lacks."""

    unseen: Cue  # the root of the share of its way out that the camera cannot see
    shown: Cue  # the share of its surface that the camera sees
    doubt: Cue  # that it is there, and so posed
    size: Cue  # the logarithm of its radius
    constant: Cue = 1.0


class LiftCalibration(BaseModel):
    format: Literal[1] = 1
    neighbour: NeighbourCues
    own: OwnCues


@cache
def shipped_calibration() -> LiftCalibration:
    return LiftCalibration.model_validate_json(FILE.read_bytes())


def hazard(weights: tuple[float, ...], cues: Annotated[Floats, "... cue"]) -> Floats:
    return np.asarray(np.logaddexp(0, cues @ weights))


def probability(hazards: Floats | float) -> Floats:
    return np.asarray(-np.expm1(-hazards))
