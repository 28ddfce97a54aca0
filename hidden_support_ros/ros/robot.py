"""The robot's own mask, from `robot_description` and tf2."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ament_index_python.packages import get_package_share_directory
from rclpy.node import Node
from std_msgs.msg import Header, String

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.inputs.capture import Capture
from hidden_support_ros.inputs.config import StreamConfig
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.health import Status
from hidden_support_ros.ros.topics import Topic
from hidden_support_ros.ros.transforms import Transforms

if TYPE_CHECKING:
    from hidden_support_ros.cell.urdf import RobotModel


class PosedRobot(NamedTuple):
    model: "RobotModel"
    world_from_link: Mapping[str, Pose]
    padding: float


@dataclass(frozen=True, eq=False)
class RobotCapture(Capture):
    """A capture whose frame masks the robot as it stood at that moment."""

    posed: PosedRobot | None = None
    carried: Sequence[tuple[Mesh, Pose]] = ()  # what is attached to it in MoveIt, in the world

    def frame(self, config: StreamConfig) -> Frame:
        frame = super().frame(config)
        if self.posed is None or frame.world_from_camera is None:
            return frame
        model, links, padding = self.posed
        camera_from_world = invert(frame.world_from_camera)
        in_view = {link: camera_from_world @ pose for link, pose in links.items()}
        carried = [(mesh, camera_from_world @ pose) for mesh, pose in self.carried]
        mask = model.mask(frame.camera, in_view, frame.depth, padding, carried)
        return replace(frame, robot=mask if mask.any() else None)


class RobotDescription:
    """What is late is waited for, or the arm would become an obstacle. What is absent is told."""

    def __init__(self, node: Node, config: NodeConfig, transforms: Transforms) -> None:
        self._config, self._transforms = config, transforms
        self.topic = Topic(node, String, "robot_description", self._receive)
        self._model: Future[RobotModel] | None = None
        self._absent: list[str] = []
        self._patient_until: float | None = None

    def posed(self, header: Header) -> PosedRobot | None:
        """At the header's stamp, if there is a model. Raises `InputError` if that must wait."""
        if self._model is None:
            if self.topic.publishers() and self._is_patient():
                raise InputError(f"no message on {self.topic.name} yet")
            return None
        if not self._model.done():
            raise InputError(f"reading the meshes of {self.topic.name}")
        if self._model.exception():
            return None
        model = self._model.result()
        absent = [link for link in model.links if not self._transforms.knows(header, link)]
        if absent and self._is_patient():
            raise InputError(f"no transform of the robot's {', '.join(absent)} yet")
        self._absent = absent
        links = (link for link in model.links if link not in absent)
        poses = {link: self._transforms.lookup(header, link) for link in links}
        return PosedRobot(model, poses, self._config.robot.padding)

    def status(self) -> Status:
        if self._model is None:
            cause = f"not masked: {self.topic.silence(0)}"
            return Status("WARN" if self.topic.publishers() else "OK", cause)
        if not self._model.done():
            return Status("OK", f"reading the meshes of {self.topic.name}")
        if error := self._model.exception():
            return Status("WARN", f"not masked: {error}")
        if self._absent:
            return Status("WARN", f"not masked, since tf2 lacks them: {', '.join(self._absent)}")
        return Status("OK", f"{len(self._model.result().links)} links of {self.topic.name}")

    def _is_patient(self) -> bool:
        self._patient_until = self._patient_until or time.monotonic() + self._config.sync.max_delay
        return time.monotonic() < self._patient_until

    def _receive(self, description: String) -> None:
        loader = ThreadPoolExecutor(max_workers=1, thread_name_prefix="robot")
        self._model, self._patient_until = loader.submit(_model_of, description.data), None
        loader.shutdown(wait=False)


@lru_cache(maxsize=1)
def _model_of(urdf: str) -> "RobotModel":
    from hidden_support_ros.cell.urdf import RobotModel  # slow to import

    return RobotModel(urdf, get_package_share_directory)
