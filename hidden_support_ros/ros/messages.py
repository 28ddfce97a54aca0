"""Poses, stamps and colours to and from their messages. rclpy takes no NumPy scalars."""

from collections.abc import Iterable

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, Vector3
from std_msgs.msg import ColorRGBA

from hidden_support_ros.arrays import Floats
from hidden_support_ros.geometry.poses import pose_from_quaternion, quaternion_of


def seconds_of(stamp: Time) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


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


def pose_of(message: Pose | Transform) -> Floats:
    if isinstance(message, Pose):
        place, turn = message.position, message.orientation
    else:
        place, turn = message.translation, message.rotation
    return pose_from_quaternion([place.x, place.y, place.z], [turn.x, turn.y, turn.z, turn.w])
