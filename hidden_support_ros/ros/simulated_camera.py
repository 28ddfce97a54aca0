"""A camera, a perfect segmenter and a free-flying hand, at a heap with a hidden support."""

import numpy as np
from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, String
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import LabelInfo

from hidden_support_ros._util.arrays import Pose, Vector
from hidden_support_ros.config import Group, setting
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import LEVEL
from hidden_support_ros.objects.library import Library
from hidden_support_ros.ros.messages import (
    camera_info_message,
    image_message,
    label_info_message,
    pose_of,
    transforms_message,
)
from hidden_support_ros.ros.parameters import Parameters
from hidden_support_ros.simulation.demo import demo_view
from hidden_support_ros.simulation.picking import lift_nearest

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
EVENTS = QoSProfile(depth=100)  # a message can be sent again only while it is in the history


class SimulatedCameraConfig(Group):
    seed: int = setting(0, "Turns the objects of the heap", within=(0, 2**31 - 1))
    rate: float = setting(5.0, "Frames per second", "Hz", (0.1, 60))
    world_frame: str = setting("world", "The parent of the camera's static transform")
    camera_frame: str = setting("simulated_camera_optical_frame", "The frame of the images")
    hand_frame: str = setting("hand", "The frame of the hand, once it has moved")


class SimulatedCamera(Node):
    def __init__(self) -> None:
        super().__init__("simulated_camera")
        config = Parameters(self, SimulatedCameraConfig, in_use=lambda: True).read()
        # Advertised first, so that no subscriber takes an image for one with unnamed labels.
        names = self.create_publisher(LabelInfo, "segmentation/label_info", LATCHED)
        self._library = Library.load()
        self._view = demo_view(self._library, config.seed)
        frame = self._view.frame
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=config.camera_frame)
        names.publish(label_info_message(header, frame.label_names))
        assert frame.world_from_camera is not None  # a simulated view always has one
        world = Header(stamp=header.stamp, frame_id=config.world_frame)
        mount = tf_message(world, config.camera_frame, frame.world_from_camera)
        self.create_publisher(TFMessage, "/tf_static", LATCHED).publish(mount)
        self._header, self._messages = header, stream_messages(header, frame)
        self._streams = {
            topic: self.create_publisher(type(message), topic, 5)
            for topic, message in self._messages.items()
        }
        self._config, self._tf = config, self.create_publisher(TFMessage, "/tf", 100)
        self._hand: Pose | None = None  # in the world, once it has been sent somewhere
        self._is_gripping_heap = False
        self._moved = self.create_publisher(String, "~/moved", EVENTS)
        self.create_subscription(PoseStamped, "~/move_hand", self._move_hand, EVENTS)
        self.create_service(SetBool, "~/grip", self._grip)
        self._taken = self.create_publisher(String, "~/taken", EVENTS)
        self.create_subscription(PointStamped, "~/take", self._take, EVENTS)
        self.create_timer(1 / config.rate, self._publish)

    def _publish(self) -> None:
        stamp = self.get_clock().now().to_msg()
        self._publish_hand()
        for topic, message in self._messages.items():
            message.header.stamp = stamp
            self._streams[topic].publish(message)

    def _publish_hand(self) -> None:
        if self._hand is not None:
            now = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._config.world_frame)
            self._tf.publish(tf_message(now, self._config.hand_frame, self._hand))

    def _move_hand(self, goal: PoseStamped) -> None:
        """The first move after a grasp is the lift. What the hand has drawn out is gone."""
        start, self._hand, report = self._hand, pose_of(goal.pose), ""
        if self._is_gripping_heap and start is not None:
            way = self._hand[:3, 3] - start[:3, 3]
            if way.any():
                self._is_gripping_heap, report = False, self._lift(start[:3, 3], way)
        self._publish_hand()
        self._moved.publish(String(data=report))

    def _grip(self, request: SetBool.Request, _: SetBool.Response) -> SetBool.Response:
        self._is_gripping_heap = request.data
        return SetBool.Response(success=True)

    def _take(self, grasp: PointStamped) -> None:
        """A whole pick, straight up from a point in the world frame."""
        point = np.array([grasp.point.x, grasp.point.y, grasp.point.z])
        self._taken.publish(String(data=self._lift(point, LEVEL)))

    def _lift(self, point: Vector, direction: Vector) -> str:
        self._view, report = lift_nearest(self._view, point, direction, self._library)
        self._messages = stream_messages(self._header, self._view.frame)
        return report


def stream_messages(header: Header, frame: Frame) -> dict[str, Image | CameraInfo]:
    """What a camera and its segmenter send for one frame, by topic."""
    messages = {"depth/camera_info": camera_info_message(header, frame.camera)}
    if frame.color is not None:
        messages["color/image"] = image_message(header, frame.color, "rgb8")
    return messages | {
        "depth/image": image_message(header, np.rint(frame.depth * 1000), "16UC1"),
        "segmentation/image": image_message(header, frame.labels, "mono8"),
    }


def tf_message(parent: Header, child: str, parent_from_child: Pose) -> TFMessage:
    return transforms_message(parent, {child: parent_from_child})
