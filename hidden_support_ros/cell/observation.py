"""A frame as the pipeline uses it: masks resolved, the floor found, the noise measured."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hidden_support_ros._util.arrays import (
    ColorImage,
    DepthImage,
    Flags,
    IdImage,
    Mask,
    Points,
    Pose,
    Vector,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.cell.empty_space import EmptySpace
from hidden_support_ros.cell.floor import Floor
from hidden_support_ros.cell.masks import NO_MASK, Masks
from hidden_support_ros.cell.robot import Robot
from hidden_support_ros.cell.sensor import floor_bow, rises
from hidden_support_ros.cell.surfaces import Surfaces
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import LEVEL, invert, make_pose, transform
from hidden_support_ros.geometry.render import HIDDEN_SHARE
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.estimate import Estimate
from hidden_support_ros.objects.model import Body

# Metres.
PLAY = 0.002  # unless the objects are very small
_LEAST_RISE = 0.001  # above a floor that shows, besides the noise
_UNSEEN = 0.005  # the same, above one that does not
_SOUGHT = 0.45  # from the heap, within which objects are sought however short `range` is
_CELL = 0.02  # points so near each other have one way to the heap
_VOID = 0.04  # below the floor: the camera sees so far down only past its edge
_FIXTURE = 0.008  # a fixture may be this far from where it is said to be


@dataclass(frozen=True, eq=False)
class Observation:
    """One view of the cell. "The table" is the floor: whatever the heap stands on."""

    camera: Camera
    depth: DepthImage
    masks: Masks
    table_from_camera: Pose  # the origin is under the heap, z is up and x is the camera's right
    noise: float  # metres: the deviation of a depth reading
    up: Vector = field(default_factory=LEVEL.copy)  # against gravity, in the table's frame
    robot: Robot | None = None
    floor: Floor = Floor(np.zeros(4), "seen")  # noqa: RUF009 - how the table was found
    region: Box | None = None  # these three are in the table's frame
    fixtures: tuple[Box, ...] = ()
    heap: Points = field(default_factory=lambda: np.zeros((1, 3)))  # a few points of it
    range: float = 0.4  # metres from the heap within which what has no mask matters
    stride: int = 1  # of the working resolution
    play: float = PLAY  # metres by which even a perfect reading may miss its mesh
    color: ColorImage | None = None
    scale: float = 1.0  # that the frame was enlarged by, for the meshes to fit
    earlier: tuple[EmptySpace, ...] = ()  # what other views saw empty, and still is

    @property
    def has_gravity(self) -> bool:
        return self.floor.source != "none"

    @property
    def tolerance(self) -> float:
        """How far a reading may be from a surface and still belong to it."""
        return self.play + 2.5 * self.noise

    @cached_property
    def pixel(self) -> float:
        """The width of a pixel of the working resolution at the heap, in metres."""
        ranges = transform(invert(self.table_from_camera), self.heap)[:, 2]
        return float(np.median(ranges)) * self.stride / self.camera.fx

    @cached_property
    def empty_until(self) -> DepthImage:
        """The depth up to which each ray holds no object of the library.

        A pixel with no reading shows nothing about space. But if the masks are complete and it has
        none, no such object is in front of the background there, so it takes the depth beside it.
        """
        if not self.masks.is_complete:
            return self.depth
        filled = _fill_background(self.depth, self.masks.classes)
        if self.robot:
            filled[self.robot.pixels] = 0
        return filled

    @cached_property
    def surfaces(self) -> Surfaces:
        """Of all that has a mask, or stands clear of the floor and the fixtures."""
        camera = self.camera.every(self.stride)
        depth, ids = self.coarse(self.depth), self.coarse(self.masks.ids)
        foreground = (depth > 0) & ((ids != 0) | self.raised)
        step = 2.5 * self.play + self.tolerance + self.pixel  # between neighbours on one surface
        return Surfaces.of(camera, depth, ids, foreground, step)

    @cached_property
    def rises(self) -> DepthImage:
        """At the working resolution: the height above the floor, over the least that is telling."""
        camera, depth = self.camera.every(self.stride), self.coarse(self.depth)
        distance = self.pixel * camera.fx
        if self.floor.source != "seen":
            return rises(
                camera,
                depth,
                self.table_from_camera,
                np.zeros(6),
                self.tolerance + _UNSEEN,
                distance,
            )
        bow, deviation = floor_bow(camera, depth, self.table_from_camera, self.tolerance)
        return rises(
            camera, depth, self.table_from_camera, bow, _LEAST_RISE + 3 * deviation, distance
        )

    @cached_property
    def raised(self) -> Mask:
        """At the working resolution: the readings that are on neither floor nor fixture."""
        camera, depth = self.camera.every(self.stride), self.coarse(self.depth)
        raised = self.rises > 1
        if self.fixtures:
            rows, columns = np.nonzero(raised)
            points = camera.back_project(rows, columns, depth[rows, columns])
            for box in (box.moved(invert(self.table_from_camera)) for box in self.fixtures):
                on = box.contains(points, _FIXTURE + self.noise)
                raised[rows[on], columns[on]] = False
        return raised

    @cached_property
    def fixed_bodies(self) -> list[Estimate]:
        """The fixtures, as physics takes them. They are the user's, and no part of the answer."""
        boxes = enumerate(self.fixtures, start=1)
        return [Estimate(box.body, "seen", id=f"fixture {n}", fixed=True) for n, box in boxes]

    def is_sought(self, points: Points, masked: Flags) -> Flags:
        """Which points of the camera frame are in the region, or else masked or near the heap."""
        points = transform(self.table_from_camera, points)
        if self.region:
            return self.region.contains(points, 0)
        return masked | self.is_near(points, max(self.range, _SOUGHT))

    def is_near(self, points: Points, reach: float) -> Flags:
        """Whether points of the table's frame are within `reach` of the box around the heap."""
        low, high = np.quantile(self.heap, [0.02, 0.98], axis=0)
        gaps = np.maximum(np.maximum(low - points, points - high), 0)
        return np.asarray(np.einsum("ij,ij->i", gaps, gaps) < reach**2)

    def is_past_the_edge(self, points: Points) -> Flags:
        """Whether the floor is seen to end between the heap and points of the table's frame."""
        cells, inverse = np.unique((points[:, :2] / _CELL).round() @ [1, 1j], return_inverse=True)
        feet = _CELL * np.outer(cells, np.linspace(0.1, 1, 24)).ravel()
        under = np.column_stack([feet.real, feet.imag, np.full(len(feet), -_VOID)])
        return np.asarray(self.shows_empty(under).reshape(len(cells), -1).any(axis=1))[inverse]

    def coarse(self, image: IdImage | DepthImage) -> NDArray[Any]:
        return np.ascontiguousarray(image[:: self.stride, :: self.stride])

    def with_floor_at(self, height: float) -> "Observation":
        """With the table's frame moved up by `height`."""
        shift = make_pose(translation=[0, 0, -height])
        return replace(
            self,
            table_from_camera=shift @ self.table_from_camera,
            region=self.region and self.region.moved(shift),
            fixtures=tuple(box.moved(shift) for box in self.fixtures),
            heap=transform(shift, self.heap),
            floor=self.floor._replace(plane=(shift @ self.table_from_camera)[2], leeway=0.0),
        )

    def adding(self, earlier: Sequence[EmptySpace]) -> "Observation":
        """With the space that other views saw empty. What is worked out of this one is kept."""
        both = copy(self)
        object.__setattr__(both, "earlier", tuple(earlier))
        return both

    def shows_empty(self, points: Points) -> Flags:
        """Which points, in the table's frame, this view or an earlier one saw past."""
        return np.logical_or.reduce([space.contains(points) for space in self._empty])

    def was_seen_past(self, points: Points) -> Flags:
        """The same, by this view alone. Behind a fixture, no reading could be had or is missed."""
        on_fixtures = (self.rises > 1) & ~self.raised
        depth = np.where(on_fixtures, np.float32(np.inf), self.coarse(self.depth))
        space = self._in_front_of(depth)._replace(camera=self.camera.every(self.stride))
        return space.contains(points)

    def is_held(self, body: Body) -> bool:
        """Whether the robot has an object of the table's frame in its grip."""
        return bool(self.robot and self.robot.holds(body.moved(invert(self.table_from_camera))))

    def would_show(self, body: Body, share: float = HIDDEN_SHARE, own_share: float = 0.0) -> bool:
        """Whether a body of the table's frame would show in a share of the image and of itself."""
        return any(space.shows(body, share, own_share) for space in self._empty)

    @property
    def _empty(self) -> tuple[EmptySpace, ...]:
        return self._in_front_of(self.empty_until), *self.earlier

    def _in_front_of(self, depth: DepthImage) -> EmptySpace:
        return EmptySpace(self.camera, depth, invert(self.table_from_camera), self.tolerance)


@kernel
def _fill_background(depth: DepthImage, classes: IdImage) -> DepthImage:
    """Each unlabelled hole takes the farther of the unlabelled readings to its left and right."""
    filled, (height, width) = depth.copy(), depth.shape
    for row in range(height):
        for first, end, step in ((0, width, 1), (width - 1, -1, -1)):
            last = np.float32(0)
            for column in range(first, end, step):
                if classes[row, column] == NO_MASK:
                    last = depth[row, column] or last
                    filled[row, column] = max(filled[row, column], last)
    return filled
