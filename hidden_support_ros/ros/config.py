"""The node's settings: those of the pipeline, and how to read and feed a robot."""

from typing import Literal

from pydantic import field_validator, model_validator

from hidden_support_ros.config import Group, setting
from hidden_support_ros.inputs.config import StreamConfig
from hidden_support_ros.ros.camera_clock import ClockKind

NO_CELL = {"floor_height": None, "region": None, "fixtures": ()}


class PlanningSceneConfig(Group):
    updates: Literal["on_request", "continuous", "never"] = setting(
        "on_request", "When answers go to MoveIt; on_request also sends the first by itself"
    )
    id_prefix: str = setting(
        "hidden_support/", "Starts the id of our collision objects; no other id is ever touched"
    )
    tolerance: float = setting(
        0.01, "An object that moved less than this has not changed", "m", (0, 0.1)
    )
    min_probability: float = setting(
        0.25, "Hidden objects less likely than this are no obstacles", within=(0.0, 1.0)
    )
    timeout: float = setting(
        5.0, "How long MoveIt may take to reply, or to be found at the start", "s", (0.1, 600)
    )
    not_fixtures: str = setting(
        "", "Ids of your objects that are no fixtures, with commas between; * matches anything"
    )

    @field_validator("id_prefix")
    @classmethod
    def _claims_only_our_objects(cls, prefix: str) -> str:
        if not prefix:
            raise ValueError("an empty prefix would claim every object in the planning scene")
        return prefix

    @property
    def patterns(self) -> list[str]:
        return [pattern.strip() for pattern in self.not_fixtures.split(",")]


class RobotConfig(Group):
    use_description: bool = setting(True, "Mask the robot from robot_description and tf2")
    padding: float = setting(
        0.02, "A reading this near to a link's surface is the robot's", "m", (0, 0.2)
    )


class NodeConfig(StreamConfig):
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager")
    world_frame: str = setting(
        "world", "The frame of the answers, with z up; '' answers in the camera frame without tf2"
    )
    max_rate: float = setting(5.0, "Most frames answered per second", "Hz", (0.01, 100))
    request_timeout: float = setting(
        20.0, "How long ~/imagine waits for a new answer", "s", (0.1, 600)
    )
    memory: bool = setting(True, "Keep ids, covered objects and guesses from frame to frame")
    save_folder: str = setting("~/hidden_support_frames", "Where ~/save_frame writes frame folders")
    camera_clock: ClockKind = setting(
        "auto", "Whether the stamps are from the node's clock, and so tell an image's age"
    )
    publish_tf: bool = setting(False, "Broadcast a frame for each object, named as in MoveIt")
    robot: RobotConfig = RobotConfig()
    planning_scene: PlanningSceneConfig = PlanningSceneConfig()

    @model_validator(mode="after")
    def _has_a_world_for_its_cell(self) -> "NodeConfig":
        given = [name for name, none in NO_CELL.items() if getattr(self, name) != none]
        if given and not self.world_frame:
            raise ValueError(f"{' and '.join(given)} must be in a world; set world_frame")
        return self

    def without_cell(self) -> "NodeConfig":
        """The node puts the cell into each frame, along with MoveIt's fixtures."""
        return self.model_copy(update=NO_CELL)
