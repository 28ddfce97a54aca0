"""A camera and a perfect segmenter that look at a simulated heap with a hidden support."""

import numpy as np
from geometry_msgs.msg import PointStamped, TransformStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import LabelInfo, VisionClass

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.config import Group, setting
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.objects.library import Library
from hidden_support_ros.ros.messages import image_message, transform_message
from hidden_support_ros.ros.parameters import Parameters
from hidden_support_ros.simulation.demo import demo_view, take_nearest

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
EVENTS = QoSProfile(depth=100)  # a message can be sent again only while it is in the history


class SimulatedCameraConfig(Group):
    seed: int = setting(0, "Turns the objects of the heap", within=(0, 2**31 - 1))
    rate: float = setting(5.0, "Frames per second", "Hz", (0.1, 60))
    world_frame: str = setting("world", "The parent of the camera's static transform")
    camera_frame: str = setting("simulated_camera_optical_frame", "The frame of the images")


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
        names.publish(label_info_message(header, frame))
        assert frame.world_from_camera is not None  # a simulated view always has one
        world = Header(stamp=header.stamp, frame_id=config.world_frame)
        mount = tf_message(world, config.camera_frame, frame.world_from_camera)
        self.create_publisher(TFMessage, "/tf_static", LATCHED).publish(mount)
        self._header, self._messages = header, stream_messages(header, frame)
        self._streams = {
            topic: self.create_publisher(type(message), topic, 5)
            for topic, message in self._messages.items()
        }
        self._taken = self.create_publisher(String, "~/taken", EVENTS)
        self.create_subscription(PointStamped, "~/take", self._take, EVENTS)
        self.create_timer(1 / config.rate, self._publish)

    def _publish(self) -> None:
        stamp = self.get_clock().now().to_msg()
        for topic, message in self._messages.items():
            message.header.stamp = stamp
            self._streams[topic].publish(message)

    def _take(self, grasp: PointStamped) -> None:
        """A perfect gripper, for a point in the world frame."""
        point = np.array([grasp.point.x, grasp.point.y, grasp.point.z])
        self._view, report = take_nearest(self._view, point, self._library)
        self._messages = stream_messages(self._header, self._view.frame)
        self._taken.publish(String(data=report))


def stream_messages(header: Header, frame: Frame) -> dict[str, Image | CameraInfo]:
    """What a camera and its segmenter send for one frame, by topic."""
    messages = {"depth/camera_info": camera_info_message(header, frame.camera)}
    if frame.color is not None:
        messages["color/image"] = image_message(header, frame.color, "rgb8")
    return messages | {
        "depth/image": image_message(header, np.rint(frame.depth * 1000), "16UC1"),
        "segmentation/image": image_message(header, frame.labels, "mono8"),
    }


def camera_info_message(header: Header, camera: Camera) -> CameraInfo:
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=camera.K.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([camera.K, np.zeros(3)]).ravel(),
    )


def label_info_message(header: Header, frame: Frame) -> LabelInfo:
    classes = [VisionClass(class_id=i, class_name=name) for i, name in frame.label_names.items()]
    return LabelInfo(header=header, class_map=classes)


def tf_message(parent: Header, child: str, parent_from_child: Pose) -> TFMessage:
    transform = transform_message(parent_from_child)
    return TFMessage(
        transforms=[TransformStamped(header=parent, child_frame_id=child, transform=transform)]
    )
