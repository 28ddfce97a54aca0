"""What a real depth camera and segmenter do to a perfect frame."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from hidden_support_ros._util.arrays import Floats
from hidden_support_ros.frame import Frame

_EDGE = 0.015  # metres: a larger step between neighbours is an object's outline


@dataclass(frozen=True)
class SensorNoise:
    """Depth errors are deviations in metres at 1 m, and grow with the square of the range."""

    speckle: float = 0.002  # independent from pixel to pixel
    warp: float = 0.001  # smooth over tens of pixels
    holes: float = 0.015  # the share of the image lost in patches
    edge_loss: float = 0.4  # the share of outline pixels lost
    raggedness: float = 1.0  # how far mask borders wander, in pixels at a width of 640
    grain: float = 3.0  # the deviation of a colour, in levels of 255

    def apply(self, frame: Frame, rng: np.random.Generator) -> Frame:
        depth, (height, width) = frame.depth, frame.depth.shape

        def smooth(cells_across: int) -> Floats:
            """Noise of about unit deviation whose features are a cell wide."""
            coarse = rng.standard_normal((cells_across * height // width, cells_across), np.float32)
            grown = Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR)
            return np.asarray(grown) * 1.5

        speckle = rng.standard_normal(depth.shape, np.float32)
        noisy = depth + depth**2 * (self.speckle * speckle + self.warp * smooth(16))
        steps = np.maximum(
            np.abs(np.diff(depth, axis=0, append=depth[-1:])),
            np.abs(np.diff(depth, axis=1, append=depth[:, -1:])),
        )
        noisy[(steps > _EDGE) & (rng.random(depth.shape, np.float32) < self.edge_loss)] = 0
        patches = smooth(64)
        noisy[patches > np.quantile(patches[::4, ::4], 1 - self.holes)] = 0

        wander = self.raggedness * width / 640
        rows = np.rint(np.arange(height)[:, None] + wander * smooth(128)).clip(0, height - 1)
        columns = np.rint(np.arange(width) + wander * smooth(128)).clip(0, width - 1)
        sources = rows.astype(np.int32), columns.astype(np.int32)
        instances = None if frame.instances is None else frame.instances[sources]
        if (color := frame.color) is not None:  # from its own stream, so that it alters no depth
            grain = self.grain * rng.spawn(1)[0].standard_normal(color.shape, np.float32)
            color = np.rint(color + grain).clip(0, 255).astype(np.uint8)
        labels = frame.labels[sources]
        return replace(frame, depth=noisy, labels=labels, instances=instances, color=color)
