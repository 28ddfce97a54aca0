"""The objects of a scene as a picture needs them, and how to frame them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hidden_support_ros.arrays import Bools, Floats, Ints
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.geometry.render import Rendering, render
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.scene import Scene

_NEIGHBOURHOOD = 0.24  # metres around a hidden object that a picture must show
_HEAP = 0.35  # metres around the middle: what lies beyond has rolled away
_MARGIN = 0.1  # of the picture, on each side


class Subject(NamedTuple):
    """Objects in one frame of reference."""

    visible: list[Body]
    hidden: list[Body]
    captions: list[str]  # one per hidden object

    @classmethod
    def of(cls, scene: Scene, library: Library, world_from_frame: Floats) -> "Subject":
        local = scene.moved(invert(world_from_frame))
        return cls(
            [Body(library[item.class_name], item.world_from_object) for item in local.visible],
            [Body(library[item.class_name], item.world_from_object) for item in local.hidden],
            [f"{_spoken(item.class_name)}  {item.probability:.0%}" for item in local.hidden],
        )

    def moved(self, new_from_old: Floats) -> "Subject":
        return Subject(
            [body.moved(new_from_old) for body in self.visible],
            [body.moved(new_from_old) for body in self.hidden],
            self.captions,
        )

    def points_of_interest(self) -> Floats:
        """Vertices of the hidden objects and their neighbours, or else of the heap."""
        bodies = self.visible + self.hidden
        if not bodies:
            return np.empty((0, 3))
        centres = np.array([body.centre for body in bodies])
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
        if self.hidden:
            near = gaps[len(self.visible) :].min(axis=0) < _NEIGHBOURHOOD
        else:
            near = gaps[gaps.sum(axis=1).argmin()] < _HEAP
        chosen = [body for body, wanted in zip(bodies, near, strict=True) if wanted]
        return np.vstack([transform(pose, model.coarse_mesh.vertices) for model, pose in chosen])


def render_bodies(
    camera: Camera, bodies: Sequence[Body], background: Floats | None = None
) -> Rendering:
    return render(camera, [(model.mesh, pose) for model, pose in bodies], background)


def masks_of(camera: Camera, bodies: Sequence[Body], instances: Ints) -> list[Bools]:
    """Where each body shows in `instances`, or would show if it is wholly covered there."""
    masks = [instances == index for index in range(len(bodies))]
    return [
        mask if mask.any() else render_bodies(camera, [body]).instances == 0
        for mask, body in zip(masks, bodies, strict=True)
    ]


def window_around(pixels: Floats, size: tuple[int, int]) -> tuple[Floats, Floats]:
    """The corner and extent of a window with the shape of `size` that holds the pixels."""
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    extent = np.array(size) * max(((high - low + 1) / size).max() / (1 - 2 * _MARGIN), 1e-6)
    return (low + high + 1 - extent) / 2, extent


def zoomed(camera: Camera, corner: Floats, extent: Floats, size: tuple[int, int]) -> Camera:
    """The camera that sees only a window of this one's image, at a new size."""
    scale = np.array(size) / extent
    fx, fy = (scale * [camera.fx, camera.fy]).tolist()
    cx, cy = (scale * ([camera.cx + 0.5, camera.cy + 0.5] - corner) - 0.5).tolist()
    return Camera(fx, fy, cx, cy, *size)


def _spoken(class_name: str) -> str:
    return re.sub(r"^\d+_", "", class_name).replace("_", " ")
