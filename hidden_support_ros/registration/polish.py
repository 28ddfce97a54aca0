"""The last fit of each chosen pose, at the camera's own resolution: physics needs every millimetre.

The joint choice settles what is where. Which way round an almost symmetric object lies, and its
last fraction of a pixel, show only in the residuals of all its readings.
"""

from collections.abc import Sequence

import numpy as np

from hidden_support_ros._util.arrays import Indices, Pose
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.icp import Target
from hidden_support_ros.objects.model import Body
from hidden_support_ros.registration.funnel import Stage, funnel
from hidden_support_ros.registration.scoring import Scorer

_POINTS, _SAMPLES = 1000, 400


def fine_target(seen: Observation, pixels: Indices, mask: int, rng: np.random.Generator) -> Target:
    """A sample of the mask's readings that these pixels of the working resolution stand for."""
    stride, count = seen.stride, len(pixels) * seen.stride**2
    drawn, offsets = np.divmod(rng.choice(count, min(count, _POINTS), replace=False), stride**2)
    coarse = np.divmod(pixels[drawn], seen.surfaces.camera.width)
    fine = stride * np.array(coarse) + np.divmod(offsets, stride) - stride // 2
    rows, columns = fine.clip(0, np.subtract(seen.depth.shape, 1)[:, None])
    kept = (seen.depth[rows, columns] > 0) & (seen.masks.ids[rows, columns] == mask)
    rows, columns = rows[kept], columns[kept]
    points = seen.camera.back_project(rows, columns, seen.depth[rows, columns])
    return Target(points, seen.surfaces.area(pixels), seen_from_origin=True)


def best_fit(scorer: Scorer, body: Body, rivals: Sequence[Pose], target: Target) -> Body:
    """Of the body's own pose and others that fill about the same space."""
    poses, reach = np.array([body.pose, *rivals]), scorer.tolerance(body.model)
    stages = (
        Stage(len(poses), 2, _POINTS // 6, 32, 2 * reach, reach),
        Stage(3, 2, _POINTS // 3, _SAMPLES // 4, reach, reach),
        Stage(1, 5, _POINTS, _SAMPLES, reach, reach),
    )
    found = funnel(scorer.library, body.model, poses, target, scorer.alone, stages)
    return Body(body.model, found.poses[0])
