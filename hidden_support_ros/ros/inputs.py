"""From topics to the newest complete capture, or the reason why there is none."""

import math
import time
from collections.abc import Callable, Sequence

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from vision_msgs.msg import LabelInfo

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.inputs.capture import Capture, names_in
from hidden_support_ros.inputs.pairing import Pairing, Recent, seconds_of
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.process import on_jump_back
from hidden_support_ros.ros.topics import Topic
from hidden_support_ros.ros.transforms import Transforms

MAX_TRANSPORT_DELAY = 5.0  # seconds; an older stamp is from another clock, such as a bag's
TRANSFORM_RETRY = 0.05  # seconds between searches of the whole buffer for a transform


class Inputs:
    """Holds messages undecoded, so a frame that is never answered costs next to nothing."""

    def __init__(
        self,
        node: Node,
        config: NodeConfig,
        class_names: Sequence[str],
        transforms: Transforms | None,
        on_image: Callable[[], None],
    ) -> None:
        self._node, self._config, self._transforms = node, config, transforms
        self._class_names, self._on_image = class_names, on_image
        self._info: CameraInfo | None = None
        self._label_info: LabelInfo | None = None
        self._retry_at = 0.0
        self.restarts = 0  # how often time has begun anew
        self._forget()
        self.depth = Topic(node, Image, "depth/image", self._receive_depth)
        self.labels = Topic(node, Image, "segmentation/image", self._receive_labels)
        self._info_topic = Topic(node, CameraInfo, "depth/camera_info", self._receive_info)
        self._names_topic = Topic(node, LabelInfo, "segmentation/label_info", self._receive_names)
        self._color_topic = Topic(node, Image, "color/image", self._receive_color)
        self._robot_topic = Topic(node, Image, "robot_mask/image", self._receive_robot)
        self._topics = (
            self._names_topic,
            self._info_topic,
            self._robot_topic,
            self.depth,
            self.labels,
        )
        self._jump_handle = on_jump_back(node, self._forget)

    def follow(self, with_color: bool) -> None:
        for topic in self._topics:
            topic.follow()
        if with_color:
            self._color_topic.follow()
        else:
            self._color_topic.close()
            self._colors.drop_through(math.inf)

    def close(self) -> None:
        self._jump_handle.unregister()
        for topic in (*self._topics, self._color_topic):
            topic.close()

    def take(self) -> Capture | None:
        """The newest capture that is complete. Older ones are dropped."""
        pairs = self._pairing.pairs.newest_first()
        if not pairs or self._info is None or time.monotonic() < self._retry_at:
            return None
        names, _ = self.label_names()
        if names is None:
            return None
        complaints, masked = [], bool(self._robot_topic.publishers())
        for stamp, ((depth, taken_at), labels) in pairs:
            robot = self._robots.at(stamp, self._config.sync.tolerance)
            if masked and robot is None:  # without it, the arm would become an obstacle
                complaints.append(f"no stamp on {self._robot_topic.name} matches the depth's")
                continue
            try:
                header, pose = self._locate(depth.header)
            except InputError as error:
                complaints.append(str(error))
                continue
            self._pairing.pairs.drop_through(stamp)
            self._unlocated = ""
            _, color = self._colors.nearest(stamp) or (None, None)
            return Capture(header, taken_at, depth, labels, self._info, names, pose, color, robot)
        self._unlocated = complaints[0]
        self._retry_at = time.monotonic() + TRANSFORM_RETRY
        return None

    def label_names(self) -> tuple[dict[int, str] | None, str]:
        """The names by id, or None while they are on their way; and where they come from."""
        if given := self._config.labels.by_id:
            return given, "labels.names"
        if self._label_info is not None:
            return names_in(self._label_info), self._names_topic.name
        if self._names_topic.publishers():
            return None, self._names_topic.name
        return dict(enumerate(self._class_names, start=1)), "the library's order, from 1"

    def missing(self) -> str:
        """What stands between the topics and a capture; empty if nothing is known to."""
        awaited = [self.depth, self.labels]
        if self._info is None:
            awaited.append(self._info_topic)
        if self.label_names()[0] is None:
            awaited.append(self._names_topic)
        silences = (topic.silence(self._config.sync.max_delay) for topic in awaited)
        return "; ".join(filter(None, silences)) or self._unlocated or self._unpaired()

    def _unpaired(self) -> str:
        sync, pairing = self._config.sync, self._pairing
        depth, labels = pairing.depth.last_stamp, pairing.labels.last_stamp
        if depth is None or labels is None or not pairing.labels.newest_first():
            return ""
        return (
            f"no stamp on {self.labels.name} is within sync.tolerance ({sync.tolerance:g} s) of "
            f"one from the last sync.max_delay ({sync.max_delay:g} s) of {self.depth.name}; "
            f"the newest differ by {labels - depth:+.3f} s"
        )

    def _locate(self, depth: Header) -> tuple[Header, Pose | None]:
        """The answer's header, and `world_from_camera` if there is a world."""
        camera_frame = self._config.camera.frame or depth.frame_id
        if not camera_frame:
            raise InputError(f"{self.depth.name} has no frame_id; set camera.frame")
        header = Header(stamp=depth.stamp, frame_id=self._config.world_frame or camera_frame)
        return header, self._transforms.lookup(header, camera_frame) if self._transforms else None

    def _forget(self) -> None:
        sync = self._config.sync
        self.restarts += 1
        self._pairing: Pairing[tuple[Image, float], Image] = Pairing(sync.tolerance, sync.max_delay)
        self._colors: Recent[Image] = Recent(sync.max_delay)
        self._robots: Recent[Image] = Recent(sync.max_delay)
        self._unlocated = ""

    def _receive_depth(self, image: Image) -> None:
        stamp = seconds_of(image.header.stamp)
        if self._pairing.depth.goes_back(stamp):  # a bag looped, with or without /clock
            self._forget()
            if self._transforms:
                self._transforms.clear()
        age = self._node.get_clock().now().nanoseconds * 1e-9 - stamp
        taken_at = time.monotonic() - (age if 0 < age < MAX_TRANSPORT_DELAY else 0)
        self._pairing.add_depth(stamp, (image, taken_at))
        self._on_image()

    def _receive_labels(self, image: Image) -> None:
        self._pairing.add_labels(seconds_of(image.header.stamp), image)
        self._on_image()

    def _receive_color(self, image: Image) -> None:
        self._colors.add(seconds_of(image.header.stamp), image)

    def _receive_robot(self, image: Image) -> None:
        self._robots.add(seconds_of(image.header.stamp), image)
        self._retry_at = 0.0
        self._on_image()

    def _receive_info(self, info: CameraInfo) -> None:
        self._info = info

    def _receive_names(self, label_info: LabelInfo) -> None:
        self._label_info = label_info
