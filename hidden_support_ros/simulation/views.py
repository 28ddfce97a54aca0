"""Pictures of simulated heaps, from varied cameras."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hidden_support_ros._util.arrays import IdImage, Ints, Pose
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import about_z, invert, look_at
from hidden_support_ros.geometry.render import HIDDEN_SHARE, pixel_counts, plane_depth, render
from hidden_support_ros.geometry.shading import shade
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body

_MAX_RANGE = 5.0
_TABLE_COLOR = (0.82, 0.8, 0.76)


@dataclass(frozen=True, eq=False)
class View:
    """A frame and the truth behind it. The frame's world is the table's."""

    frame: Frame  # a label is an index into the library's names plus one; 0 is the table
    bodies: list[Body]
    instances: IdImage  # an index into `bodies` per pixel, or NOTHING
    table_from_camera: Pose

    @cached_property
    def visible_pixels(self) -> Ints:
        return pixel_counts(self.instances, len(self.bodies))

    @cached_property
    def hidden(self) -> list[bool]:
        limit = HIDDEN_SHARE * self.instances.size
        return [bool(count < limit) for count in self.visible_pixels]

    def in_color(self) -> "View":
        palette = np.array([*(body.model.color for body in self.bodies), _TABLE_COLOR])
        color = shade(self.frame.camera, self.frame.depth, palette[self.instances])
        return replace(self, frame=replace(self.frame, color=color))


def random_camera(rng: np.random.Generator, width: int = 640, height: int = 480) -> Camera:
    focal = rng.uniform(0.75, 1.1) * width
    cx, cy = (np.array([width, height]) - 1) / 2 + rng.normal(0, 0.008 * width, 2)
    return Camera(focal, focal, float(cx), float(cy), width, height)


def random_viewpoint(rng: np.random.Generator) -> Pose:
    """A `table_from_camera` that looks at the heap from 25 to 88 degrees above the table."""
    azimuth, elevation = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(25, 88))
    direction = np.array([np.cos(elevation), 0, np.sin(elevation)])
    target = np.append(rng.normal(0, 0.03, 2), 0.05)
    level = look_at(target + rng.uniform(0.75, 1.3) * direction, target)
    return about_z(azimuth) @ level @ about_z(rng.normal(0, 0.05))


def take_view(
    bodies: list[Body], library: Library, camera: Camera, table_from_camera: Pose
) -> View:
    """A perfect depth image and segmentation."""
    camera_from_table = invert(table_from_camera)
    meshes = [(body.model.mesh, camera_from_table @ body.pose) for body in bodies]
    depth, instances = render(camera, meshes, plane_depth(camera, table_from_camera))
    depth[depth > _MAX_RANGE] = 0
    ids = np.array([*(library.index(body.model) + 1 for body in bodies), 0], np.int32)
    names = dict(enumerate(library.names, start=1))
    frame = Frame(depth, ids[instances], names, camera, table_from_camera)
    return View(frame, bodies, instances, table_from_camera)


def random_view(
    bodies: list[Body],
    library: Library,
    rng: np.random.Generator,
    size: tuple[int, int] = (640, 480),
) -> View:
    return take_view(bodies, library, random_camera(rng, *size), random_viewpoint(rng))
