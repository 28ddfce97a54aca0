"""Which of the user's collision objects are fixtures in one frame.

A planning scene also holds keep-out zones, padding and things that have since been moved. Taken
as solid, those would swallow the heap, so the depth has the last word.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Ints, Points, Pose, Vector
from hidden_support_ros.frame import PLAUSIBLE_DEPTH, Frame
from hidden_support_ros.geometry.poses import invert, make_pose, transform
from hidden_support_ros.objects.box import Box
from hidden_support_ros.ros.user_shapes import UserObject

_MARGIN = 0.015  # metres by which a real surface may lie behind its box
_SEEN_INTO = 0.25  # the share of the rays that reach a box, and go on, which refutes it
_MIN_RAYS, _RAYS = 10, 5000
_RANGE = PLAUSIBLE_DEPTH[1]


class Placed(NamedTuple):
    item: UserObject
    world_from_its: Pose | str  # from the frame of its header; or why that is not known


class Verdict(NamedTuple):
    text: str
    is_used: bool = False
    is_fault: bool = False


def with_fixtures(frame: Frame, objects: Sequence[Placed]) -> tuple[Frame, Mapping[str, Verdict]]:
    """Also returns what became of each object, by id."""
    if frame.world_from_camera is None or not objects:
        return frame, {}
    eye, readings = frame.world_from_camera[:3, 3], _readings(frame, frame.world_from_camera)
    fixtures, verdicts = list(frame.fixtures), {}
    for placed in objects:
        boxes, verdicts[placed.item.body.id] = _judged(placed, eye, readings)
        fixtures += boxes
    return replace(frame, fixtures=tuple(fixtures)), verdicts


def _judged(placed: Placed, eye: Vector, readings: Points) -> tuple[list[Box], Verdict]:
    item, pose = placed
    if item.is_part:
        return [], Verdict("left out: it has the type or the size of an object to pick")
    if isinstance(item.shapes, str):
        return [], Verdict(f"left out: {item.shapes}", is_fault=True)
    if isinstance(pose, str):
        return [], Verdict(f"left out: {pose}", is_fault=True)
    near, solid = list[Box](), list[Box]()
    for shape in item.shapes:
        boxes = [part for box in shape if (part := _within_range(box.moved(pose), eye))]
        tallies = [_tally(box, eye, readings) for box in boxes]
        near += boxes
        # Also as a whole, since the boxes of a curved shape may be too small to be judged.
        if not _is_refuted(sum(tallies, np.zeros(2, int))):
            solid += [box for box, own in zip(boxes, tallies, strict=True) if not _is_refuted(own)]
    if not solid:
        cause = "the camera sees into it" if near else "it has no solid in the camera's range"
        return [], Verdict(f"left out: {cause}")
    return solid, Verdict(f"used: {len(solid)} of {len(near)} boxes", is_used=True)


def _readings(frame: Frame, world_from_camera: Pose) -> Points:
    stride = max(round(np.sqrt(frame.depth.size / _RAYS)), 1) | 1  # odd, to miss rows of holes
    depth = frame.depth[::stride, ::stride]
    rows, columns = np.nonzero(depth)
    points = frame.camera.every(stride).back_project(rows, columns, depth[rows, columns])
    return transform(world_from_camera, points)


def _within_range(box: Box, eye: Vector) -> Box | None:
    """A ground of 100 m is cut down to a box that a frame folder can hold."""
    centre = transform(invert(box.pose), eye)
    low, high = np.fmax(-box.size / 2, centre - _RANGE), np.fmin(box.size / 2, centre + _RANGE)
    if (low >= high).any():
        return None
    return Box(box.pose @ make_pose(translation=(low + high) / 2), high - low)


def _is_refuted(tally: Ints) -> bool:
    through, reaching = tally
    return bool(through >= max(_MIN_RAYS, _SEEN_INTO * reaching))


def _tally(box: Box, eye: Vector, readings: Points) -> Ints:
    """How many rays go through a face, and how many reach one, by the slab method.

    Rays near an edge of their face do not count, as a small error would let them pass.
    """
    box_from_world, half = invert(box.pose), box.size / 2
    start = transform(box_from_world, eye)
    if (abs(start) < half).all():
        return np.full(2, len(readings))
    rays = transform(box_from_world, readings) - start  # a reading is at start + 1 * ray
    rays[rays == 0] = 1e-12
    entries = (-np.sign(rays) * half - start) / rays
    entry, is_face = entries.max(axis=1), np.eye(3, dtype=bool)[entries.argmax(axis=1)]
    is_inner = (abs(start + entry[:, None] * rays) < half - _MARGIN) | is_face
    behind = ((1 - entry) * abs(rays[is_face]))[(entry > 0) & is_inner.all(axis=1)]
    return np.array([(behind > _MARGIN).sum(), (behind > -_MARGIN).sum()])
