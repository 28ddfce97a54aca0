"""The topics that stream answers."""

from dataclasses import replace
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray, LabelInfo
from visualization_msgs.msg import MarkerArray

from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.picture import draw_overlay, instance_image
from hidden_support_ros.ros.answer import Answer
from hidden_support_ros.ros.cloud import cloud_message
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.detections import (
    detections_message,
    lifts_message,
    symmetries_message,
)
from hidden_support_ros.ros.markers import Markers
from hidden_support_ros.ros.messages import (
    camera_info_message,
    image_message,
    label_info_message,
    pose_message,
    transforms_message,
)
from hidden_support_ros.ros.topics import Topic
from hidden_support_ros.scene import Scene

QUEUE_DEPTH = 5
TOPICS = {
    "objects": Detection3DArray,
    "hidden_objects": Detection3DArray,
    "pick_order": Detection3DArray,
    "lifts": Detection3DArray,
    "picks_to_free": Detection3DArray,
    "symmetries": Detection3DArray,
    "next_view": PoseStamped,
    "scene": String,
    "instances/image": Image,
    "instances/camera_info": CameraInfo,
    "instances/label_info": LabelInfo,
    "points": PointCloud2,
    "markers": MarkerArray,
    "overlay": Image,
}


class Outputs:
    def __init__(self, node: Node, config: NodeConfig, library: Library) -> None:
        self._node, self._config, self._library = node, config, library
        self._marker_maker = Markers(library)
        self._publishers = {
            name: node.create_publisher(kind, f"~/{name}", QUEUE_DEPTH)
            for name, kind in TOPICS.items()
        }
        if config.publish_tf:
            self._publishers["tf"] = node.create_publisher(TFMessage, "/tf", 100)
        self.target_topic = Topic(node, String, "~/target", self._receive_target)
        self._target = ""
        self._latest: Answer | None = None

    def publish(self, answer: Answer) -> None:
        self._latest, header, scene = answer, answer.capture.header, answer.scene
        picks = [scene[name] for name in scene.pick_order]
        lists = {"objects": scene.objects, "hidden_objects": scene.hidden, "pick_order": picks}
        for topic, objects in lists.items():
            self._send(topic, detections_message(header, objects, self._library))
        self._send("scene", String(data=_with_header(scene, header)))
        if self._is_heard("lifts"):
            self._send("lifts", lifts_message(header, scene, self._library))
        if view := scene.next_view:
            self._send(
                "next_view", PoseStamped(header=header, pose=pose_message(view.world_from_camera))
            )
        if self._config.publish_tf:
            prefix = self._config.planning_scene.id_prefix.lstrip("/")
            frames = {prefix + item.id: item.world_from_object for item in scene.objects}
            self._send("tf", transforms_message(header, frames))
        self._publish_picks_to_free()

    def draw(self, answer: Answer) -> None:
        """Publish what takes time to make, if someone listens."""
        capture, scene, library = answer.capture, answer.scene, self._library
        if self._is_heard("symmetries"):
            self._send("symmetries", symmetries_message(capture.header, scene, library))
        if self._is_heard("points", *(name for name in TOPICS if name.startswith("instances/"))):
            self._publish_instances(answer)
        if self._is_heard("markers"):
            markers = self._marker_maker.message(capture.header, scene, answer.frame.fixtures)
            self._send("markers", markers)
        if self._is_heard("overlay"):
            overlay = draw_overlay(self._in_color(answer), scene, library)
            self._send("overlay", image_message(capture.depth.header, overlay, "rgb8"))

    def erase(self) -> None:
        self._latest = None
        self._send("markers", self._marker_maker.message(Header(), Scene(np.eye(4), ())))

    def close(self) -> None:
        self.target_topic.close()
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _receive_target(self, target: String) -> None:
        self._target = target.data.strip().removeprefix(self._config.planning_scene.id_prefix)
        self._publish_picks_to_free()

    def _publish_picks_to_free(self) -> None:
        if not (self._target and self._latest):
            return
        header, scene = self._latest.capture.header, self._latest.scene
        try:
            picks = [scene[name] for name in scene[self._target].picks_to_free or ()]
        except InputError as error:
            self._node.get_logger().warning(f"~/target: {error}", throttle_duration_sec=30)
            picks = []
        self._send("picks_to_free", detections_message(header, picks, self._library))

    def _publish_instances(self, answer: Answer) -> None:
        capture, frame, camera = answer.capture, answer.frame, self._config.camera
        frame_id = camera.frame or capture.depth.header.frame_id
        header = Header(stamp=capture.header.stamp, frame_id=frame_id)
        instances = instance_image(frame, answer.scene, self._library)
        ids = dict(enumerate((item.id for item in answer.scene.objects), start=1))
        self._send("instances/label_info", label_info_message(header, ids))
        self._send("instances/camera_info", camera_info_message(header, frame.camera))
        self._send("instances/image", image_message(header, instances, "mono16"))
        if self._is_heard("points"):
            mount = capture.mount_from_camera(camera)
            self._send("points", cloud_message(header, self._in_color(answer), instances, mount))

    def _in_color(self, answer: Answer) -> Frame:
        try:
            return replace(answer.frame, color=answer.capture.picture(self._config, answer.frame))
        except InputError as error:
            self._node.get_logger().warning(str(error), throttle_duration_sec=30)
            return answer.frame

    def _is_heard(self, *topics: str) -> bool:
        return any(self._publishers[topic].get_subscription_count() for topic in topics)

    def _send(self, topic: str, message: Any) -> None:
        self._publishers[topic].publish(message)


def _with_header(scene: Scene, header: Header) -> str:
    """A String has no header, so the frame and stamp go in the document."""
    stamp = {"sec": header.stamp.sec, "nanosec": header.stamp.nanosec}
    return scene.to_json(frame_id=header.frame_id, stamp=stamp)
