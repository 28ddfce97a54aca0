"""How to read a camera's and a segmenter's messages."""

from typing import Any, Literal

from pydantic import field_validator

from hidden_support_ros.config import Config, Group, setting

LabelFit = Literal["same", "stretch", "crop", "letterbox"]


class CameraConfig(Group):
    frame: str = setting("", "The optical frame, if the depth image's header names another")
    axes: Literal["optical", "link", "by_name"] = setting(
        "optical", "Of that frame: z forward, x forward, or z only if 'optical' is in its name"
    )
    rectified: bool = setting(
        False, "The images are rectified: use CameraInfo's p, not its k and d"
    )


class LabelsConfig(Group):
    # ROS cannot tell the type of an empty list, so the default names id 0 as nothing.
    names: tuple[str, ...] = setting(
        ("",), "The class of each label id from 0 up, with '' for none; overrides LabelInfo"
    )
    fit: LabelFit = setting(
        "same", "How the camera image was fitted to a segmentation of another aspect ratio"
    )

    @field_validator("names", mode="before")
    @classmethod
    def _takes_commas_too(cls, given: Any) -> Any:
        return [name.strip() for name in given.split(",")] if isinstance(given, str) else given

    @property
    def by_id(self) -> dict[int, str]:
        return {index: name for index, name in enumerate(self.names) if name}


class SyncConfig(Group):
    tolerance: float = setting(
        0.02, "How far apart the stamps of a depth image and its segmentation may be", "s", (0, 10)
    )
    max_delay: float = setting(
        3.0, "How long a depth image waits for its segmentation and transform", "s", (0.1, 30)
    )


class StreamConfig(Config):
    masks: Literal["classes", "instances", "none"] = setting(
        "classes", "Which masks each depth image waits for"
    )
    camera: CameraConfig = CameraConfig()
    labels: LabelsConfig = LabelsConfig()
    sync: SyncConfig = SyncConfig()


class TopicsConfig(Group):
    depth: str = setting("", "A bag's depth topic; empty finds it by name")
    camera_info: str = setting("", "The depth's CameraInfo")
    segmentation: str = setting("", "The class ids")
    label_info: str = setting("", "The optional LabelInfo")
    instances: str = setting("", "The instance ids")
    instance_info: str = setting("", "The optional LabelInfo that names the instances' classes")
    color: str = setting("", "The optional colour image, to which the depth is registered")
    robot_mask: str = setting("", "The optional mask of the robot")


class RecordingConfig(StreamConfig):
    every: int = setting(
        1, "Of a bag or a BOP scene, answer one frame in this many", within=(1, 10**6)
    )
    world_frame: str = setting("", "A frame of a bag's transforms, with z up, for the answers")
    topics: TopicsConfig = TopicsConfig()
