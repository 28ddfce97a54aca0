"""The settings of `hidden-support imagine`: those of the pipeline, and how to read recordings."""

from hidden_support_ros.config import Group, setting
from hidden_support_ros.streams.config import StreamConfig


class TopicsConfig(Group):
    depth: str = setting("", "A bag's depth topic; empty finds it by name")
    camera_info: str = setting("", "The depth's CameraInfo")
    segmentation: str = setting("", "The class ids")
    label_info: str = setting("", "The optional LabelInfo")
    robot_mask: str = setting("", "The optional mask of the robot")


class RecordingConfig(StreamConfig):
    every: int = setting(
        1, "Of a bag or a BOP scene, answer one frame in this many", within=(1, 10**6)
    )
    world_frame: str = setting("", "A frame of a bag's transforms, with z up, for the answers")
    topics: TopicsConfig = TopicsConfig()
