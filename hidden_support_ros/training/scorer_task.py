"""Training the stability scorer: equation 3 of the paper."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.stats import mannwhitneyu
from torch import Tensor
from torch.nn.functional import softplus

from hidden_support_ros.arrays import Bytes, Floats
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import about_z, make_pose
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.networks.card import Card
from hidden_support_ros.networks.critic import StabilityScorer
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.training.examples import semantic
from hidden_support_ros.training.losses import expand, gradient_penalty
from hidden_support_ros.training.presets import TrainConfig
from hidden_support_ros.training.shards import StoredScene, read_scenes
from hidden_support_ros.training.task import Batch, Task, on_device, side_views, stack

_CROP = (24, 24, 24)
_PENALTY_EVERY = 8  # steps, outside the faithful preset
_WASSERSTEIN_WEIGHT = 0.02  # beside the logistic loss, outside the faithful preset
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
                _place_of_change(family[0], unstable) if grid.shape == _CROP else _middle(bodies)
            )
            placing = about_z(rng.uniform(0, 2 * np.pi)) @ _centring(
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
                # Equation 3 parts each pair, but leaves scores of different heaps incomparable.
                level = -np.log(np.prod(stable.shape[2:]) / 8**3) / 2
                logistic = softplus(level - high).mean() + softplus(low - level).mean()
                loss = logistic + _WASSERSTEIN_WEIGHT * distance
            if faithful or step % _PENALTY_EVERY == 0:
                loss = loss + gradient_penalty(critic, [stable], [unstable], two_sided=faithful)
        self.descend_supervised(self.optimisers["scorer"], loss, step)
        return {"loss": loss.item(), "separation": -distance.item()}

    def validate(self) -> tuple[dict[str, float], Bytes]:
        scenes = _spread(self.held_out, _VALIDATION_SCENES)
        scores = self.scores(scenes)
        stable = np.array([scene.stable for scene in scenes])
        lowest_and_highest = [scenes[index] for index in np.argsort(scores)[[0, 1, -2, -1]]]
        picture = side_views(self._centred(lowest_and_highest))
        return {"auc": area_under_curve(scores[stable], scores[~stable])}, picture

    def finish(self) -> None:
        scores = self.scores(_spread(self.scenes, _NORMALISING_SCENES))
        self.scorer.mean += self.scorer.deviation * float(scores.mean())
        self.scorer.deviation *= float(scores.std())

    def scores(self, scenes: Sequence[StoredScene]) -> Floats:
        with self.autocast():
            return score_scenes(self.scorer, self.card, scenes, self.library)

    def _example(self, bodies: list[Body], placing: Floats, grid: Grid) -> dict[str, Floats]:
        return semantic([body.moved(placing) for body in bodies], grid, self.library)._asdict()

    def _scenes(self, batch: Batch) -> Tensor:
        return expand(**on_device(batch, self.device), count=len(self.card.classes))

    def _centred(self, scenes: Sequence[StoredScene]) -> Tensor:
        return centred_scenes(scenes, self.card, self.library)


@torch.no_grad()
def score_scenes(
    scorer: StabilityScorer, card: Card, scenes: Sequence[StoredScene], library: Library
) -> Floats:
    batches = (scenes[start : start + 8] for start in range(0, len(scenes), 8))
    device = scorer.mean.device
    scores = [scorer(centred_scenes(batch, card, library).to(device)) for batch in batches]
    return np.asarray(torch.cat(scores).cpu().numpy())


def centred_scenes(scenes: Sequence[StoredScene], card: Card, library: Library) -> Tensor:
    examples = []
    for bodies in (scene.bodies for scene in scenes):
        centring = _centring(_middle(bodies))
        examples.append(semantic([b.moved(centring) for b in bodies], card.grid, library)._asdict())
    return expand(**stack(examples), count=len(card.classes))


def area_under_curve(stable: Floats, unstable: Floats) -> float:
    """The chance that a stable scene scores above an unstable one."""
    return float(mannwhitneyu(stable, unstable).statistic / (len(stable) * len(unstable)))


def _spread(scenes: list[StoredScene], count: int) -> list[StoredScene]:
    return scenes[:: len(scenes) // count + 1]


def _middle(bodies: list[Body]) -> Floats:
    return np.asarray(np.median([body.centre[:2] for body in bodies], axis=0))


def _centring(middle: Floats) -> Floats:
    return make_pose(translation=np.append(-middle, 0))


def _place_of_change(heap: StoredScene, changed: StoredScene) -> Floats:
    """Where the object that was moved or removed used to be."""
    offsets = heap.packed_poses[:, None, :3].astype(int) - changed.packed_poses[:, :3]
    return heap.bodies[np.abs(offsets).sum(axis=2).min(axis=1).argmax()].centre[:2]
