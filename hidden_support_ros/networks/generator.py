"""A U-Net with its card: from what was seen to the probability of each class in each voxel."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from hidden_support_ros._util.arrays import ClassVolumes, Floats, IdVolume, Indices
from hidden_support_ros.networks.card import LATENT_SIZE, Card, Model
from hidden_support_ros.networks.devices import enough_memory
from hidden_support_ros.networks.fit_channels import FIT_CHANNELS
from hidden_support_ros.networks.partial_grid import FIRST_CLASS, OTHER
from hidden_support_ros.networks.unet import UNet
from hidden_support_ros.networks.weights import open_weights
from hidden_support_ros.objects.library import Library


class Generator(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self._states = FIRST_CLASS + (1 if card.takes_fits else len(card.classes))
        self.channels = self._states + FIT_CHANNELS * card.takes_fits
        context = LATENT_SIZE * card.takes_latent + card.takes_stability
        self.unet = UNet(self.channels, context, len(card.classes), card.width)

    @classmethod
    def load(cls, path: Path, model: Model, device: torch.device) -> "Generator":
        with open_weights(path, model) as (card, tensors):
            generator = cls(card)
            generator.load_state_dict(tensors)
        with enough_memory():
            return generator.to(device, torch.half if device.type == "cuda" else torch.float).eval()

    def adopt(self, card: Card, tensors: Mapping[str, Tensor]) -> None:
        """Take weights that were trained for other classes. A new class starts as their mean."""
        rows = [card.classes.index(c) if c in card.classes else -1 for c in self.card.classes]
        adopted = dict(tensors)
        for name in ("unet.leave.convolution.weight", "unet.leave.convolution.bias"):
            by_class = tensors[name].float().unflatten(0, (8, len(card.classes)))
            with_mean = torch.cat([by_class, by_class.mean(1, keepdim=True)], 1)
            adopted[name] = with_mean[:, rows].flatten(0, 1)
        self.load_state_dict(adopted)

    def encode(self, states: Tensor, fits: Tensor | None) -> Tensor:
        """The input channels, from a batch of partial grids and of fit channels (last)."""
        like = self.unet.enter.weight
        one_hot = torch.eye(self._states, self.channels, device=like.device, dtype=like.dtype)
        channels = one_hot[states.long()]
        if fits is not None:
            channels[..., self._states :] = fits
        return channels.permute(0, 4, 1, 2, 3)

    def forward(self, channels: Tensor, latent: Tensor, stability: Tensor) -> Tensor:
        """Logits. A model ignores the inputs that its card does not take."""
        context = latent[:, : LATENT_SIZE * self.card.takes_latent]
        if self.card.takes_stability:
            context = torch.cat([context, stability[:, None]], 1)
        return self.unet(channels, context)

    @torch.inference_mode()
    def sample(
        self,
        states: IdVolume,
        fits: Annotated[Floats, "x y z 4"] | None,
        latents: Annotated[Floats, "samples 8"],
        stability: float,
    ) -> ClassVolumes:
        """Occupancy as (class, x, y, z), averaged over the latent vectors, which are one batch."""
        like = self.unet.enter.weight
        with enough_memory():
            given = None if fits is None else torch.from_numpy(fits).to(like)[None]
            channels = self.encode(torch.from_numpy(states).to(like.device)[None], given)
            latent = torch.from_numpy(latents).to(like)
            occupancy = self(
                channels, latent, latent.new_full((len(latents),), stability)
            ).sigmoid_()
            # The one copy back is the only time that the host waits for a GPU.
            return np.asarray(occupancy.mean(0).contiguous().cpu().float().numpy())


def states_of_classes(card: Card, library: Library) -> Indices:
    """The state of a partial grid that each class of the library shows as."""
    if card.takes_fits:  # the fits carry the shapes, so this serves classes that it never met
        return np.full(len(library), FIRST_CLASS, np.uint8)
    states = {name: FIRST_CLASS + index for index, name in enumerate(card.classes)}
    return np.array([states.get(name, OTHER) for name in library.names], np.uint8)
