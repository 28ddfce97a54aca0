"""Objects as `vision_msgs` detections."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PoseWithCovariance
from std_msgs.msg import Header
from vision_msgs.msg import (
    BoundingBox3D,
    Detection3D,
    Detection3DArray,
    ObjectHypothesis,
    ObjectHypothesisWithPose,
)

from hidden_support_ros._util.arrays import Pose, Poses
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.lift import DISTANCE
from hidden_support_ros.ros.messages import pose_message, vector_message
from hidden_support_ros.scene import Scene, SceneObject

_AS_IT_IS = np.eye(4)[None]
_HALF_TURNS = np.array(
    [np.diag([x, y, x * y, 1.0]) for x, y in ((1, 1), (1, -1), (-1, 1), (-1, -1))]
)


def detections_message(
    header: Header,
    objects: Iterable[SceneObject],
    library: Library,
    turns: Mapping[str, Poses] | None = None,
) -> Detection3DArray:
    """With one result for each of the `turns` of an object's class."""
    detections = []
    for item in objects:
        size = np.ptp(item.body(library).model.bounds, axis=0)
        world_from_box = item.world_from_object @ object_from_centre(item, library)
        box = BoundingBox3D(center=pose_message(world_from_box), size=vector_message(size))
        hypothesis = ObjectHypothesis(class_id=item.class_name, score=float(item.probability))
        results = [
            ObjectHypothesisWithPose(
                hypothesis=hypothesis, pose=PoseWithCovariance(pose=pose_message(pose))
            )
            for pose in item.world_from_object @ (turns or {}).get(item.class_name, _AS_IT_IS)
        ]
        detections.append(Detection3D(header=header, id=item.id, results=results, bbox=box))
    return Detection3DArray(header=header, detections=detections)


def symmetries_message(header: Header, scene: Scene, library: Library) -> Detection3DArray:
    """Each object in every pose that looks the same."""
    turns = {"unknown": _HALF_TURNS, **scene.symmetries}
    return detections_message(header, scene.objects, library, turns)


def lifts_message(header: Header, scene: Scene, library: Library) -> Detection3DArray:
    """Each pick at the end of its lift. The score is the probability that nothing else moves."""
    lifted = [
        replace(item.moved(make_pose(translation=DISTANCE * item.lift)), probability=1 - risk)
        for item in map(scene.__getitem__, scene.pick_order)
        if item.lift is not None and (risk := item.disturbs) is not None
    ]
    return detections_message(header, lifted, library)


def object_from_centre(item: SceneObject, library: Library) -> Pose:
    """The middle of its bounding box, with its own axes."""
    return make_pose(translation=item.body(library).model.bounds.mean(axis=0))
