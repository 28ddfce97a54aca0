"""Seen geometry of no known class, which may be what holds an object up."""

from collections.abc import Sequence

import numpy as np

from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.objects.model import Body
from hidden_support_ros.perception.observation import NO_CLASS, Observation

_SPACING = 0.006  # metres between the points that are looked at, at a range of 1 m
_REACH = 0.03  # metres from the object
_MIN_AREA = 5e-4  # m^2


def resting_on_strangers(bodies: Sequence[Body], seen: Observation) -> frozenset[int]:
    """The objects, in the table's frame, with unlabelled geometry just beneath or beside them."""
    stride = max(round(_SPACING * seen.camera.fx), 1)
    depth, camera = seen.depth[::stride, ::stride], seen.camera.every(stride)
    rows, columns = np.nonzero((seen.classes[::stride, ::stride] == NO_CLASS) & (depth > 0))
    ranges = depth[rows, columns]
    points = transform(seen.table_from_camera, camera.back_project(rows, columns, ranges))
    raised = points[:, 2] > 2 * seen.tolerance
    points, areas = points[raised], ranges[raised] ** 2 / (camera.fx * camera.fy)
    distances = [signed_distances(body.model.field, body.pose, points) for body in bodies]
    # What lies on a fitted object is only a gap in its mask.
    foreign = np.min(distances, axis=0, initial=np.inf) > 1.5 * seen.tolerance
    return frozenset(
        index
        for index, (body, own) in enumerate(zip(bodies, distances, strict=True))
        if areas[foreign & (own < _REACH) & (points[:, 2] < body.centre[2])].sum() > _MIN_AREA
    )
