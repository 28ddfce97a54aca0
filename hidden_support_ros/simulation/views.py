"""Pictures of simulated heaps, from varied cameras."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter

from hidden_support_ros._util.arrays import IdImage, Ints, Mask, Pose
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import about_z, invert, look_at
from hidden_support_ros.geometry.render import (
    HIDDEN_SHARE,
    NOTHING,
    pixel_counts,
    plane_depth,
    render,
)
from hidden_support_ros.geometry.shading import shade
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body

_MAX_RANGE = 5.0
_TABLE_COLOR, _CARDBOARD = (0.82, 0.8, 0.76), (0.8, 0.63, 0.43)
_SEAM = 0.88  # the brightness that is left where two objects meet
_FLAT = 1e-4  # metres


@dataclass(frozen=True, eq=False)
class View:
    """A frame and the truth behind it. The frame's world is the table's."""

    frame: Frame  # a label is an index into the library's names plus one; 0 is the table
    bodies: list[Body]
    instances: IdImage  # an index into `bodies` per pixel, or NOTHING
    table_from_camera: Pose
    fixtures: Sequence[Body] = ()  # boxes, such as a tote's floor and walls

    @cached_property
    def visible_pixels(self) -> Ints:
        return pixel_counts(self.instances, len(self.bodies))

    @cached_property
    def hidden(self) -> list[bool]:
        limit = HIDDEN_SHARE * self.instances.size
        return [bool(count < limit) for count in self.visible_pixels]

    @cached_property
    def floor_pixels(self) -> Mask:
        """Those that show what the heap stands on."""
        camera, depth = self.frame.camera, self.frame.depth
        points = camera.back_project(
            np.arange(camera.height)[:, None], np.arange(camera.width), depth
        )
        heights = points @ self.table_from_camera[2, :3] + self.table_from_camera[2, 3]
        is_level = np.abs(heights - floor_under(self.bodies, self.fixtures)) < _FLAT
        return np.asarray(is_level & (self.instances == NOTHING))

    def in_color(self) -> "View":
        """Each class has one colour, so only a faint seam parts two copies that are flush."""
        colors = (_CARDBOARD if b.model.is_cuboid else b.model.color for b in self.bodies)
        palette = np.array([*colors, _TABLE_COLOR])
        albedo, ids = palette[self.instances], self.instances
        albedo[(ids != NOTHING) & (maximum_filter(ids, 2) != minimum_filter(ids, 2))] *= _SEAM
        color = shade(self.frame.camera, self.frame.depth, albedo)
        return replace(self, frame=replace(self.frame, color=color))

    def with_instances(self) -> "View":
        """An instance's id is its index into `bodies` plus one."""
        ids = self.instances.astype(np.int32) + 1
        return replace(self, frame=replace(self.frame, instances=ids))


def floor_under(bodies: Sequence[Body], fixtures: Sequence[Body]) -> float:
    """The height of the highest fixture that is below every centre, or the table's."""
    lowest = min((body.centre[2] for body in bodies), default=0.0)
    tops = (float(Box.of(fixture).corners[:, 2].max()) for fixture in fixtures)
    return max((top for top in tops if top < lowest), default=0.0)


def random_camera(rng: np.random.Generator, width: int = 640, height: int = 480) -> Camera:
    focal = rng.uniform(0.75, 1.1) * width
    cx, cy = (np.array([width, height]) - 1) / 2 + rng.normal(0, 0.008 * width, 2)
    return Camera(focal, focal, float(cx), float(cy), width, height)


def random_viewpoint(
    rng: np.random.Generator,
    degrees: tuple[float, float] = (25, 88),
    distances: tuple[float, float] = (0.75, 1.3),
    aim: float = 0.03,
) -> Pose:
    """A `table_from_camera` that looks down at the origin, to a deviation of `aim` metres."""
    azimuth, elevation = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(*degrees))
    direction = np.array([np.cos(elevation), 0, np.sin(elevation)])
    target = np.append(rng.normal(0, aim, 2), 0.05)
    level = look_at(target + rng.uniform(*distances) * direction, target)
    return about_z(azimuth) @ level @ about_z(rng.normal(0, 0.05))


def take_view(
    bodies: list[Body],
    library: Library,
    camera: Camera,
    table_from_camera: Pose,
    fixtures: Sequence[Body] = (),
) -> View:
    """A perfect depth image and segmentation."""
    camera_from_table = invert(table_from_camera)
    meshes = [(body.model.mesh, camera_from_table @ body.pose) for body in [*bodies, *fixtures]]
    depth, instances = render(camera, meshes, plane_depth(camera, table_from_camera))
    instances[instances >= len(bodies)] = NOTHING
    depth[depth > _MAX_RANGE] = 0
    library = library.serving(bodies)
    ids = np.array([*(library.index(body.model) + 1 for body in bodies), 0], np.int32)
    names = dict(enumerate(library.names, start=1))
    frame = Frame(depth, ids[instances], names, camera, table_from_camera)
    return View(frame, bodies, instances, table_from_camera, fixtures)


def random_view(
    bodies: list[Body],
    library: Library,
    rng: np.random.Generator,
    size: tuple[int, int] = (640, 480),
    fixtures: Sequence[Body] = (),
) -> View:
    return take_view(bodies, library, random_camera(rng, *size), random_viewpoint(rng), fixtures)
