"""The messages of one moment, and the `Frame` that they make."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from hidden_support_ros._util.arrays import ColorImage, IdImage, Ints, Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame, checked_labels, same_aspect
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.inputs import Message
from hidden_support_ros.inputs.camera_info import Intrinsics, intrinsics_of
from hidden_support_ros.inputs.config import CameraConfig, LabelFit, StreamConfig
from hidden_support_ros.inputs.images import color_of, depth_of, labels_of
from hidden_support_ros.inputs.pairing import seconds_of

UNLABELLED = 65535  # as in vision_msgs/LabelInfo; 0 may be a class
_LINK_FROM_OPTICAL = make_pose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


@dataclass(frozen=True, eq=False)
class Capture:
    header: Message  # of the answer: the depth's stamp, and the world or else the camera frame
    taken_at: float  # on `time.monotonic`
    depth: Message
    labels: Message | None  # class ids
    info: Message
    label_names: Mapping[int, str]
    world_from_mount: Pose | None = None  # the mount is the camera's frame in tf2
    color: Message | None = None
    robot: Message | None = None
    instances: Message | None = None  # an id for each object
    instance_names: Mapping[int, str] = field(default_factory=dict)

    def mount_from_camera(self, config: CameraConfig) -> Pose:
        named = "optical" in (config.frame or self.depth.header.frame_id)
        is_optical = config.axes == "optical" or (config.axes == "by_name" and named)
        return np.eye(4) if is_optical else _LINK_FROM_OPTICAL

    def frame(self, config: StreamConfig) -> Frame:
        """Depth, masks and colour as one pinhole camera sees them. Raises `InputError`."""
        depth, mount = depth_of(self.depth), self.world_from_mount
        intrinsics = intrinsics_of(self.info, depth.shape, config.camera.rectified)

        def ids_of(mask: Message) -> IdImage:
            ids = registered_labels(labels_of(mask), depth.shape, config.labels.fit)
            return intrinsics.undistort(ids, outside=UNLABELLED)

        color = self._color_as_evidence(config, depth.shape)
        instances = robot = None
        if self.instances is not None:
            ids = ids_of(self.instances)
            instances = np.where((ids < 0) | (ids == UNLABELLED), 0, ids)
        if self.robot is not None:
            robot = intrinsics.undistort(checked_labels(labels_of(self.robot), depth.shape), 0)
        return Frame.create(
            intrinsics.undistort(depth, outside=0),
            None if self.labels is None else ids_of(self.labels),
            self.label_names,
            intrinsics.camera.K,
            None if mount is None else mount @ self.mount_from_camera(config.camera),
            None if color is None else _resampled(color, intrinsics),
            robot,
            instances=instances,
            instance_names=None if instances is None else self.instance_names,
        )

    def picture(self, config: StreamConfig, frame: Frame) -> ColorImage | None:
        """The colour on the frame's pixels, even if it is no evidence. Raises `InputError`."""
        if self.color is None:
            return None
        intrinsics = intrinsics_of(self.info, frame.depth.shape, config.camera.rectified)
        return _resampled(color_of(self.color), intrinsics)

    def _color_as_evidence(self, config: StreamConfig, shape: tuple[int, ...]) -> ColorImage | None:
        """Edges from another moment or another lens would cut objects in two."""
        if self.color is None:
            return None
        lag = seconds_of(self.color.header.stamp) - seconds_of(self.depth.header.stamp)
        if abs(lag) <= config.sync.tolerance:
            with suppress(InputError):  # a frame can do without
                return registered_color(self.color, self.depth, shape, config.camera)
        return None


def registered_color(
    color: Message, depth: Message, shape: tuple[int, ...], config: CameraConfig
) -> ColorImage:
    """Raises `InputError` unless the depth is registered to it, as far as the messages tell."""
    own, other = color.header.frame_id, depth.header.frame_id
    if own not in (other, config.frame or other):
        raise InputError(
            f"the colour is in frame {own!r} and the depth in {other!r}; register the depth to it"
        )
    pixels = color_of(color)
    if not same_aspect(pixels.shape, shape):
        raise InputError("the aspect ratios of colour and depth differ; register the depth to it")
    return pixels


def _resampled(color: ColorImage, intrinsics: Intrinsics) -> ColorImage:
    shape = (intrinsics.camera.height, intrinsics.camera.width)
    rows, columns = _nearest_pixels(color.shape, shape, "stretch")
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
