"""The critic and the stability scorer: one DCGAN-style design with weight normalisation."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torch.nn.utils.parametrizations import weight_norm

from hidden_support_ros.networks.unet import SLOPE

_CONTACT_GAIN = 4  # contacts fill few voxels, and only by half


class Critic(nn.Module):
    """One number for a scene, given as occupancy per class, and for what it is conditioned on."""

    def __init__(self, classes: int, width: int, conditions: int = 0, context: int = 0) -> None:
        super().__init__()
        self.enter = _convolution(2 + classes + conditions, width, 2, stride=2)
        self.floor = nn.Parameter(torch.zeros(width))  # marks the layer that touches the table
        self.context = nn.Linear(context, width, bias=False) if context else None
        self.layers = nn.ModuleList(
            [
                _convolution(width, width, 3, padding=1),
                _convolution(width, 2 * width, 4, stride=2, padding=1),
                _convolution(2 * width, 4 * width, 4, stride=2, padding=1),
            ]
        )
        self.leave = _convolution(4 * width, 1, 1)

    def forward(
        self, scene: Tensor, condition: Tensor | None = None, context: Tensor | None = None
    ) -> Tensor:
        # Shape and contact regardless of class, so that what is learnt of one serves for all.
        shape = scene.amax(1, keepdim=True)
        contact = _CONTACT_GAIN * (scene.sum(1, keepdim=True) - shape)
        channels = [shape, contact, scene] + ([] if condition is None else [condition])
        features = self.enter(torch.cat(channels, 1))
        lowest = torch.arange(features.shape[-1], device=features.device) == 0
        offsets = self.floor[:, None, None, None] * lowest
        if self.context is not None:
            offsets = offsets + self.context(context)[:, :, None, None, None]
        features = features + offsets.to(features.dtype)
        for layer in self.layers:
            features = layer(leaky_relu(features, SLOPE))
        flaws = self.leave(leaky_relu(features, SLOPE)).float().flatten(1)
        # A soft minimum over places: a scene is as good as its worst part, wherever that is.
        return -flaws.logsumexp(1)


class StabilityScorer(nn.Module):
    """Higher for stable scenes; of zero mean and unit deviation over its training set."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.critic = Critic(classes, width)
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("deviation", torch.ones(()))

    def forward(self, scene: Tensor) -> Tensor:
        return (self.critic(scene) - self.mean) / self.deviation


def _convolution(inputs: int, outputs: int, size: int, **options: Any) -> nn.Module:
    layer = nn.Conv3d(inputs, outputs, size, **options)
    nn.init.kaiming_normal_(layer.weight, a=SLOPE)
    return weight_norm(layer)
