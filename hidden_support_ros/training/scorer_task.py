"""Training the stability scorer: equation 3 of the paper."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from hidden_support_ros._util.arrays import Bytes, Floats, Pose, Values
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import about_z
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.networks.card import Card
from hidden_support_ros.networks.critic import StabilityScorer
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.training.examples import centring, middle_of, semantic
from hidden_support_ros.training.losses import expand, gradient_penalty
from hidden_support_ros.training.presets import TrainConfig
from hidden_support_ros.training.scoring import (
    area_under_curve,
    centred_scenes,
    score_scenes,
    subsample,
)
from hidden_support_ros.training.shards import StoredScene, read_scenes
from hidden_support_ros.training.task import Batch, Task, on_device, side_views, stack

_CROP = (24, 24, 24)
# These two apply outside the faithful preset.
_PENALTY_EVERY = 16  # steps
_LIPSCHITZ_BOUND = 8  # a logistic loss needs steeper scores; normalising removes the scale
_VALIDATION_SCENES = 400
_NORMALISING_SCENES = 2000


class ScorerTask(Task):
    """Each unstable scene is paired with a stable one of the same heap, placed in the same way."""

    def __init__(
        self, card: Card, config: TrainConfig, data: Path, library: Library, device: torch.device
    ) -> None:
        super().__init__(config, device)
        self.card, self.library = card, library
        self.scorer = StabilityScorer(len(card.classes), card.width).to(device)
        self.networks = {"scorer": self.scorer}
        self.optimisers = {"scorer": self.supervised_optimiser(self.scorer)}
        self.scenes = read_scenes(data, "stability", "train", library)
        self.held_out = read_scenes(data, "stability", "validation", library)
        self.unstable = [scene for scene in self.scenes if not scene.stable]
        self.stable: dict[int, list[StoredScene]] = defaultdict(list)  # the unchanged heap first
        for scene in self.scenes:
            if scene.stable:
                self.stable[scene.heap].append(scene)
        if not self.unstable or config.adversarial_steps:
            raise InputError("the scorer needs unstable scenes, and takes no adversarial_steps")

    def draw(self, step: int, rng: np.random.Generator) -> list[Batch]:
        grid, pairs = self.grid_at(step, _CROP), []
        for index in rng.integers(len(self.unstable), size=self.config.batch):
            unstable = self.unstable[index]
            family = self.stable[unstable.heap]
            bodies = unstable.bodies
            middle = (
                _place_of_change(family[0], unstable) if grid.shape == _CROP else middle_of(bodies)
            )
            placing = about_z(rng.uniform(0, 2 * np.pi)) @ centring(
                middle + rng.normal(0, 0.025, 2)
            )
            pair = family[rng.integers(len(family))].bodies, bodies
            pairs.append([self._example(scene, placing, grid) for scene in pair])
        return [stack(side) for side in zip(*pairs, strict=True)]

    def learn(self, step: int, batches: list[Batch]) -> dict[str, float]:
        stable, unstable = (self._scenes(batch) for batch in batches)
        critic, faithful = self.scorer.critic, self.config.faithful
        with self.autocast():
            high, low = critic(torch.cat([stable, unstable])).chunk(2)
            loss = distance = (low - high).mean()
            if not faithful:
                # Equation 3 parts each pair, but leaves scores of different heaps incomparable,
                # and runs away on the easy pairs unless it saturates.
                level = -np.log(np.prod(stable.shape[2:]) / 8**3)  # what an untrained critic says
                logistic = softplus(level - high).mean() + softplus(low - level).mean()
                loss = logistic + softplus(low - high).mean()
            if faithful or step % _PENALTY_EVERY == 0:
                slope = 1 if faithful else _LIPSCHITZ_BOUND
                bounded = gradient_penalty(
                    lambda x: critic(x) / slope, [stable], [unstable], faithful
                )
                loss = loss + bounded
        self.descend_supervised(self.optimisers["scorer"], loss, step)
        return {"loss": loss.item(), "separation": -distance.item()}

    def validate(self) -> tuple[dict[str, float], Bytes]:
        scenes = subsample(self.held_out, _VALIDATION_SCENES)
        scores = self.scores(scenes)
        stable = np.array([scene.stable for scene in scenes])
        lowest_and_highest = [scenes[index] for index in np.argsort(scores)[[0, 1, -2, -1]]]
        picture = side_views(centred_scenes(lowest_and_highest, self.card, self.library))
        return {"auc": area_under_curve(scores, stable)}, picture

    def finish(self) -> None:
        scores = self.scores(subsample(self.scenes, _NORMALISING_SCENES))
        self.scorer.mean += self.scorer.deviation * float(scores.mean())
        self.scorer.deviation *= float(scores.std())

    def scores(self, scenes: Sequence[StoredScene]) -> Values:
        with self.autocast():
            return score_scenes(self.scorer, self.card, scenes, self.library)

    def _example(self, bodies: list[Body], placing: Pose, grid: Grid) -> dict[str, Floats]:
        return semantic([body.moved(placing) for body in bodies], grid, self.library)._asdict()

    def _scenes(self, batch: Batch) -> Tensor:
        return expand(**on_device(batch, self.device), count=len(self.card.classes))


def _place_of_change(heap: StoredScene, changed: StoredScene) -> Floats:
    """Where the object that was moved or removed used to be."""
    offsets = heap.packed_poses[:, None, :3].astype(int) - changed.packed_poses[:, :3]
    return heap.bodies[np.abs(offsets).sum(axis=2).min(axis=1).argmax()].centre[:2]
