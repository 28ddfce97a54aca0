"""The robot's own pixels, which say nothing about the heap, and what it holds."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from hidden_support_ros._util.arrays import Mask, Points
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
