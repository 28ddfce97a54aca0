"""Poses and boxes as users write them, in `frame.json` and in the settings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hidden_support_ros._util.arrays import Floats, Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import axes_around, is_rigid, make_pose
from hidden_support_ros.objects.box import Box

MAX_BOX_SIDE = 20.0  # metres


def checked_pose(values: ArrayLike, name: str = "world_from_camera") -> Pose:
    pose = square_matrix(values, 4, name)
    if not is_rigid(pose):
        raise InputError(
            f"{name} is not a rigid, row-major pose; give a rotation without scale or "
            "mirroring, and 0, 0, 0, 1 as the last row"
        )
    if is_rigid(pose, tolerance=1e-5):
        return pose
    return make_pose(axes_around(pose[:3, 2], pose[:3, 0]), pose[:3, 3])


def checked_box(box: Mapping[str, Any], name: str) -> Box:
    try:
        size, pose = np.array(box["size"], float).reshape(3), box["world_from_object"]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{name} must have a size of 3 lengths and a world_from_object") from error
    if box.get("unit", "m") != "m":
        raise InputError(f"{name} is a box, which takes no unit; give its size in metres")
    if not 0 < size.min() <= size.max() <= MAX_BOX_SIDE:
        raise InputError(f"the size of {name} must be in metres, over 0 and up to {MAX_BOX_SIDE:g}")
    return Box(checked_pose(pose, f"the pose of {name}"), size)


def square_matrix(values: ArrayLike, side: int, name: str) -> Floats:
    try:
        return np.asarray_chkfinite(values, dtype=np.float64).reshape(side, side).copy()
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a {side}x{side} matrix of finite numbers") from error
