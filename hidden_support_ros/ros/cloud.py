"""A frame as a point cloud in which each point names its object."""

from array import array

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from hidden_support_ros._util.arrays import IdImage, Pose
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import transform

# The fields of PCL's PointXYZRGBL.
_FIELDS = {"x": "<f4", "y": "<f4", "z": "<f4", "rgba": "<u4", "label": "<u4"}
_DATATYPES = {"<f4": PointField.FLOAT32, "<u4": PointField.UINT32}
_POINT = np.dtype(list(_FIELDS.items()))
_OPAQUE, _WHITE = 0xFF000000, 0xFFFFFF


def cloud_message(
    header: Header, frame: Frame, instances: IdImage, mount_from_camera: Pose
) -> PointCloud2:
    """One point for each pixel, in the header's frame. It is NaN on the robot and in holes."""
    height, width = frame.depth.shape
    is_read = (frame.depth > 0) if frame.robot is None else (frame.depth > 0) & ~frame.robot
    depth = np.where(is_read, frame.depth, np.nan)
    places = frame.camera.back_project(np.arange(height)[:, None], np.arange(width), depth)
    points = np.empty((height, width), _POINT)
    points["x"], points["y"], points["z"] = transform(mount_from_camera, places).transpose(2, 0, 1)
    rgb = _WHITE if frame.color is None else frame.color @ np.array([1 << 16, 1 << 8, 1], np.uint32)
    points["rgba"], points["label"] = _OPAQUE | rgb, instances * is_read
    return PointCloud2(
        header=header,
        height=height,
        width=width,
        fields=[
            PointField(name=name, offset=4 * place, datatype=_DATATYPES[kind], count=1)
            for place, (name, kind) in enumerate(_FIELDS.items())
        ],
        point_step=_POINT.itemsize,
        row_step=_POINT.itemsize * width,
        data=array("B", points.tobytes()),
    )
