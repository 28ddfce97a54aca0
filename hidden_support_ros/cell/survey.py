"""From a frame to an observation. What is given of the cell wins, and the rest is inferred."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hidden_support_ros._util.arrays import Mask, Plane, Points, Pose, Vector
from hidden_support_ros.cell.floor import Cloud, Floor, find_floor
from hidden_support_ros.cell.heap import standing_out
from hidden_support_ros.cell.masks import ANY_CLASS, NO_MASK, Masks, masks_of
from hidden_support_ros.cell.observation import PLAY, Observation
from hidden_support_ros.cell.robot import find_robot
from hidden_support_ros.cell.sensor import mended, speckle
from hidden_support_ros.cell.surfaces import oriented_points
from hidden_support_ros.errors import InputError
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.planes import heights, random_planes
from hidden_support_ros.geometry.poses import LEVEL, axes_around, invert, make_pose, transform
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.library import Library

_SAMPLED_PIXELS = 20_000
_NO_SLOPE = np.cos(np.radians(3))  # less is likelier an error of the camera's pose than a slope
_PIXEL = 0.003  # metres: the working resolution, unless the objects are small

_PIXELS_PER_RADIUS = 16
_OUTLINE = 0.03  # metres of depth between neighbours of the coarse image
_MESH_ERROR = 0.0006  # metres: the residual of a perfect fit
_WORSE = 1.3  # times the noise on the floor: a residual that tells of a worse sensor
_LEVEL_WITH = 0.006  # metres
_SURE = 0.7  # a fit that is less sure says nothing of the floor


def observe(
    frame: Frame,
    library: Library,
    rng: np.random.Generator,
    known: Floor | None = None,
    reach: float = 0.4,
) -> Observation:
    """A `known` floor, from an earlier frame, serves where this one does not show it."""
    masks = masks_of(frame, library)
    frame = replace(frame, depth=mended(frame.depth, frame.camera.fx))
    if robot := find_robot(frame, masks.classes >= 0):
        masks.classes[robot.pixels], masks.ids[robot.pixels] = NO_MASK, 0
        frame = replace(frame, depth=np.where(robot.pixels, np.float32(0), frame.depth))
    up = None if frame.world_from_camera is None else frame.world_from_camera[2, :3]
    cloud = _cloud(frame, masks, up, rng)
    heap = cloud.points[cloud.heap].astype(float)
    heap = heap[:: len(heap) // 500 + 1]
    floor = find_floor(cloud, up, _height_above_floor(frame, heap), rng)
    _refuse_ray_lengths(cloud, rng)
    if known and floor.source != "seen" and heights(heap, known.plane).min() > -0.02:
        # A given height has the error of the camera's pose, but wins if it means another floor.
        gap = np.abs(heights(heap, known.plane - floor.plane)).mean()
        floor = floor if floor.source == "given" and gap > 0.02 else known
    table_from_camera = _frame_under(heap, floor.plane)
    slope = LEVEL if up is None else table_from_camera[:3, :3] @ up
    pose = frame.world_from_camera
    table_from_world = table_from_camera if pose is None else table_from_camera @ invert(pose)
    fixtures = (box.moved(table_from_world) for box in frame.fixtures)
    noise = floor.roughness or speckle(frame.depth)
    # Across pixels that are finer than the noise, every normal is random.
    pixel = min(_PIXEL, max(_least_radius(masks, library) / _PIXELS_PER_RADIUS, noise))
    return Observation(
        frame.camera,
        frame.depth,
        masks,
        table_from_camera,
        noise,
        LEVEL if slope[2] > _NO_SLOPE else slope,
        robot,
        floor,
        frame.region and frame.region.moved(table_from_world),
        tuple(box for box in fixtures if box.corners[:, 2].max() > 0.015),
        transform(table_from_camera, heap),
        reach,
        max(int(pixel * frame.camera.fx / np.median(heap[:, 2]) + 0.7), 1),
        min(PLAY, 2 * pixel),
        frame.color,
    )


def informed_by(
    seen: Observation, visible: Sequence[Estimate]
) -> tuple[Observation, list[Estimate]]:
    """Fits tell how far to trust the sensor, and where a floor that does not show must be."""
    residuals = [_residual(seen, each) for each in visible if each.probability > _SURE]
    noise = float(np.sqrt(max(np.median(residuals) ** 2 - _MESH_ERROR**2, 0))) if residuals else 0.0
    if noise > _WORSE * seen.noise + _MESH_ERROR / 2:
        seen = replace(seen, noise=noise)
    if not seen.floor.leeway:
        return seen, list(visible)
    height = _resting_height(seen, visible)
    shift = make_pose(translation=[0, 0, -height])
    return seen.with_floor_at(height), [each.refitted(each.body.moved(shift)) for each in visible]


def _residual(seen: Observation, estimate: Estimate) -> float:
    assert estimate.fit is not None
    model, pose = estimate.body.moved(invert(seen.table_from_camera))
    gaps = signed_distances(model.field, pose, estimate.fit.target.points[:100])
    return float(1.48 * np.median(np.abs(gaps)))


def _resting_height(seen: Observation, visible: Sequence[Estimate]) -> float:
    """Objects at rest bound a floor that is not seen: it is where the lowest of them stand."""
    bodies = [each.body for each in visible if each.probability > _SURE]
    bottoms = [transform(pose, model.mesh.vertices)[:, 2].min() for model, pose in bodies]
    if not bottoms:  # the plane outside a tote is about its floor, unless it is far below
        return seen.floor.leeway * (seen.floor.leeway > 0.1)
    # Objects agree on a floor, and one that is alone below them has the wrong pose.
    rises = np.subtract.outer(bottoms, bottoms)
    votes = (np.abs(rises) < _LEVEL_WITH).sum(axis=0) - 3 * (rises < -2 * _LEVEL_WITH).sum(axis=0)
    level = np.abs(rises[:, votes.argmax()]) < _LEVEL_WITH
    return float(np.clip(np.median(np.array(bottoms)[level]), 0, seen.floor.leeway))


def _cloud(frame: Frame, masks: Masks, up: Vector | None, rng: np.random.Generator) -> Cloud:
    stride = max(1, round(np.sqrt(frame.depth.size / _SAMPLED_PIXELS)))
    depth, camera = frame.depth[::stride, ::stride].copy(), frame.camera.every(stride)
    read, masked = depth > 0, masks.classes[::stride, ::stride] != NO_MASK
    points, normals = oriented_points(camera, depth, read, _OUTLINE)
    if not read.any():
        raise InputError("the depth shows nothing but the robot")
    wanted: Mask = read
    if frame.region and frame.world_from_camera is not None:
        region = frame.region.moved(invert(frame.world_from_camera))
        inside = read & region.contains(points.reshape(-1, 3), 0).reshape(read.shape)
        wanted = inside if inside.any() else read
    labelled = masks.classes[::stride, ::stride] >= 0
    if (wanted & labelled).sum() >= 10:
        return Cloud(points, normals, wanted & labelled, read & ~labelled)
    if (wanted & masked).sum() >= 10 and (read & ~masked).any():
        return Cloud(points, normals, wanted & masked, read & ~masked)
    return standing_out(Cloud(points, normals, wanted, read & ~wanted), up, rng)


def _height_above_floor(frame: Frame, heap: Points) -> float | None:
    """Of the camera, by the given floor, or else by the highest fixture under the whole heap."""
    if (pose := frame.world_from_camera) is None:
        return None
    if frame.floor_height is not None:
        if frame.floor_height >= pose[2, 3]:
            raise InputError("floor_height is above the camera; give the world's z in metres")
        return float(pose[2, 3] - frame.floor_height)
    points = transform(pose, heap)
    tops = [box.corners[:, 2].max() for box in frame.fixtures if _bears(box, points)]
    return float(pose[2, 3] - max(tops)) if tops else None


def _bears(box: Box, points: Points) -> bool:
    top = box.corners[:, 2].max()
    feet = np.column_stack([points[:, :2], np.full(len(points), top)])
    return bool((box.contains(feet, 0.01) & (points[:, 2] > top - 0.015)).mean() > 0.9)


def _refuse_ray_lengths(cloud: Cloud, rng: np.random.Generator) -> None:
    """Depth along the ray bends every plane, and dividing by the ray's length mends that."""
    points = cloud.points[cloud.background | cloud.heap]
    points = points[rng.integers(len(points), size=300)].astype(float)
    mended = points * points[:, 2:] / np.linalg.norm(points, axis=1, keepdims=True)
    as_given, as_rays = (
        (np.abs(heights(own, random_planes(own, rng)[:64])) < 0.004).mean(axis=0).max(initial=0)
        for own in (points, mended)
    )
    if as_rays > 0.5 and as_rays > 1.7 * as_given:
        raise InputError("the depth seems to be measured along each ray; give it along z")


def _frame_under(heap: Points, plane: Plane) -> Pose:
    axes = axes_around(plane[:3], np.array([1.0, 0.0, 0.0]))
    table_from_camera = invert(make_pose(axes, -plane[3] * plane[:3]))
    # Between quantiles, so that one stray can does not drag the origin off the heap.
    low, high = np.quantile(transform(table_from_camera, heap)[:, :2], [0.05, 0.95], axis=0)
    return make_pose(translation=np.append(-(low + high) / 2, 0)) @ table_from_camera


def _least_radius(masks: Masks, library: Library) -> float:
    """Of the classes that may be in view."""
    codes = np.flatnonzero(np.bincount(masks.classes[::4, ::4].ravel() + 3)) - 3
    radii = library.shapes.spheres[:, 3]
    if masks.is_complete and ANY_CLASS not in codes:
        radii = radii[codes[codes >= 0]]
    return float(radii.min(initial=np.inf))
