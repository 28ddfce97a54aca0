"""The space that one view saw to be empty."""

from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import DepthImage, Flags, Points, Pose
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.camera import Camera, reading_at
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.geometry.render import render
from hidden_support_ros.objects.model import Body


class EmptySpace(NamedTuple):
    """All that is over `tolerance` in front of a depth image. Methods take the table's frame."""

    camera: Camera
    depth: DepthImage
    camera_from_table: Pose
    tolerance: float

    def contains(self, points: Points) -> Flags:
        points = transform(self.camera_from_table, points)
        return _seen_past(self.camera, self.depth, points, self.tolerance)

    def shows(self, body: Body, share: float, own_share: float) -> bool:
        """Whether a body would show in this share of the image, and of its own outline."""
        model, pose = body.moved(self.camera_from_table)
        window, rows, columns = self.camera.around(transform(pose, model.mesh.vertices))
        depth = render(window, [(model.mesh, pose)]).depth
        shown = np.count_nonzero(depth < self.depth[rows, columns] - self.tolerance)
        return bool(shown >= max(share * self.depth.size, own_share * np.isfinite(depth).sum()))


@kernel
def _seen_past(camera: Camera, depth: DepthImage, points: Points, tolerance: float) -> Flags:
    past = np.empty(len(points), np.bool_)
    for index in range(len(points)):
        x, y, z = points[index]
        past[index] = z > 0 and reading_at(camera, depth, x / z, y / z) > z + tolerance
    return past
