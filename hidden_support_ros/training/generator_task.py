"""Training a generator: regression (equation 5) and the two WGANs (equations 2 and 4)."""

from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hidden_support_ros._util.arrays import Bytes
from hidden_support_ros.config import GeneratorConfig
from hidden_support_ros.errors import InputError
from hidden_support_ros.networks.card import LATENT_SIZE, Card
from hidden_support_ros.networks.critic import Critic, StabilityScorer
from hidden_support_ros.networks.generator import Generator, states_of_classes
from hidden_support_ros.networks.partial_grid import FREE
from hidden_support_ros.objects.library import Library
from hidden_support_ros.training.examples import Examples
from hidden_support_ros.training.losses import cross_entropy, expand, gradient_penalty
from hidden_support_ros.training.presets import TrainConfig
from hidden_support_ros.training.shards import Split, finished_heaps, read_scenes
from hidden_support_ros.training.task import (
    Batch,
    Task,
    descend,
    gulrajani_adam,
    on_device,
    side_views,
    stack,
)

CRITIC_STEPS = 5
_CROP = (32, 32, 16)
_VALIDATION_BATCHES = 8
_PER_VOXELS = 100  # brings a scene's summed cross-entropy to the scale of the critic's scores


class GeneratorTask(Task):
    def __init__(
        self,
        card: Card,
        config: TrainConfig,
        data: Path,
        library: Library,
        device: torch.device,
        scorer: StabilityScorer | None,
    ) -> None:
        super().__init__(config, device)
        self.card, self.scorer = card, scorer
        self.generator = Generator(card).to(device)
        self.networks = {"generator": self.generator}
        self.optimisers = {"supervised": self.supervised_optimiser(self.generator)}
        if config.adversarial_steps:
            if not card.takes_latent:
                raise InputError("regression takes no adversarial_steps")
            inputs = (self.generator.channels, int(card.takes_stability))
            self.critic = Critic(len(card.classes), config.critic_width, *inputs).to(device)
            self.networks["critic"] = self.critic
            self.optimisers["generator"] = gulrajani_adam(self.generator)
            self.optimisers["critic"] = gulrajani_adam(self.critic)
        self.examples = self._examples(data, "train", library)
        held_out, rng = self._examples(data, "validation", library), np.random.default_rng(0)
        self.held_out = [
            stack([held_out.draw(card.grid, rng) for _ in range(config.batch)])
            for _ in range(_VALIDATION_BATCHES)
        ]

    def draws(self, step: int) -> int:
        return 1 if step < self.supervised_steps else self.config.adversarial_draws

    def draw(self, step: int, rng: np.random.Generator) -> list[Batch]:
        grid = self.grid_at(step, _CROP)
        size = self.config.batch if step < self.supervised_steps else self.config.adversarial_batch
        return [stack([self.examples.draw(grid, rng) for _ in range(size)])]

    def learn(self, step: int, batches: list[Batch]) -> dict[str, float]:
        turns = cycle([on_device(batch, self.device) for batch in batches])
        if step < self.supervised_steps:
            batch = next(turns)
            with self.autocast():
                loss = self._reconstruction(batch, self._generate(batch)[0])
            self.descend_supervised(self.optimisers["supervised"], loss, step)
            return {"loss": loss.item()}
        distances = [self._teach_critic(next(turns)) for _ in range(CRITIC_STEPS)]
        batch = next(turns)
        with self.autocast():
            logits, channels, _ = self._generate(batch)
            fake = self._imagined(batch, logits)
            # The gradient also reaches the generator through the frozen scorer.
            realism = self.critic(fake, channels, self._stability(fake)[:, None]).mean()
            loss = self._reconstruction(batch, logits)
        descend(self.optimisers["generator"], self.config.reconstruction_weight * loss - realism)
        return {"loss": loss.item(), "wasserstein": float(np.mean(distances))}

    @torch.no_grad()
    def validate(self) -> tuple[dict[str, float], Bytes]:
        losses = []
        for examples in self.held_out:
            batch = on_device(examples, self.device)
            with self.autocast():
                logits = self._generate(batch)[0]
                losses.append(self._reconstruction(batch, logits).item())
        truth = self._grids(batch, self._drawn_part)
        return {"loss": float(np.mean(losses))}, side_views(truth, logits.sigmoid())

    @property
    def _drawn_part(self) -> str:
        return "hidden" if self.card.takes_fits else "scene"

    def _examples(self, data: Path, split: Split, library: Library) -> Examples:
        scenes = read_scenes(data, "heaps", split, library)
        if self.config.faithful:
            scenes = finished_heaps(scenes)
        if self.card.takes_fits:
            scenes += 4 * read_scenes(data, "covers", split, library)
        states = states_of_classes(self.card, library)
        return Examples(scenes, library, states, self.card.takes_fits, self.config.plain_share)

    def _grids(self, batch: Batch, part: str) -> Tensor:
        return expand(batch[f"{part}_classes"], batch[f"{part}_occupancy"], len(self.card.classes))

    def _stability(self, scene: Tensor) -> Tensor:
        return self.scorer(scene) if self.scorer else scene.new_zeros(len(scene))

    def _generate(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Logits, the input channels, and the true scenes' stability scores."""
        channels = self.generator.encode(batch["states"], batch.get("fits"))
        latent = torch.randn(len(channels), LATENT_SIZE, device=self.device)
        asked = stability = torch.zeros_like(latent[:, 0])
        if self.scorer:
            with torch.no_grad():
                asked = stability = self.scorer(self._grids(batch, "scene"))
        elif self.card.takes_stability:  # fine-tuning: every heap stands, as a frame's is asked to
            asked = asked + GeneratorConfig().stability
        if self.card.takes_fits:
            # A true score leaks the count of objects, which no one knows when it matters.
            asked = torch.where(torch.rand_like(asked) < 0.5, asked, asked.roll(1))
        return self.generator(channels, latent, asked), channels, stability

    def _imagined(self, batch: Batch, logits: Tensor) -> Tensor:
        """The whole scene that the generator stands for."""
        drawn = logits.float().sigmoid()
        return drawn.maximum(self._grids(batch, "fitted")) if self.card.takes_fits else drawn

    def _reconstruction(self, batch: Batch, logits: Tensor) -> Tensor:
        part = self._drawn_part
        if self.config.faithful:
            error = logits.float().sigmoid() - self._grids(batch, part)
            return error.flatten(1).norm(dim=1).mean()
        occupancy = batch[f"{part}_occupancy"]
        easy = (batch["states"] == FREE) & (occupancy[:, 0] == 0)
        return cross_entropy(logits, batch[f"{part}_classes"], occupancy, easy) / _PER_VOXELS

    def _teach_critic(self, batch: Batch) -> float:
        with torch.no_grad(), self.autocast():
            logits, channels, true_stability = self._generate(batch)
            imagined = self._imagined(batch, logits)
            real = [self._grids(batch, "scene"), true_stability[:, None]]
            fake = [imagined, self._stability(imagined)[:, None]]
        inputs = 1 + self.card.takes_stability

        def critic(scene: Tensor, stability: Tensor | None = None) -> Tensor:
            return self.critic(scene, channels, stability)

        with self.autocast():
            distance = critic(*real).mean() - critic(*fake).mean()
            loss = gradient_penalty(critic, real[:inputs], fake[:inputs]) - distance
        descend(self.optimisers["critic"], loss)
        return distance.item()
