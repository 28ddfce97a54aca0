"""The robot's own pixels, which say nothing about the heap, and what it holds."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from hidden_support_ros._util.arrays import DepthImage, Mask, Points
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.objects.model import Body

_FRINGE = 0.012  # radians: how far the arm may show beyond its mask
_GRIP = 0.03  # metres: the fingers themselves are often out of sight
_POINTS = 4000


class Robot(NamedTuple):
    pixels: Mask
    points: Points  # some of them, in the camera frame

    def holds(self, body: Body) -> bool:
        """`body` is in the camera frame."""
        return bool((signed_distances(body.model.field, body.pose, self.points) < _GRIP).any())


def is_robot(label: str) -> bool:
    return label.strip().casefold() == "robot"


def find_robot(frame: Frame, labelled: Mask) -> Robot | None:
    """The mask is widened, except over the `labelled` pixels of objects."""
    ids = [key for key, name in frame.label_names.items() if is_robot(name)]
    masks = [frame.labels == key for key in ids] + ([] if frame.robot is None else [frame.robot])
    masks += [
        frame.instances == key for key, name in frame.instance_names.items() if is_robot(name)
    ]
    if not masks or not (mask := np.logical_or.reduce(masks)).any():
        return None
    read = np.flatnonzero(mask & (frame.depth > 0))
    rows, columns = np.divmod(read[:: len(read) // _POINTS + 1], frame.camera.width)
    points = frame.camera.back_project(rows, columns, frame.depth[rows, columns])
    widened = maximum_filter(mask, 2 * round(_FRINGE * frame.camera.fx) + 1)
    return Robot(mask | (widened & ~labelled), points)


@kernel
def readings_on(
    drawn: DepthImage, focal: float, padding: float, depth: DepthImage, stride: int, border: int
) -> Mask:
    """The pixels that read within `padding` of a drawn surface on each axis, or read nothing there.

    `drawn` has every `stride`th pixel of `depth`, and `border` more on each side.
    """
    nearest, farthest = drawn, np.where(np.isfinite(drawn), drawn, np.float32(0))
    for _ in range(2):  # along the rows, and then along the columns
        near, far = np.full_like(nearest, np.inf), np.zeros_like(farthest)
        for row, column in np.ndindex(nearest.shape):
            if farthest[row, column]:
                low, high = nearest[row, column], farthest[row, column]
                reach = int(padding * focal / low) + 1
                for other in range(max(column - reach, 0), min(column + reach + 1, near.shape[1])):
                    near[row, other] = min(near[row, other], low)
                    far[row, other] = max(far[row, other], high)
        nearest, farthest = near.T.copy(), far.T.copy()
    mask = np.zeros(depth.shape, np.bool_)
    for row in range(depth.shape[0]):
        lows, highs = nearest[row // stride + border], farthest[row // stride + border]
        for column in range(depth.shape[1]):
            z, at = depth[row, column], column // stride + border
            if highs[at]:  # a face that is seen edge on goes deeper than the pixels drawn of it
                mask[row, column] = z == 0 or lows[at] - padding < z < highs[at] + 2 * padding
    return mask
