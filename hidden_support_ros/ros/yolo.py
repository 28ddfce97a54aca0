"""An adapter from yolo_ros's detections to an instance image and the classes of its ids."""

from collections.abc import Sequence

import numpy as np
from PIL import Image as Picture
from PIL import ImageDraw
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import LabelInfo, VisionClass

from hidden_support_ros._util.arrays import Floats, IdImage
from hidden_support_ros.config import Group, setting
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import check_image_size
from hidden_support_ros.inputs import Message
from hidden_support_ros.ros.messages import image_message
from hidden_support_ros.ros.parameters import Parameters
from hidden_support_ros.ros.process import every
from hidden_support_ros.ros.topics import QUEUE_DEPTH, Topic

TICK = 0.25  # seconds between looks for new publishers


class YoloConfig(Group):
    keep_classes: bool = setting(True, "False gives masks of no class, as for a stock model")


class YoloAdapter(Node):
    def __init__(self) -> None:
        try:
            from yolo_msgs.msg import DetectionArray
        except ImportError as error:
            raise InputError("yolo_msgs is missing; build and source yolo_ros") from error
        super().__init__("yolo_adapter")
        self._config = Parameters(self, YoloConfig, in_use=lambda: True).read()
        self._size: tuple[int, int] | None = None
        self._names = self.create_publisher(LabelInfo, "instances/label_info", QUEUE_DEPTH)
        self._images = self.create_publisher(Image, "instances/image", QUEUE_DEPTH)
        self._info = Topic(self, CameraInfo, "depth/camera_info", self._receive_info)
        self._detections = Topic(self, DetectionArray, "yolo/detections", self._convert)
        every(self, TICK, self._follow)

    def _follow(self) -> None:
        self._info.follow()
        self._detections.follow()

    def _receive_info(self, info: CameraInfo) -> None:
        self._size = (info.roi.width or info.width, info.roi.height or info.height)

    def _convert(self, array: Message) -> None:
        try:
            ids, names = instances_of(array.detections, self._size)
        except InputError as error:
            self.get_logger().error(str(error), throttle_duration_sec=5)
            return
        kept = names.items() if self._config.keep_classes else ()
        classes = [VisionClass(class_id=key, class_name=name) for key, name in kept]
        self._names.publish(LabelInfo(header=array.header, class_map=classes))
        self._images.publish(image_message(array.header, ids, "mono16"))


def instances_of(
    detections: Sequence[Message], size: tuple[int, int] | None
) -> tuple[IdImage, dict[int, str]]:
    """Ids count from 1. With no detection to give it, the width and height are `size`."""
    if detections:
        size = (detections[0].mask.width, detections[0].mask.height)
        if min(size) <= 0:
            raise InputError("the detections have no masks; give yolo_ros a segmentation model")
    if size is None:
        raise InputError("nothing is detected, and no CameraInfo gives the size of a blank mask")
    check_image_size(*size)
    outlines = {
        key: np.array([(point.x, point.y) for point in detection.mask.data])
        for key, detection in enumerate(detections, start=1)
        if len(detection.mask.data) >= 3
    }
    if not all(np.isfinite(outline).all() for outline in outlines.values()):
        raise InputError("a mask's outline has a point that is not finite")
    canvas = Picture.new("I", size)
    pen = ImageDraw.Draw(canvas)
    # An outline has no holes, so that of a plate also covers the can on it.
    for key in sorted(outlines, key=lambda key: -_area(outlines[key])):
        pen.polygon(np.rint(outlines[key]).ravel().tolist(), key)
    return np.asarray(canvas), {key: detections[key - 1].class_name for key in outlines}


def _area(outline: Floats) -> float:
    """The shoelace formula."""
    x, y = outline.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)
