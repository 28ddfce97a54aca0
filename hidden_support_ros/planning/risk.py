"""How likely a lift is to disturb: a noisy OR of logistic regressions, one for each neighbour.

With log-odds zⱼ for each neighbour j, and z₀ for all that the scene lacks, the hazards are
h = log(1 + exp z) = -log(1 - p). They add up, so the lift's risk is 1 - exp(-Σ h), and taking an
object away only removes its term. `scripts/calibrate_lifts.py` fits the weights.
"""

from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from hidden_support_ros._util.arrays import Bools, Floats, Values
from hidden_support_ros.objects.library import MODELS

FILE = MODELS / "lift_calibration.json"
SAFE = 0.5  # a pick is safe if it is less likely than this to disturb

Cue = Any  # a weight, or an array of values


class NeighbourCues(NamedTuple):
    """For one neighbour of the lifted object."""

    nearness: Cue  # from 0 if the lift clears it well, to 1 if it touches
    overlap: Cue  # the logarithm of the width that meets it head on
    carried: Cue  # the root of the share of its weight that the lifted object bears
    burden: Cue  # how closely it touches, and how much from above
    above: Cue  # from -1 well below the lifted object, to 1 well above
    loom: Cue  # how far their bounding spheres overlap, if it is the higher
    size: Cue  # the logarithm of its radius
    doubt: Cue  # that it is there, and so posed
    tilt: Cue  # of the lift: 0 straight up, and 1 at 60 degrees
    fell: Cue = 0.0  # from 0 to 1, as its move in a simulation passes 1 cm
    peak: Cue = 0.0  # the logarithm of the farthest that it goes there
    constant: Cue = 1.0


class OwnCues(NamedTuple):
    """For the lifted object itself: how much could be there that the scene lacks."""

    unseen: Cue  # the root of the share of its way out that the camera cannot see
    doubt: Cue  # that it is there, and so posed
    guessed: Cue  # for a box, the share of its surface that the camera does not see
    scrap: Cue  # for a box that only bounds a shape, how small it is: it may be part of another
    crowded: Cue  # how much it touches
    strange: Cue  # the same, counting only such boxes
    constant: Cue = 1.0


class Evidence(NamedTuple):
    """On lifting one object, in each of some directions."""

    is_near: Annotated[Bools, "direction object"]  # only these can be disturbed
    neighbours: Annotated[Floats, "near cue"]
    own: Annotated[Floats, "direction cue"]


class Weights(BaseModel):
    neighbour: NeighbourCues
    own: OwnCues

    def hazards(self, evidence: Evidence) -> tuple[Annotated[Floats, "direction object"], Values]:
        """Of moving each object of the scene, and of moving one that it lacks."""
        known = np.zeros(evidence.is_near.shape)
        known[evidence.is_near] = np.logaddexp(0, evidence.neighbours @ self.neighbour)
        return known, np.logaddexp(0, evidence.own @ self.own)


class LiftCalibration(BaseModel):
    format: Literal[1] = 1
    swept: Weights
    simulated: Weights


@cache
def shipped_calibration() -> LiftCalibration:
    return LiftCalibration.model_validate_json(FILE.read_bytes())


def probability(hazards: Floats | float) -> Floats:
    return np.asarray(-np.expm1(-hazards))
