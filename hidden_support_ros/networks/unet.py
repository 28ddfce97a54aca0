"""The generator: one U-Net of 11 convolutions, shared by every method."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

SLOPE = 0.2  # of every leaky rectifier


class UNet(nn.Module):
    """From a grid of channels and a context vector to a logit per class and voxel.

    The first and last layers trade 2x2x2 voxels for channels, so that no other layer runs at the
    full resolution. That is what makes it trainable on a CPU.
    A grid's sides must be multiples of 8.
    """

    def __init__(self, inputs: int, context: int, classes: int, width: int) -> None:
        super().__init__()
        a, b, c = width, 2 * width, 3 * width
        self.enter = _Convolution(inputs, a, 2, stride=2)
        # Equal to feeding the first layer constant channels, without building them.
        self.context = nn.Linear(context, a, bias=False) if context else None
        self.fine = _Convolution(a, a, 3, padding=1)
        self.to_middle = _Convolution(a, b, 3, stride=2, padding=1)
        self.middle = _Convolution(b, b, 3, padding=1)
        self.to_coarse = _Convolution(b, c, 3, stride=2, padding=1)
        self.coarse = _Convolution(c, c, 3, padding=1)
        self.from_coarse = _Upsample(c, b)
        self.middle_again = _Convolution(b, b, 3, padding=1)
        self.from_middle = _Upsample(b, a)
        self.fine_again = _Convolution(a, a, 3, padding=1)
        self.leave = _Upsample(a, classes)
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        nn.init.constant_(self.leave.convolution.get_parameter("bias"), -6.0)  # space is empty
        if self.context is not None:
            nn.init.zeros_(self.context.weight)  # so that weights trained without it carry over

    def forward(self, grid: Tensor, context: Tensor) -> Tensor:
        fine = self.enter(grid)
        if self.context is not None:
            fine = fine + self.context(context)[:, :, None, None, None]
        fine = _residual(self.fine, leaky_relu(fine, SLOPE))
        middle = _residual(self.middle, leaky_relu(self.to_middle(fine), SLOPE))
        coarse = _residual(self.coarse, leaky_relu(self.to_coarse(middle), SLOPE))
        middle = _residual(self.middle_again, middle + leaky_relu(self.from_coarse(coarse), SLOPE))
        fine = _residual(self.fine_again, fine + leaky_relu(self.from_middle(middle), SLOPE))
        return self.leave(fine)


class _Convolution(nn.Conv3d):
    """For one small grid on a CPU, PyTorch passes over oneDNN, which is four times as fast."""

    def forward(self, grid: Tensor) -> Tensor:
        is_plain = grid.is_cpu and grid.dtype == torch.float and not self.training
        if not (is_plain and torch.backends.mkldnn.is_available()):  # type: ignore[no-untyped-call]
            return super().forward(grid)
        form = (cast(tuple[int, ...], self.padding), self.stride, self.dilation, self.groups)
        return torch.mkldnn_convolution(grid, self.weight, self.bias, *form)


class _Upsample(nn.Module):
    """A transposed 2x2x2 convolution, in a form that is several times faster on a CPU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.convolution = _Convolution(inputs, 8 * outputs, 1)

    def forward(self, grid: Tensor) -> Tensor:
        batch, _, x, y, z = grid.shape
        blocks = self.convolution(grid).permute(0, 2, 3, 4, 1).reshape(batch, x, y, z, 2, 2, 2, -1)
        doubled = blocks.permute(0, 1, 4, 2, 5, 3, 6, 7).reshape(batch, 2 * x, 2 * y, 2 * z, -1)
        return doubled.permute(0, 4, 1, 2, 3)


def _residual(layer: nn.Module, grid: Tensor) -> Tensor:
    return grid + leaky_relu(layer(grid), SLOPE)
