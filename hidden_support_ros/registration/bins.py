"""What the first fits tell of a bin of identical parts, which the search then starts again with."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.objects.model import Body, ObjectModel
from hidden_support_ros.registration.pool import Candidate, Pool

_COPIES, _SHARE = 4, 1 / 6  # of a common class: the least number, and share of the fitted area
_FILLED = 0.6  # the share that the common classes must make up
_PACKED = 0.25  # pairs that lie face to face, for each part
_PLAY, _LEAST_PLAY = 2.5, 0.0005  # times the usual residual; metres


class Bin(NamedTuple):
    """Objects of a few classes, so that more of those are no surprise. A mixed heap has none."""

    parts: Sequence[Body] = ()  # in the camera frame
    is_packed: bool = False
    play: float = np.inf  # metres by which a reading may miss its mesh, besides the noise

    @classmethod
    def of(cls, pool: Pool, seen: Observation) -> "Bin":
        sound = [each for each in pool.chosen if each.is_named or each.is_sound]
        # By area, since small parts that tile a large one are many.
        models = np.array([each.body.model for each in sound])
        shares = np.array([each.image.area for each in sound])
        shares /= shares.sum() or 1
        same = models[:, None] == models
        is_common = (same.sum(axis=1) >= _COPIES) & (same @ shares >= _SHARE)
        parts = list(compress(sound, is_common))
        if shares @ is_common < _FILLED:
            return cls()
        # A fine sensor and exact meshes need less play, which tells more poses apart.
        play = max(_PLAY * float(np.median([_residual(each, seen) for each in parts])), _LEAST_PLAY)
        return cls(
            [each.body for each in parts],
            bool(np.triu(pool.packed).sum() >= _PACKED * len(parts)),
            play if play < seen.play / 2 else seen.play,
        )

    @property
    def classes(self) -> list[ObjectModel]:
        return list(dict.fromkeys(model for model, _ in self.parts))


def _residual(part: Candidate, seen: Observation) -> float:
    (model, pose), pixels = part.body, part.image.pixels
    points = seen.surfaces.at(pixels[:: len(pixels) // 64 + 1])
    return float(np.quantile(np.abs(signed_distances(model.field, pose, points)), 0.7))
