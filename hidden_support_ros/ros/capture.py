"""The messages of one moment, and the `Frame` that they make."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from hidden_support_ros.arrays import Bytes, Floats, Ints
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame, checked_labels
from hidden_support_ros.ros.calibration import calibration_of
from hidden_support_ros.ros.config import LabelFit, NodeConfig
from hidden_support_ros.ros.images import color_of, depth_of, labels_of

UNLABELLED = 65535  # as in vision_msgs/LabelInfo; 0 may be a class


@dataclass(frozen=True, eq=False)
class Capture:
    header: Header  # of the answer: the depth's stamp, and the world or else the camera frame
    taken_at: float  # on `time.monotonic`
    depth: Image
    labels: Image
    info: CameraInfo
    label_names: Mapping[int, str]
    world_from_camera: Floats | None = None
    color: Image | None = None

    def frame(self, config: NodeConfig) -> Frame:
        """Depth and labels as one pinhole camera sees them. Raises `InputError`."""
        depth = depth_of(self.depth)
        calibration = calibration_of(self.info, depth.shape, config.camera.rectified)
        labels = registered_labels(labels_of(self.labels), depth.shape, config.labels.fit)
        return Frame.create(
            calibration.undistort(depth, outside=0),
            calibration.undistort(labels, outside=UNLABELLED),
            self.label_names,
            calibration.camera.K,
            self.world_from_camera,
        )

    def picture(self, config: NodeConfig) -> Bytes | None:
        """The colour image, registered to `frame`. Raises `InputError`."""
        if self.color is None:
            return None
        shape = (self.depth.height, self.depth.width)
        color = color_of(self.color)
        rows, columns = _nearest_pixels(color.shape, shape, "stretch")
        calibration = calibration_of(self.info, shape, config.camera.rectified)
        return calibration.undistort(color[np.ix_(rows, columns)], outside=0)


def registered_labels(labels: Ints, shape: tuple[int, ...], fit: LabelFit) -> Ints:
    """One id per depth pixel, undoing the way the segmenter fitted its input."""
    if fit == "same":
        try:
            return checked_labels(labels, shape)
        except InputError as error:
            checked_labels(labels, labels.shape[:2])  # raises if the shape is not the cause
            raise InputError(f"{error}, or set labels.fit to stretch, crop or letterbox") from error
    ids = checked_labels(labels, labels.shape[:2])
    rows, columns = _nearest_pixels(ids.shape, shape, fit)
    bordered = np.pad(ids, 1, constant_values=UNLABELLED)
    return bordered[np.ix_(rows.clip(-1, ids.shape[0]) + 1, columns.clip(-1, ids.shape[1]) + 1)]


def _nearest_pixels(fitted: tuple[int, ...], shape: tuple[int, ...], fit: LabelFit) -> list[Ints]:
    """The row and column in a fitted image of each row and column. Centres coincide."""
    scales = [fitted[axis] / shape[axis] for axis in (0, 1)]
    if fit != "stretch":
        scales = [max(scales) if fit == "crop" else min(scales)] * 2
    return [
        np.floor((np.arange(size) + 0.5 - size / 2) * scale + fitted_size / 2).astype(int)
        for size, fitted_size, scale in zip(shape, fitted[:2], scales, strict=True)
    ]
