"""What the first fits tell of a bin of identical parts, which the search then starts again with."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.registration.pool import Candidate

_COPIES, _SHARE = 4, 1 / 6  # of a common class: the least number, and share of all objects
_FILLED = 0.6  # the share of all objects that the common classes must make up
_PLAY, _LEAST_PLAY = 2.5, 0.0005  # times the usual residual; metres


def common_parts(sound: Sequence[Candidate]) -> list[Candidate]:
    """Those of the few classes that fill a bin. None, if the objects are a mixed heap."""
    counts = Counter(each.body.model for each in sound)
    least = max(_COPIES, _SHARE * len(sound))
    parts = [each for each in sound if counts[each.body.model] >= least]
    return parts if len(parts) >= _FILLED * len(sound) else []


def play_of(parts: Sequence[Candidate], seen: Observation) -> float:
    """A fine sensor and exact meshes need less than the usual, which tells more poses apart."""
    residuals = []
    for each in parts:
        (model, pose), pixels = each.body, each.image.pixels
        points = seen.surfaces.at(pixels[:: len(pixels) // 64 + 1])
        residuals.append(np.quantile(np.abs(signed_distances(model.field, pose, points)), 0.7))
    play = max(_PLAY * float(np.median(residuals)), _LEAST_PLAY)
    return play if play < seen.play / 2 else seen.play
