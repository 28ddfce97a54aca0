"""What the user says of the cell, in a frame and in the settings, as one description."""

from dataclasses import replace

import numpy as np

from hidden_support_ros.config import Config
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.documents import checked_box
from hidden_support_ros.objects.fixtures import boxes_of_fixtures

_SAME = 1e-6  # files round poses to seven digits


def described(frame: Frame, config: Config) -> Frame:
    """The frame's own floor and region win, and fixtures add up. Twice is the same as once."""
    settings = config.model_dump(include={"floor_height", "region", "fixtures"})
    given = [name for name, value in settings.items() if value not in (None, ())]
    if not given:
        return frame
    if frame.world_from_camera is None:
        raise InputError(
            f"the settings give {' and '.join(given)} in the world, but the frame has no camera "
            "pose; give world_from_camera in frame.json, or world_frame for a bag or the node"
        )
    boxes = boxes_of_fixtures(config.fixtures)
    return replace(
        frame,
        floor_height=config.floor_height if frame.floor_height is None else frame.floor_height,
        region=frame.region or (checked_box(config.region, "region") if config.region else None),
        fixtures=frame.fixtures + _not_among(boxes, frame.fixtures),
    )


def _not_among(boxes: tuple[Box, ...], others: tuple[Box, ...]) -> tuple[Box, ...]:
    taken = np.reshape([other.corners for other in others], (-1, 8, 3))
    return tuple(box for box in boxes if (abs(taken - box.corners).max(axis=(1, 2)) > _SAME).all())
