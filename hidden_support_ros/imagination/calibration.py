"""From the evidence for a hidden object to the probability that one is there."""

import json
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import expit

from hidden_support_ros.errors import reading
from hidden_support_ros.objects.library import MODELS

HIDDEN_DISTANCE = 0.05  # metres: a guess this near a true centre is right


class Evidence(NamedTuple):
    log_centres: float  # the centres that the generator expects within `HIDDEN_DISTANCE`
    log_concentration: float  # those, as a share of the ones within twice that distance
    isolation: float  # from the next hidden object, in that distance: two may stand for one
    need: float  # what the scene would cost more without it, compressed
    constant: float = 1.0


class Calibration(BaseModel):
    """A logistic regression, which `hidden-support calibrate` fits."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    log_odds: Evidence

    @classmethod
    def load(cls, path: str) -> "Calibration":
        """The shipped one if `path` is empty."""
        file = Path(path).expanduser() if path else MODELS / "calibration.json"
        with reading(file):
            return cls.model_validate(json.loads(file.read_bytes()))

    def to_json(self) -> str:
        weights = {name: round(value, 3) for name, value in self.log_odds._asdict().items()}
        return json.dumps({"format": self.format, "log_odds": weights}, indent=1) + "\n"

    def probability(self, evidence: Evidence) -> float:
        return float(expit(np.dot(self.log_odds, evidence)))


CERTAIN = Calibration(log_odds=Evidence(0, 0, 0, 0, constant=50))
