"""Losses over voxel scenes, which are occupancy as (batch, class, x, y, z)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

PENALTY_WEIGHT = 10.0  # Gulrajani et al.'s
_EASY_STRIDE = 13  # shares no factor with a grid's side


def expand(classes: Tensor, occupancy: Tensor, count: int) -> Tensor:
    """A channel per class, from a batch of semantic occupancy. Classes overlap where objects do."""
    return _per_class(classes.movedim(1, -1), occupancy.movedim(1, -1), count).movedim(-1, 1)


def _per_class(classes: Tensor, occupancy: Tensor, count: int) -> Tensor:
    channels = occupancy.new_zeros(*occupancy.shape[:-1], count)
    for rank in (slice(1, 2), slice(0, 1)):  # the nearest last, so that it wins within a class
        channels.scatter_(-1, classes[..., rank].long(), occupancy[..., rank])
    return channels


def cross_entropy(logits: Tensor, classes: Tensor, occupancy: Tensor, easy: Tensor) -> Tensor:
    """Summed over each scene and averaged over the batch.

    `easy` marks voxels that are plainly empty. They are most of a grid, so a few stand for all.
    """
    easy = easy.flatten()
    kept = ~easy
    kept[int(torch.randint(_EASY_STRIDE, ())) :: _EASY_STRIDE] = True
    chosen = kept.nonzero()[:, 0]
    rows = [
        t.movedim(1, -1).flatten(0, 3).index_select(0, chosen) for t in (logits, classes, occupancy)
    ]
    wanted = _per_class(rows[1], rows[2], logits.shape[1])
    weights = torch.where(easy[chosen], float(_EASY_STRIDE), 1.0)[:, None]
    total = binary_cross_entropy_with_logits(rows[0].float(), wanted, weights, reduction="sum")
    return total / len(logits)


def gradient_penalty(
    critic: Callable[..., Tensor], first: list[Tensor], second: list[Tensor], two_sided: bool = True
) -> Tensor:
    """The Lipschitz constraint of WGAN-GP, between two batches of the critic's inputs."""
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
