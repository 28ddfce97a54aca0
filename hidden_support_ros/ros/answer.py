"""One frame's scene, placed in the frame that consumers asked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hidden_support_ros.cell.description import described
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.inputs.capture import Capture
from hidden_support_ros.memory import Memory
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.fixtures import Placed, Verdict, with_fixtures
from hidden_support_ros.ros.messages import stamp_text
from hidden_support_ros.scene import Scene

CALIBRATION = "calibration"
_NOT_OF_SIGHT = (CALIBRATION, "scale", "unfinished")  # these do not say that something was missed


class Question(NamedTuple):
    """A capture, and the user's objects in the planning scene at that time."""

    capture: Capture
    objects: tuple[Placed, ...]

    def frame(self, config: NodeConfig) -> tuple[Frame, Mapping[str, Verdict]]:
        """With all that the settings and MoveIt say of the cell. Raises `InputError`."""
        return with_fixtures(described(self.capture.frame(config), config), self.objects)


@dataclass(frozen=True, eq=False)
class Answer:
    capture: Capture
    frame: Frame
    scene: Scene  # its world is the frame of `capture.header`
    verdicts: Mapping[str, Verdict]  # on the user's objects in the planning scene

    @property
    def is_inconclusive(self) -> bool:
        """Nothing was seen, but neither was the region seen to be empty."""
        lacks = [notice for notice in self.scene.warnings if notice.code not in _NOT_OF_SIGHT]
        return bool(lacks) and all(item.origin != "seen" for item in self.scene.objects)

    @property
    def stamp(self) -> str:
        return stamp_text(self.capture.header)

    @property
    def summary(self) -> str:
        scene = self.scene
        boxes = f", and {len(scene.unknown)} unknown" if scene.unknown else ""
        counts = f"{len(scene.visible)} visible and {len(scene.hidden)} hidden objects{boxes}"
        return "; ".join([counts, *(f"warning {code}: {text}" for code, text in scene.warnings)])


def answer_for(
    question: Question, pipeline: Pipeline, config: NodeConfig, memory: Memory | None
) -> Answer:
    capture, (frame, verdicts) = question.capture, question.frame(config)
    scene = pipeline.imagine(frame, memory)
    if frame.world_from_camera is None:
        scene = scene.moved(
            capture.mount_from_camera(config.camera) @ invert(scene.world_from_camera)
        )
    return Answer(capture, frame, scene, verdicts)
