"""A frame as the pipeline uses it: classes resolved, the table found, the noise measured."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hidden_support_ros._util.arrays import (
    DepthImage,
    Flags,
    IdImage,
    Indices,
    Points,
    Pose,
    Vector,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.robot import Robot, find_robot
from hidden_support_ros.cell.table import Table, find_table
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.camera import Camera, reading_at
from hidden_support_ros.geometry.poses import LEVEL, invert, transform
from hidden_support_ros.geometry.render import HIDDEN_SHARE, render
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body

NO_CLASS = -1
_SAMPLED_PIXELS = 20_000
_NO_SLOPE = np.radians(3)  # less is likelier an error of the camera's pose than a slope


@dataclass(frozen=True, eq=False)
class Observation:
    camera: Camera
    depth: DepthImage
    classes: IdImage  # int16 per pixel: an index into the library, or NO_CLASS
    table_from_camera: Pose  # the origin is under the heap, z is up and x is the camera's right
    noise: float  # metres: the deviation of a depth reading
    up: Vector = field(default_factory=LEVEL.copy)  # against gravity, in the table's frame
    robot: Robot | None = None

    @property
    def tolerance(self) -> float:
        """How far a reading may be from a surface and still belong to it."""
        return 0.002 + 2.5 * self.noise

    @cached_property
    def empty_until(self) -> DepthImage:
        """The depth up to which each ray holds no object of the library.

        A pixel with no reading shows nothing about space. But if it has no class either, no such
        object is in front of the background there, so it takes the background's depth beside it.
        """
        filled = _fill_background(self.depth, self.classes)
        if self.robot:
            filled[self.robot.pixels] = 0
        return filled

    def shows_empty(self, points: Points) -> Flags:
        """Which points, in the table's frame, the camera saw past."""
        points = transform(invert(self.table_from_camera), points)
        return _seen_past(self.camera, self.empty_until, points, self.tolerance)

    def is_held(self, body: Body) -> bool:
        """Whether the robot has an object of the table's frame in its grip."""
        return bool(self.robot and self.robot.holds(body.moved(invert(self.table_from_camera))))

    def would_show(self, body: Body, share: float = HIDDEN_SHARE, own_share: float = 0.0) -> bool:
        """Whether a body of the table's frame would show in a share of the image and of itself."""
        model, pose = body.moved(invert(self.table_from_camera))
        window, rows, columns = self.camera.around(transform(pose, model.mesh.vertices))
        depth = render(window, [(model.mesh, pose)]).depth
        shown = np.count_nonzero(depth < self.empty_until[rows, columns] - self.tolerance)
        return bool(shown >= max(share * self.depth.size, own_share * np.isfinite(depth).sum()))


def observe(
    frame: Frame, library: Library, rng: np.random.Generator, known: Table | None = None
) -> Observation | None:
    """With no pixel that has both a depth and a class of the library, the table must be `known`."""
    classes = classes_of(frame, library)
    if robot := find_robot(frame, classes != NO_CLASS):
        frame = replace(frame, depth=np.where(robot.pixels, np.float32(0), frame.depth))
    labelled = np.flatnonzero((classes != NO_CLASS) & (frame.depth > 0))
    up = None if frame.world_from_camera is None else frame.world_from_camera[2, :3]
    table = _table(frame, classes, labelled, up, rng) if len(labelled) else known
    if table is None:
        return None
    slope = LEVEL if up is None else table.table_from_camera[:3, :3] @ up
    up = LEVEL if slope[2] > np.cos(_NO_SLOPE) else slope
    return Observation(frame.camera, frame.depth, classes, *table, up, robot)


def _table(
    frame: Frame, classes: IdImage, labelled: Indices, up: Vector | None, rng: np.random.Generator
) -> Table:
    heap = _points(frame, *np.divmod(labelled[:: len(labelled) // 2000 + 1], frame.camera.width))
    stride = max(1, round(np.sqrt(frame.depth.size / _SAMPLED_PIXELS)))
    rows, columns = np.nonzero(
        (classes[::stride, ::stride] == NO_CLASS) & (frame.depth[::stride, ::stride] > 0)
    )
    return find_table(_points(frame, rows * stride, columns * stride), heap, up, rng)


def classes_of(frame: Frame, library: Library) -> IdImage:
    models = {label: library.find(name) for label, name in frame.label_names.items()}
    known = {label: library.index(model) for label, model in models.items() if model}
    return _translate(
        frame.labels,
        np.array(sorted(known), np.int64),
        np.array([known[i] for i in sorted(known)], np.int16),
    )


def _points(frame: Frame, rows: Indices, columns: Indices) -> Points:
    return frame.camera.back_project(rows, columns, frame.depth[rows, columns])


@kernel
def _seen_past(camera: Camera, depth: DepthImage, points: Points, tolerance: float) -> Flags:
    past = np.empty(len(points), np.bool_)
    for index in range(len(points)):
        x, y, z = points[index]
        past[index] = z > 0 and reading_at(camera, depth, x / z, y / z) > z + tolerance
    return past


@kernel
def _translate(labels: IdImage, sorted_ids: Indices, classes: Indices) -> IdImage:
    """A lookup that costs nothing along runs of one id, and needs no table as long as the ids."""
    translated = np.empty(labels.shape, np.int16)
    for row in range(labels.shape[0]):
        current = NO_CLASS
        for column in range(labels.shape[1]):
            label = labels[row, column]
            if column == 0 or label != labels[row, column - 1]:
                place = np.searchsorted(sorted_ids, label)
                found = place < len(sorted_ids) and sorted_ids[place] == label
                current = classes[place] if found else NO_CLASS
            translated[row, column] = current
    return translated


@kernel
def _fill_background(depth: DepthImage, classes: IdImage) -> DepthImage:
    """Each unlabelled hole takes the farther of the unlabelled readings to its left and right."""
    filled, (height, width) = depth.copy(), depth.shape
    for row in range(height):
        for first, end, step in ((0, width, 1), (width - 1, -1, -1)):
            last = np.float32(0)
            for column in range(first, end, step):
                if classes[row, column] == NO_CLASS:
                    last = depth[row, column] or last
                    filled[row, column] = max(filled[row, column], last)
    return filled
