"""Objects as `vision_msgs` detections."""

from collections.abc import Iterable

from geometry_msgs.msg import PoseWithCovariance
from std_msgs.msg import Header
from vision_msgs.msg import (
    BoundingBox3D,
    Detection3D,
    Detection3DArray,
    ObjectHypothesis,
    ObjectHypothesisWithPose,
)

from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.library import Library
from hidden_support_ros.ros.messages import pose_message, vector_message
from hidden_support_ros.scene import SceneObject


def detections_message(
    header: Header, objects: Iterable[SceneObject], library: Library
) -> Detection3DArray:
    detections = []
    for item in objects:
        low, high = item.body(library).model.bounds
        world_from_box = item.world_from_object @ make_pose(translation=(low + high) / 2)
        box = BoundingBox3D(center=pose_message(world_from_box), size=vector_message(high - low))
        result = ObjectHypothesisWithPose(
            hypothesis=ObjectHypothesis(class_id=item.class_name, score=float(item.probability)),
            pose=PoseWithCovariance(pose=pose_message(item.world_from_object)),
        )
        detections.append(Detection3D(header=header, id=item.id, results=[result], bbox=box))
    return Detection3DArray(header=header, detections=detections)
