"""Losses over voxel scenes, which are occupancy as (batch, class, x, y, z)."""

from collections.abc import Callable

import torch
from torch import Tensor

PENALTY_WEIGHT = 10.0  # Gulrajani et al.'s
_EASY_STRIDE = 13  # shares no factor with a grid's side


def expand(classes: Tensor, occupancy: Tensor, count: int) -> Tensor:
    """A channel per class, from a class index and an occupancy per voxel."""
    channels = occupancy.new_zeros(*occupancy.shape, count)
    return channels.scatter_(-1, classes.long()[..., None], occupancy[..., None]).movedim(-1, 1)


def cross_entropy(logits: Tensor, classes: Tensor, occupancy: Tensor, easy: Tensor) -> Tensor:
    """Summed over each scene and averaged over the batch.

    `easy` marks voxels that are plainly empty. They are most of a grid, so a few stand for all.
    """
    easy = easy.flatten()
    offset = int(torch.randint(_EASY_STRIDE, ()))
    kept = ~easy
    kept[offset::_EASY_STRIDE] = True
    chosen = kept.nonzero()[:, 0]
    rows = logits.movedim(1, -1).flatten(0, 3).index_select(0, chosen).float()
    filled = occupancy.flatten()[chosen]
    right = rows.gather(1, classes.flatten()[chosen, None].long() + 1)[:, 0]
    losses = rows.logsumexp(1) - filled * right - (1 - filled) * rows[:, 0]
    return (losses * torch.where(easy[chosen], _EASY_STRIDE, 1)).sum() / len(logits)


def gradient_penalty(
    critic: Callable[..., Tensor], first: list[Tensor], second: list[Tensor], two_sided: bool = True
) -> Tensor:
    """The Lipschitz constraint of WGAN-GP, on the line between two batches of the critic's inputs."""
    share = torch.rand(len(first[0]), device=first[0].device)
    mixed = [
        torch.lerp(a.float(), b.float(), share.view(-1, *[1] * (a.ndim - 1)))
        .detach()
        .requires_grad_()
        for a, b in zip(first, second, strict=True)
    ]
    gradients = torch.autograd.grad(critic(*mixed).sum(), mixed, create_graph=True)
    squares = [gradient.square().sum(tuple(range(1, gradient.ndim))) for gradient in gradients]
    excess = (torch.stack(squares).sum(0) + 1e-12).sqrt() - 1
    return PENALTY_WEIGHT * (excess if two_sided else excess.relu()).square().mean()
