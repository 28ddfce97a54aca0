"""Fitting the probabilities of hidden objects to how often they are right."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.optimize import minimize

from hidden_support_ros._util.arrays import Flags, Floats, Values
from hidden_support_ros.config import Config
from hidden_support_ros.errors import InputError
from hidden_support_ros.evaluation.matching import centre_distances, matched
from hidden_support_ros.evaluation.truth import Truth
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.imagination.calibration import HIDDEN_DISTANCE, Calibration, Evidence
from hidden_support_ros.imagination.explainer import Parts
from hidden_support_ros.memory import Memory
from hidden_support_ros.pipeline import Pipeline

_MIN_GUESSES = 30
_RIDGE = 0.5


def guesses(
    config: Config, cases: Iterable[tuple[Frame, Truth]]
) -> Iterator[tuple[Evidence, bool]]:
    """The evidence for each hidden object that the pipeline imagines, and whether one is there."""
    if config.method != "full":
        raise InputError("only the full method has probabilities to calibrate")
    # The old probabilities must not decide which guesses the new ones are fitted to.
    pipeline = Pipeline(config, Parts(calibration=False))
    for frame, truth in cases:
        job, visible = pipeline.register(pipeline.begin(frame, Memory()))
        if not (visible and job.seen.has_gravity):
            continue
        beliefs = pipeline.believe(job, pipeline.complete(job, visible))
        unseen = [
            transform(job.seen.table_from_camera, item.centre(pipeline.library))
            for item in truth.objects
            if not item.seen
        ]
        found = [(b.best.bodies[i].centre, e) for b in beliefs for i, e in b.evidence.items()]
        right = matched(centre_distances([centre for centre, _ in found], unseen), HIDDEN_DISTANCE)
        yield from zip((evidence for _, evidence in found), right, strict=True)


def fit_calibration(evidence: Floats, right: Flags) -> Calibration:
    """`evidence` has a row for each guess."""
    if len(right) < _MIN_GUESSES:
        raise InputError(
            f"these frames gave {len(right)} hidden objects; {_MIN_GUESSES} are needed"
        )
    return Calibration(log_odds=Evidence(*logistic_weights(evidence, right)))


def logistic_weights(evidence: Floats, right: Flags) -> list[float]:
    """Logistic regression with a ridge, which spares the last column: the constant."""
    signed = evidence * np.where(right, -1, 1)[:, None]

    def loss(weights: Values) -> float:
        return float(np.logaddexp(0, signed @ weights).sum() + _RIDGE * (weights[:-1] ** 2).sum())

    return list(minimize(loss, np.zeros(evidence.shape[1])).x.tolist())
