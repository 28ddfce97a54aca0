"""From topics to the newest complete capture, or the reason why there is none."""

import time
from collections.abc import Callable, Mapping

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.inputs.pairing import Pairing, Recent, seconds_of
from hidden_support_ros.ros.camera_clock import CameraClock
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.health import Status
from hidden_support_ros.ros.masks import ClassTopics, InstanceTopics, MaskTopics
from hidden_support_ros.ros.process import on_jump_back
from hidden_support_ros.ros.robot import RobotCapture, RobotDescription
from hidden_support_ros.ros.topics import Topic
from hidden_support_ros.ros.transforms import Transforms

TRANSFORM_RETRY = 0.05  # seconds between searches of the whole buffer for a transform
COLOR_WORTH = 0.1  # seconds by which a frame may be older, for having its colour


class Inputs:
    """Holds messages undecoded, so a frame that is never answered costs next to nothing."""

    def __init__(
        self,
        node: Node,
        config: NodeConfig,
        transforms: Transforms | None,
        on_image: Callable[[], None],
    ) -> None:
        self._node, self._config, self._transforms = node, config, transforms
        self._on_image = on_image
        self._info: CameraInfo | None = None
        self._retry_at = 0.0
        self.restarts = 0  # how often time has begun anew
        self.depth = Topic(node, Image, "depth/image", self._receive_depth)
        self._info_topic = Topic(node, CameraInfo, "depth/camera_info", self._receive_info)
        self._color_topic = Topic(node, Image, "color/image", self._receive_color)
        self._robot_topic = Topic(node, Image, "robot_mask/image", self._receive_robot)
        self._classes = ClassTopics(node, config, self._receive_mask, self._retry)
        self._instances = InstanceTopics(node, config, self._receive_mask, self._retry)
        kinds = {"classes": self._classes, "instances": self._instances}
        self.awaited = kinds.get(config.masks)
        self._masks = list(kinds.values()) if self.awaited else []
        self._robot = None
        if transforms and config.robot.use_description:
            self._robot = RobotDescription(node, config, transforms)
        self._topics = (
            *([self._robot.topic] if self._robot else []),
            *(mask.names_topic for mask in self._masks),
            self._info_topic,
            self._robot_topic,
            self._color_topic,
            self.depth,
            *(mask.image_topic for mask in self._masks),
        )
        self._forget()
        self._jump_handle = on_jump_back(node, self._forget)

    def follow(self) -> None:
        for topic in self._topics:
            topic.follow()

    def close(self) -> None:
        self._jump_handle.unregister()
        for topic in self._topics:
            topic.close()

    def take(self) -> RobotCapture | None:
        """The newest capture that is complete. Older ones are dropped."""
        pairs = self._pairing.pairs.newest_first()
        if not pairs or self._info is None or time.monotonic() < self._retry_at:
            return None
        # Colour often comes just after its depth, and is never waited for.
        newest, tolerance = pairs[0][0], self._config.sync.tolerance
        pairs.sort(
            key=lambda p: newest - p[0] > COLOR_WORTH or not self._colors.at(p[0], tolerance)
        )
        complaints = []
        for stamp, ((depth, taken_at), mask) in pairs:
            try:
                capture = self._capture(stamp, depth, taken_at, mask)
            except InputError as error:
                complaints.append(str(error))
                continue
            self._pairing.pairs.drop_through(stamp)
            self._incomplete = ""
            return capture
        self._incomplete = complaints[0]
        self._retry_at = time.monotonic() + TRANSFORM_RETRY
        return None

    def missing(self) -> str:
        """What stands between the topics and a fresh capture; empty if nothing is known to."""
        patience = self._config.sync.max_delay
        late = self.clock.complaint and f"{self.depth.name} {self.clock.complaint}"
        causes = [self.depth.silence(patience) or late]
        if self.awaited and (silence := self.awaited.image_topic.silence(patience)):
            # One that has been heard is a segmenter that died, which wants mending instead.
            is_absent = not (self.awaited.image_topic.meter.count or self._is_segmented())
            causes.append(silence + (" (with no segmenter, set masks to none)" * is_absent))
            causes += [
                f"{other.image_topic.name} is published, but masks is {self._config.masks}"
                for other in self._masks
                if other is not self.awaited and other.image_topic.publishers()
            ]
        if self._info is None:
            causes.append(self._info_topic.silence(patience))
        return "; ".join(filter(None, causes)) or self._incomplete or self._unpaired()

    def robot_status(self) -> Status:
        if self._robot_topic.publishers():
            return Status("OK", f"masked by {self._robot_topic.name}")
        if self._robot is None:
            return Status("OK", "not masked: that needs robot.use_description and a world_frame")
        return self._robot.status()

    def _is_segmented(self) -> bool:
        return any(mask.image_topic.publishers() for mask in self._masks)

    def _capture(
        self, stamp: float, depth: Image, taken_at: float, mask: Image | None
    ) -> RobotCapture:
        """Raises `InputError` that names what has yet to come."""
        robot = self._robots.at(stamp, self._config.sync.tolerance)
        if robot is None and self._robot_topic.publishers():  # the arm would become an obstacle
            raise InputError(f"no stamp on {self._robot_topic.name} matches the depth's")
        labels, label_names = self._named(self._classes, stamp, mask)
        instances, instance_names = self._named(self._instances, stamp, mask)
        header, pose = self._locate(depth.header)
        _, color = self._colors.nearest(stamp) or (None, None)
        images = (depth, labels, self._info, label_names, pose, color, robot)
        posed = self._robot.posed(header) if self._robot and robot is None else None
        return RobotCapture(header, taken_at, *images, instances, instance_names, posed)

    def _named(
        self, kind: MaskTopics, stamp: float, awaited: Image | None
    ) -> tuple[Image | None, Mapping[int, str]]:
        """The kind of mask that is not awaited is used only if it is whole already."""
        is_awaited = kind is self.awaited
        image = awaited if is_awaited else kind.images.at(stamp, self._config.sync.tolerance)
        if image is not None and (names := kind.names(image)) is not None:
            return image, names
        if is_awaited:
            raise InputError(f"no message on {kind.names_topic.name} names the mask of this stamp")
        return None, {}

    def _unpaired(self) -> str:
        sync, pairing = self._config.sync, self._pairing
        depth, labels = pairing.depth.last_stamp, pairing.labels.last_stamp
        if depth is None or labels is None or not (self.awaited and pairing.labels.newest_first()):
            return ""
        return (
            f"no stamp on {self.awaited.image_topic.name} is within sync.tolerance "
            f"({sync.tolerance:g} s) of one from the last sync.max_delay ({sync.max_delay:g} s) "
            f"of {self.depth.name}; the newest differ by {labels - depth:+.3f} s"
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
        self.clock = CameraClock(self._config.camera_clock, sync.max_delay)
        self._pairing: Pairing[tuple[Image, float], Image] = Pairing(
            sync.tolerance, sync.max_delay, needs_labels=self.awaited is not None
        )
        self._colors: Recent[Image] = Recent(sync.max_delay)
        self._robots: Recent[Image] = Recent(sync.max_delay)
        for mask in self._masks:
            mask.forget()
        self._incomplete = ""

    def _receive_depth(self, image: Image) -> None:
        stamp = seconds_of(image.header.stamp)
        if self._pairing.depth.goes_back(stamp):  # a bag looped, with or without /clock
            self._forget()
            if self._transforms:
                self._transforms.clear()
        now = self._node.get_clock().now().nanoseconds * 1e-9
        self._pairing.add_depth(stamp, (image, self.clock.note(stamp, now, time.monotonic())))
        self._on_image()

    def _receive_mask(self, kind: MaskTopics, image: Image) -> None:
        add = self._pairing.add_labels if kind is self.awaited else kind.images.add
        add(seconds_of(image.header.stamp), image)
        self._on_image()

    def _receive_color(self, image: Image) -> None:
        self._colors.add(seconds_of(image.header.stamp), image)

    def _receive_robot(self, image: Image) -> None:
        self._robots.add(seconds_of(image.header.stamp), image)
        self._retry()

    def _receive_info(self, info: CameraInfo) -> None:
        self._info = info

    def _retry(self) -> None:
        self._retry_at = 0.0
        self._on_image()
