"""Whether an answer holds all that the masks show, and keeps its boxes out of the way to it."""

from collections.abc import Sequence

import numpy as np

from hidden_support_ros._util.arrays import Mask
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.render import render
from hidden_support_ros.objects.box import distances_to
from hidden_support_ros.objects.model import Body

COVERED = 0.015  # metres from a reported object
BOXED_IN = 0.03  # metres along a ray, from a box to the reading behind it


def coverage(frame: Frame, masked: Mask, reported: Sequence[Body]) -> dict[str, float]:
    """The counts of `uncovered` and `boxed_in`. `reported` is in the camera's frame."""
    rows, columns = np.nonzero(masked & (frame.depth > 0))
    depth = frame.depth[rows, columns]
    points = uncovered = frame.camera.back_project(rows, columns, depth)
    for body in reported:
        uncovered = uncovered[distances_to(body, uncovered) > COVERED]
    boxes = [(model.mesh, pose) for model, pose in reported if model.box]
    entry = render(frame.camera, boxes).depth[rows, columns]
    before = (1 - entry / depth) * np.linalg.norm(points, axis=1)
    return {
        "masked_pixels": len(points),
        "uncovered_pixels": len(uncovered),
        "boxed_in_pixels": int((before >= BOXED_IN).sum()),
    }
