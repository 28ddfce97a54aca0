"""Fitting the probabilities of hidden objects to how often they are right."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.optimize import minimize

from hidden_support_ros.arrays import Bools, Floats
from hidden_support_ros.errors import InputError
from hidden_support_ros.evaluation.matching import centre_distances, matched
from hidden_support_ros.evaluation.truth import Truth
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.imagination.calibration import HIDDEN_DISTANCE, Calibration, Evidence
from hidden_support_ros.perception.boxes import Room
from hidden_support_ros.perception.observation import observe
from hidden_support_ros.perception.strangers import find_strangers
from hidden_support_ros.perception.visible import fit_visible
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.timing import Stopwatch

_MIN_GUESSES = 30
_RIDGE = 0.5


def guesses(
    pipeline: Pipeline, cases: Iterable[tuple[Frame, Truth]]
) -> Iterator[tuple[Evidence, bool]]:
    """The evidence for each hidden object that the pipeline imagines, and whether one is there."""
    if pipeline.explainer is None:
        raise InputError("only the full method has probabilities to calibrate")
    for frame, truth in cases:
        rng, library = np.random.default_rng(pipeline.config.seed), pipeline.library
        if (seen := observe(frame, library, rng)) is None:
            continue
        fits = fit_visible(seen, library, pipeline.config.fit, rng)
        room = Room(seen, [fit.body for fit in fits], library)
        strangers = find_strangers(room, pipeline.config.unknown.range, [], rng)
        belief = pipeline.explainer.believe(seen, fits, strangers, rng, Stopwatch())
        unseen = [
            transform(seen.table_from_camera, item.centre(library))
            for item in truth.objects
            if not item.seen
        ]
        gaps = centre_distances(
            [belief.best.bodies[index].centre for index in belief.evidence], unseen
        )
        yield from zip(belief.evidence.values(), matched(gaps, HIDDEN_DISTANCE), strict=True)


def fit_calibration(evidence: Floats, right: Bools) -> Calibration:
    """Logistic regression with a ridge. `evidence` has a row for each guess."""
    if len(right) < _MIN_GUESSES:
        raise InputError(
            f"these frames gave {len(right)} hidden objects; {_MIN_GUESSES} are needed"
        )
    signed = evidence * np.where(right, -1, 1)[:, None]

    def loss(weights: Floats) -> float:
        return float(np.logaddexp(0, signed @ weights).sum() + _RIDGE * (weights[:-1] ** 2).sum())

    return Calibration(log_odds=Evidence(*minimize(loss, np.zeros(evidence.shape[1])).x.tolist()))
