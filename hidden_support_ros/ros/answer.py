"""One frame's scene, placed in the frame that consumers asked for."""

from dataclasses import dataclass

from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.inputs.capture import Capture
from hidden_support_ros.memory import Memory
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.scene import Scene


@dataclass(frozen=True, eq=False)
class Answer:
    capture: Capture
    frame: Frame
    scene: Scene  # its world is the frame of `capture.header`

    @property
    def summary(self) -> str:
        scene = self.scene
        boxes = f", and {len(scene.unknown)} unknown" if scene.unknown else ""
        return f"{len(scene.visible)} visible and {len(scene.hidden)} hidden objects{boxes}"


def answer_for(
    capture: Capture, pipeline: Pipeline, config: NodeConfig, memory: Memory | None
) -> Answer:
    frame = capture.frame(config)
    scene = pipeline.imagine(frame, memory)
    if frame.world_from_camera is None:
        scene = scene.moved(
            capture.mount_from_camera(config.camera) @ invert(scene.world_from_camera)
        )
    return Answer(capture, frame, scene)
