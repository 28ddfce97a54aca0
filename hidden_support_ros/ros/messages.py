"""Poses, cameras and images to and from their messages. rclpy takes no NumPy scalars."""

from array import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import ColorRGBA, Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import LabelInfo, VisionClass

from hidden_support_ros._util.arrays import Floats
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import pose_from_quaternion, quaternion_of
from hidden_support_ros.inputs.images import LAYOUTS


def stamp_text(header: Header) -> str:
    """In seconds, with every digit."""
    return f"{header.stamp.sec}.{header.stamp.nanosec:09d}"


def point_messages(points: Floats) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in points.astype(float).tolist()]


def vector_message(vector: Floats) -> Vector3:
    x, y, z = map(float, vector)
    return Vector3(x=x, y=y, z=z)


def color_message(rgb: Iterable[float], alpha: float = 1.0) -> ColorRGBA:
    r, g, b = map(float, rgb)
    return ColorRGBA(r=r, g=g, b=b, a=alpha)


def pose_message(pose: Floats) -> Pose:
    x, y, z, w = quaternion_of(pose).tolist()
    [position] = point_messages(pose[None, :3, 3])
    return Pose(position=position, orientation=Quaternion(x=x, y=y, z=z, w=w))


def transform_message(pose: Floats) -> Transform:
    rotation = pose_message(pose).orientation
    return Transform(translation=vector_message(pose[:3, 3]), rotation=rotation)


def transforms_message(parent: Header, parent_from_child: Mapping[str, Floats]) -> TFMessage:
    return TFMessage(
        transforms=[
            TransformStamped(header=parent, child_frame_id=child, transform=transform_message(pose))
            for child, pose in parent_from_child.items()
        ]
    )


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


def label_info_message(header: Header, names: Mapping[int, str]) -> LabelInfo:
    classes = [VisionClass(class_id=key, class_name=name) for key, name in names.items()]
    return LabelInfo(header=header, class_map=classes)


def image_message(header: Header, values: NDArray[Any], encoding: str) -> Image:
    packed = values.astype("<" + LAYOUTS[encoding][0], order="C")
    return Image(
        header=header,
        height=packed.shape[0],
        width=packed.shape[1],
        encoding=encoding,
        step=packed[0].nbytes,
        data=array("B", packed.tobytes()),  # rclpy checks any other sequence byte by byte
    )


def pose_of(message: Pose | Transform) -> Floats:
    if isinstance(message, Pose):
        place, turn = message.position, message.orientation
    else:
        place, turn = message.translation, message.rotation
    return pose_from_quaternion([place.x, place.y, place.z], [turn.x, turn.y, turn.z, turn.w])
