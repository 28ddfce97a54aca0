"""The topics that stream answers."""

from dataclasses import replace

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from hidden_support_ros.errors import InputError
from hidden_support_ros.objects.library import Library
from hidden_support_ros.picture import draw_overlay
from hidden_support_ros.ros.answer import Answer
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.detections import detections_message
from hidden_support_ros.ros.markers import Markers
from hidden_support_ros.ros.messages import image_message
from hidden_support_ros.scene import Scene

QUEUE_DEPTH = 5


class Outputs:
    def __init__(self, node: Node, config: NodeConfig, library: Library) -> None:
        self._node, self._config, self._library = node, config, library
        self._marker_maker = Markers(library)
        self._objects = node.create_publisher(Detection3DArray, "~/objects", QUEUE_DEPTH)
        self._hidden = node.create_publisher(Detection3DArray, "~/hidden_objects", QUEUE_DEPTH)
        self._picks = node.create_publisher(Detection3DArray, "~/pick_order", QUEUE_DEPTH)
        self._scene = node.create_publisher(String, "~/scene", QUEUE_DEPTH)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 1)
        self._overlay = node.create_publisher(Image, "~/overlay", 1)

    def publish(self, answer: Answer) -> None:
        header, scene = answer.capture.header, answer.scene
        self._objects.publish(detections_message(header, scene.objects, self._library))
        self._hidden.publish(detections_message(header, scene.hidden, self._library))
        picks = [scene[name] for name in scene.pick_order]
        self._picks.publish(detections_message(header, picks, self._library))
        self._scene.publish(String(data=_with_header(scene, header)))

    def draw(self, answer: Answer) -> None:
        """Publish the pictures that someone is looking at."""
        capture = answer.capture
        if self._markers.get_subscription_count():
            markers = self._marker_maker.message(
                capture.header, answer.scene, answer.frame.fixtures
            )
            self._markers.publish(markers)
        if self._overlay.get_subscription_count():
            frame = answer.frame
            try:
                frame = replace(frame, color=capture.picture(self._config, frame))
            except InputError as error:
                self._node.get_logger().warning(str(error), throttle_duration_sec=30)
            overlay = draw_overlay(frame, answer.scene, self._library)
            self._overlay.publish(image_message(capture.depth.header, overlay, "rgb8"))

    def erase(self) -> None:
        self._markers.publish(self._marker_maker.message(Header(), Scene(np.eye(4), ())))

    def close(self) -> None:
        answers = (self._objects, self._hidden, self._picks, self._scene)
        for publisher in (*answers, self._markers, self._overlay):
            self._node.destroy_publisher(publisher)


def _with_header(scene: Scene, header: Header) -> str:
    """A String has no header, so the frame and stamp go in the document."""
    stamp = {"sec": header.stamp.sec, "nanosec": header.stamp.nanosec}
    return scene.to_json(frame_id=header.frame_id, stamp=stamp)
