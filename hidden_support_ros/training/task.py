"""What the training loop needs from a model, and what all models' steps have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn

from hidden_support_ros._util.arrays import Bytes
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.networks.card import Card
from hidden_support_ros.training.presets import TrainConfig

Batch = dict[str, Tensor]

GULRAJANI_RATE = 1e-4
GULRAJANI_BETAS = (0.0, 0.9)
_WARM_UP_STEPS = 100


class Task(ABC):
    card: Card
    networks: dict[str, nn.Module]  # all that learn; the first is the one to ship
    optimisers: dict[str, torch.optim.Optimizer]

    def __init__(self, config: TrainConfig, device: torch.device) -> None:
        self.config, self.device = config, device
        self.supervised_steps = config.cropped_steps + config.supervised_steps
        self.steps = self.supervised_steps + config.adversarial_steps

    def draws(self, step: int) -> int:
        """How many independent draws make up the step's batches."""
        return 1

    @abstractmethod
    def draw(self, step: int, rng: np.random.Generator) -> list[Batch]:
        """The fewest batches that must be drawn together. This may run in another process."""

    @abstractmethod
    def learn(self, step: int, batches: list[Batch]) -> dict[str, float]:
        """Take one step, and return the numbers to log."""

    @abstractmethod
    def validate(self) -> tuple[dict[str, float], Bytes]:
        """Numbers and a picture, from fixed validation examples."""

    def finish(self) -> None:  # noqa: B027
        """Make the first network ready to ship."""

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.config.mixed_precision)

    def grid_at(self, step: int, cropped: tuple[int, int, int]) -> Grid:
        grid = self.card.grid
        return grid._replace(shape=cropped) if step < self.config.cropped_steps else grid

    def supervised_optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        if self.config.faithful:
            return gulrajani_adam(network)
        return torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), fused=True)

    def descend_supervised(self, optimiser: torch.optim.Optimizer, loss: Tensor, step: int) -> None:
        """The rate warms up, then falls to nothing along a cosine."""
        if not self.config.faithful:
            fall = (1 + math.cos(math.pi * step / self.supervised_steps)) / 2
            rise = min((step + 1) / min(_WARM_UP_STEPS, self.supervised_steps / 10), 1)
            optimiser.param_groups[0]["lr"] = self.config.learning_rate * rise * fall
        descend(optimiser, loss, clip=not self.config.faithful)


def gulrajani_adam(network: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.Adam(network.parameters(), GULRAJANI_RATE, GULRAJANI_BETAS, fused=True)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor, clip: bool = False) -> None:
    """One step on the optimiser's own parameters, with gradients averaged over all processes."""
    parameters = optimiser.param_groups[0]["params"]
    optimiser.zero_grad()
    loss.backward(inputs=parameters)
    if distributed.is_initialized():
        # By hand, because DistributedDataParallel does not support the gradient penalty.
        for parameter in parameters:
            distributed.all_reduce(parameter.grad)
            parameter.grad /= distributed.get_world_size()
    if clip:
        nn.utils.clip_grad_norm_(parameters, 1.0)
    optimiser.step()


def stack(examples: Sequence[Mapping[str, Any]]) -> Batch:
    return {
        name: torch.from_numpy(np.stack([example[name] for example in examples]))
        for name in examples[0]
    }


def on_device(batch: Batch, device: torch.device) -> Batch:
    return {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}


def side_views(*scenes: Tensor) -> Bytes:
    """A row of pictures for each batch of scenes: the greatest occupancy along y."""
    rows = [scene.float().sum(1).amax(2).flip(-1).flatten(0, 1).T for scene in scenes]
    return np.asarray((torch.cat(rows).clamp(0, 1) * 255).byte().cpu().numpy())
