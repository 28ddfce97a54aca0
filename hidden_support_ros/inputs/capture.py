"""The messages of one moment, and the `Frame` that they make."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hidden_support_ros._util.arrays import ColorImage, IdImage, Ints, Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame, checked_labels
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.inputs import Message
from hidden_support_ros.inputs.camera_info import intrinsics_of
from hidden_support_ros.inputs.config import CameraConfig, LabelFit, StreamConfig
from hidden_support_ros.inputs.images import color_of, depth_of, labels_of

UNLABELLED = 65535  # as in vision_msgs/LabelInfo; 0 may be a class
_LINK_FROM_OPTICAL = make_pose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


@dataclass(frozen=True, eq=False)
class Capture:
    header: Message  # of the answer: the depth's stamp, and the world or else the camera frame
    taken_at: float  # on `time.monotonic`
    depth: Message
    labels: Message
    info: Message
    label_names: Mapping[int, str]
    world_from_mount: Pose | None = None  # the mount is the camera's frame in tf2
    color: Message | None = None
    robot: Message | None = None

    def mount_from_camera(self, config: CameraConfig) -> Pose:
        named = "optical" in (config.frame or self.depth.header.frame_id)
        is_optical = config.axes == "optical" or (config.axes == "by_name" and named)
        return np.eye(4) if is_optical else _LINK_FROM_OPTICAL

    def frame(self, config: StreamConfig) -> Frame:
        """Depth and labels as one pinhole camera sees them. Raises `InputError`."""
        depth, mount = depth_of(self.depth), self.world_from_mount
        intrinsics = intrinsics_of(self.info, depth.shape, config.camera.rectified)
        labels = registered_labels(labels_of(self.labels), depth.shape, config.labels.fit)
        robot = None
        if self.robot is not None:
            robot = intrinsics.undistort(checked_labels(labels_of(self.robot), depth.shape), 0)
        return Frame.create(
            intrinsics.undistort(depth, outside=0),
            intrinsics.undistort(labels, outside=UNLABELLED),
            self.label_names,
            intrinsics.camera.K,
            None if mount is None else mount @ self.mount_from_camera(config.camera),
            robot=robot,
        )

    def picture(self, config: StreamConfig, frame: Frame) -> ColorImage | None:
        """The colour image, registered to the frame. Raises `InputError`."""
        if self.color is None:
            return None
        color = color_of(self.color)
        rows, columns = _nearest_pixels(color.shape, frame.depth.shape, "stretch")
        intrinsics = intrinsics_of(self.info, frame.depth.shape, config.camera.rectified)
        return intrinsics.undistort(color[np.ix_(rows, columns)], outside=0)


def names_in(label_info: Message) -> dict[int, str]:
    return {entry.class_id: entry.class_name for entry in label_info.class_map}


def registered_labels(labels: IdImage, shape: tuple[int, ...], fit: LabelFit) -> IdImage:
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
