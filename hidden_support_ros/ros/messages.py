"""Poses, colours and images to and from their messages. rclpy takes no NumPy scalars."""

from array import array
from collections.abc import Iterable
from typing import Any

from geometry_msgs.msg import Point, Pose, Quaternion, Transform, Vector3
from numpy.typing import NDArray
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA, Header

from hidden_support_ros._util.arrays import Floats
from hidden_support_ros.geometry.poses import pose_from_quaternion, quaternion_of
from hidden_support_ros.inputs.images import LAYOUTS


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
