"""One view of a heap: the input of the pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hidden_support_ros._util.arrays import (
    ColorImage,
    DepthImage,
    IdImage,
    Mask,
    Pose,
)
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.documents import checked_box, checked_pose, square_matrix
from hidden_support_ros.objects.fixtures import boxes_of_fixtures

MAX_PIXELS = 4096 * 2160
PLAUSIBLE_DEPTH = (0.2, 6.0)  # metres, for the median reading


@dataclass(frozen=True, eq=False)
class Frame:
    """Registered depth, any masks, and what is known of the cell. `create` checks raw arrays."""

    depth: DepthImage  # 0 is no reading
    labels: IdImage  # int32 class id per pixel; all 0 and with no names if there is no such mask
    label_names: Mapping[int, str]
    camera: Camera
    world_from_camera: Pose | None = None  # the world has z up
    color: ColorImage | None = None  # RGB, at any resolution
    robot: Mask | None = None  # the pixels that show the robot, as does a label named "robot"
    instances: IdImage | None = None  # an id for each object, and 0 for none
    instance_names: Mapping[int, str] = field(default_factory=dict)  # their classes, where known
    floor_height: float | None = None  # these three are in the world
    region: Box | None = None  # objects are sought only inside it
    fixtures: tuple[Box, ...] = ()  # known to be there, and never moving

    def __post_init__(self) -> None:
        is_described = self.floor_height is not None or self.region or self.fixtures
        if is_described and self.world_from_camera is None:
            raise InputError("floor_height, region and fixtures need world_from_camera")

    @classmethod
    def create(
        cls,
        depth: ArrayLike,
        labels: ArrayLike | None,
        label_names: Mapping[int, str] | None,
        K: ArrayLike,
        world_from_camera: ArrayLike | None = None,
        color: ColorImage | None = None,
        robot: ArrayLike | None = None,
        *,
        instances: ArrayLike | None = None,
        instance_names: Mapping[int, str | None] | None = None,
        floor_height: float | None = None,
        region: Mapping[str, Any] | None = None,
        fixtures: Sequence[Mapping[str, Any]] = (),
    ) -> "Frame":
        """Depth is in metres, with 0, NaN or infinity for no reading. Raises `InputError`."""
        metres = checked_depth(depth)
        shape = metres.shape
        if floor_height is not None and not np.isfinite(floor_height):
            raise InputError("floor_height must be a finite number of metres")
        return cls(
            metres,
            np.zeros(shape, np.int32) if labels is None else checked_labels(labels, shape),
            {} if labels is None else dict(label_names or {}),
            checked_camera(K, shape),
            None if world_from_camera is None else checked_pose(world_from_camera),
            color,
            None if robot is None else checked_labels(robot, shape) != 0,
            None if instances is None else checked_labels(instances, shape),
            {key: name for key, name in (instance_names or {}).items() if name},
            floor_height,
            None if region is None else checked_box(region, "region"),
            boxes_of_fixtures(fixtures),
        )

    def scaled(self, factor: float) -> "Frame":
        """With all that it shows and describes enlarged about the camera."""
        if factor == 1:
            return self
        eye = np.zeros(3) if self.world_from_camera is None else self.world_from_camera[:3, 3]
        height = self.floor_height
        return replace(
            self,
            depth=self.depth * np.float32(factor),
            floor_height=None if height is None else eye[2] + factor * (height - eye[2]),
            region=self.region and self.region.scaled(factor, eye),
            fixtures=tuple(box.scaled(factor, eye) for box in self.fixtures),
        )

    def with_images_of(self, other: "Frame") -> "Frame":
        """Another view of the same cell, with only the kinds of image that this one has."""
        return replace(
            self,
            depth=other.depth,
            labels=other.labels * self.has_labels,
            label_names=other.label_names if self.has_labels else {},
            instances=None if self.instances is None else other.instances,
            instance_names={},
            color=None if self.color is None else other.color,
            robot=other.robot,
        )

    @property
    def has_labels(self) -> bool:
        return bool(self.label_names or self.labels.any())


def check_image_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(
            f"the image is {width}x{height}; scale it to the limit, 1 to {MAX_PIXELS} pixels"
        )


def same_aspect(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return abs(shape[1] * other[0] / (shape[0] * other[1]) - 1) <= 0.01


def checked_depth(depth: ArrayLike) -> DepthImage:
    values = np.asarray(depth, dtype=np.float32)
    if values.ndim != 2:
        raise InputError(f"depth must have one channel, but its shape is {values.shape}")
    check_image_size(values.shape[1], values.shape[0])
    metres = np.fmax(values, 0, order="C")
    metres[metres == np.inf] = 0
    sample = metres.ravel()[
        :: 23 if metres.size > 10_000 else 1
    ]  # a prime, to miss no grid of holes
    if not sample.any():
        raise InputError("the depth image has no readings; check the camera and its range")
    median = float(np.median(sample[sample > 0]))
    if not PLAUSIBLE_DEPTH[0] <= median <= PLAUSIBLE_DEPTH[1]:
        raise InputError(
            f"the median depth is {median:.4g} m, outside {PLAUSIBLE_DEPTH[0]} to "
            f"{PLAUSIBLE_DEPTH[1]} m; check the depth's unit or scale"
        )
    return metres


def checked_labels(labels: ArrayLike, shape: tuple[int, ...]) -> IdImage:
    """One id per depth pixel. Grey stored as RGB and other resolutions are accepted."""
    ids = np.asarray(labels)
    if ids.ndim == 3 and (ids[..., :3] == ids[..., :1]).all():
        ids = ids[..., 0]
    if ids.ndim != 2 or ids.dtype.kind not in "iub" or ids.size == 0:
        raise InputError("labels must be one whole-number class id per pixel, not colours")
    if ids.shape != shape:
        if not same_aspect(ids.shape, shape):
            raise InputError(
                f"labels are {ids.shape[1]}x{ids.shape[0]} and depth is {shape[1]}x{shape[0]}: "
                "the aspect ratios differ; register the labels to the depth"
            )
        rows, columns = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for new, old in zip(shape, ids.shape, strict=True)
        )
        ids = ids[np.ix_(rows, columns)]
    return np.ascontiguousarray(ids, dtype=np.int32)


def checked_camera(K: ArrayLike, shape: tuple[int, ...]) -> Camera:
    matrix = square_matrix(K, 3, "K")
    camera = Camera.from_matrix(matrix, shape[1], shape[0])
    if min(camera.fx, camera.fy) <= 0:
        raise InputError("K has no positive focal length; calibrate the camera")
    if not np.allclose(matrix[2], [0, 0, 1]):
        raise InputError("K must be row-major, with 0, 0, 1 as its last row")
    if min(camera.fx, camera.fy) < camera.width / 10:
        raise InputError(f"K has a focal length of {camera.fx:g}; it must be in pixels")
    return camera
