"""Views add up: the space that each saw empty, and the readings that each took of an object."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter

from hidden_support_ros._util.arrays import DepthImage, Plane, Points, Pose
from hidden_support_ros.cell.empty_space import EmptySpace
from hidden_support_ros.cell.floor import Floor
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.icp import align
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.memory.alignment import Misalignment
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.model import Body

MAX_VIEWS = 8
_SAME_VIEWPOINT = Misalignment(0.08, np.radians(10))

# Metres.
_INTRUDING = 0.005  # beyond the tolerance: a reading so deep in empty space is something new
_BROUGHT = 0.1  # around such a reading, where what came with it may be hidden

_READINGS = 300  # of one object in one view
_AGREEING = 0.8  # the share of them that its surface must pass through
_SAMPLE, _INTRUDERS = 3000, 4


class Reading(NamedTuple):
    """What one view took of one object."""

    points: Points
    pixel_count: int
    probability: float  # of the pose that it gave

    def lies_on(self, body: Body, seen: Observation) -> bool:
        gaps = np.abs(signed_distances(body.model.field, body.pose, self.points))
        return bool((gaps < seen.play + 2 * seen.noise).mean() > _AGREEING)


@dataclass(frozen=True, eq=False)
class View:
    """What is kept of the last frame from one viewpoint. Lengths are the sensor's own."""

    viewpoint: Pose  # that of the first such frame, so that a slow camera does not drag it along
    world_from_camera: Pose
    camera: Camera
    depth: DepthImage  # up to which each ray is empty, at the working resolution
    tolerance: float
    readings: Mapping[str, Reading]  # in the world, by id
    floor: Floor | None  # in the world, if it showed
    heap: Points  # its middle

    @classmethod
    def of(cls, seen: Observation, pose: Pose, visible: Sequence[Estimate]) -> "View":
        scale, floor = seen.scale, seen.floor
        world_from_table = world_from(seen, pose)
        readings = {
            each.id: Reading(transform(pose, points), fit.pixel_count, each.probability)
            for each in visible
            if each.id and (fit := each.fit)
            if len(points := fit.target.points[:_READINGS] / scale)
        }
        plane: Plane = (floor.plane / np.array([1, 1, 1, scale])) @ invert(pose)
        return cls(
            pose,
            pose,
            seen.camera.every(seen.stride),
            seen.coarse(seen.empty_until) / np.float32(scale),
            seen.tolerance,
            readings,
            floor._replace(plane=plane) if floor.source == "seen" else None,
            transform(world_from_table, np.median(seen.heap, axis=0)),
        )

    def is_from(self, pose: Pose) -> bool:
        return _SAME_VIEWPOINT.covers(self.viewpoint, pose)

    def empty(self, world_from_table: Pose) -> EmptySpace:
        camera_from_table = invert(self.world_from_camera) @ world_from_table
        return EmptySpace(self.camera, self._surely_empty, camera_from_table, self.tolerance)

    def after(self, seen: Observation, world_from_table: Pose) -> "View":
        """Without the space into which something has moved since, as a new view shows."""
        pixels = np.flatnonzero(seen.surfaces.foreground)
        pixels = pixels[:: len(pixels) // _SAMPLE + 1]
        points = transform(seen.table_from_camera, seen.surfaces.at(pixels))
        space = self.empty(world_from_table)
        points = points[space._replace(tolerance=seen.tolerance + _INTRUDING).contains(points)]
        depth = self.depth.copy() if len(points) >= _INTRUDERS else self.depth
        while len(points) >= _INTRUDERS:
            near = np.linalg.norm(points - points[0], axis=1) < _BROUGHT
            if near.sum() >= _INTRUDERS:
                box = Box.around(np.vstack([points[near], points[near] * [1, 1, 0]]), np.eye(3))
                corners = box._replace(size=box.size + np.array([2, 2, 0.2]) * _BROUGHT).corners
                _, rows, columns = self.camera.around(transform(space.camera_from_table, corners))
                depth[rows, columns] = 0
            points = points[~near]
        return self if depth is self.depth else replace(self, depth=depth)

    @cached_property
    def _surely_empty(self) -> DepthImage:
        """Outlines get a pixel of play, since no two views are aligned exactly."""
        return np.asarray(minimum_filter(self.depth, 3))


def world_from(seen: Observation, world_from_camera: Pose) -> Pose:
    """From the table's frame. It also undoes the scale that the frame was given."""
    shrink = np.diag([*[1 / seen.scale] * 3, 1])
    return np.asarray(world_from_camera @ shrink @ invert(seen.table_from_camera))


def with_view(views: Sequence[View], new: View) -> list[View]:
    """The newest first. It takes the place of one from its viewpoint, or else of the oldest."""
    same = next((view for view in views if view.is_from(new.viewpoint)), None)
    if same:
        new = replace(new, viewpoint=same.viewpoint, floor=new.floor or same.floor)
    return [new, *(view for view in views if view is not same)][:MAX_VIEWS]


def fused(estimate: Estimate, others: Sequence[Reading], seen: Observation) -> Estimate:
    """Fitted to its readings of this view and of `others`, which are in the table's frame.

    Readings that miss its surface were taken before it moved, and are left out. Its probability
    is that of the view that showed most of it.
    """
    assert estimate.fit is not None
    (model, pose), target = estimate.body, estimate.fit.target
    if not (others := [each for each in others if each.lies_on(estimate.body, seen)]):
        return estimate
    camera_from_table = invert(seen.table_from_camera)
    earlier = transform(camera_from_table, np.vstack([each.points for each in others]))
    points = np.random.default_rng(0).permutation(np.vstack([target.points[:_READINGS], earlier]))
    target, pose = target._replace(points=points, seen_from_origin=False), camera_from_table @ pose
    align(model.field, pose, target, 2 * seen.tolerance, seen.tolerance, 6)
    body = Body(model, seen.table_from_camera @ pose)
    fit = estimate.fit._replace(pose=body.pose, target=target)
    best = max(others, key=lambda each: each.pixel_count)
    probability = (best if best.pixel_count > fit.pixel_count else estimate).probability
    return replace(estimate, body=body, fit=fit, probability=probability)
