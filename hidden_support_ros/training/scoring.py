"""Applying the stability scorer to stored scenes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from hidden_support_ros._util.arrays import Flags, Floats, Indices, Values
from hidden_support_ros.networks.card import Card
from hidden_support_ros.networks.critic import StabilityScorer
from hidden_support_ros.networks.weights import open_weights
from hidden_support_ros.objects.library import Library
from hidden_support_ros.training.examples import centring, middle_of, semantic
from hidden_support_ros.training.losses import expand
from hidden_support_ros.training.shards import StoredScene
from hidden_support_ros.training.task import stack

_BATCH = 8


def load_scorer(path: Path) -> tuple[Card, StabilityScorer]:
    with open_weights(path, "scorer") as (card, tensors):
        scorer = StabilityScorer(len(card.classes), card.width)
        scorer.load_state_dict(tensors)
    return card, scorer


@torch.no_grad()
def score_scenes(
    scorer: StabilityScorer, card: Card, scenes: Sequence[StoredScene], library: Library
) -> Floats:
    batches = (scenes[start : start + _BATCH] for start in range(0, len(scenes), _BATCH))
    device = scorer.mean.device
    scores = [scorer(centred_scenes(batch, card, library).to(device)) for batch in batches]
    return np.asarray(torch.cat(scores).cpu().numpy())


def centred_scenes(scenes: Sequence[StoredScene], card: Card, library: Library) -> Tensor:
    examples = []
    for bodies in (scene.bodies for scene in scenes):
        slide = centring(middle_of(bodies))
        examples.append(semantic([b.moved(slide) for b in bodies], card.grid, library)._asdict())
    return expand(**stack(examples), count=len(card.classes))


def area_under_curve(scores: Values, stable: Flags, groups: Indices | None = None) -> float:
    """The chance that a stable scene scores above an unstable one, of its own group if given."""
    groups = np.zeros(len(scores), int) if groups is None else groups
    wins = pairs = 0.0
    for group in np.unique(groups):
        ranks, good = rankdata(scores[groups == group]), stable[groups == group]
        wins += ranks[good].sum() - good.sum() * (good.sum() + 1) / 2
        pairs += good.sum() * (~good).sum()
    return float(wins / max(pairs, 1))


def subsample(scenes: list[StoredScene], count: int) -> list[StoredScene]:
    """At most `count` scenes, from all over the list."""
    return scenes[:: len(scenes) // count + 1]
