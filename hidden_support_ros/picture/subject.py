"""The objects of a scene as a picture needs them, and how to frame them."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import (
    DepthImage,
    Floats,
    IdImage,
    Mask,
    Points,
    Pose,
)
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import invert, transform
from hidden_support_ros.geometry.render import Rendering, render
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.scene import Scene, SceneObject

_NEIGHBOURHOOD = 0.24  # metres around a hidden object that a picture must show
_HEAP = 0.35  # metres around the middle: what lies beyond has rolled away
_LARGE_REGION = 0.8  # metres
_MARGIN = 0.1  # of the picture, on each side


class Subject(NamedTuple):
    """Objects in one frame of reference."""

    visible: list[Body]  # the unknown boxes too
    hidden: list[Body]
    captions: list[str]  # one per hidden object
    alternatives: list[Body]  # what alternatives have instead
    unexplained: list[Body]  # among the visible
    haze: Annotated[
        Floats, "n 4"
    ]  # rows of a voxel's centre, and the probability that a hidden object fills it
    is_fixed: list[bool]  # for each of the visible: it is a wall, or part of something as large
    region: Box | None

    @classmethod
    def of(cls, scene: Scene, library: Library, world_from_frame: Pose) -> "Subject":
        local = scene.moved(invert(world_from_frame))
        grid = local.hidden_occupancy

        def bodies(objects: Iterable[SceneObject]) -> list[Body]:
            return [item.body(library) for item in objects]

        return cls(
            bodies(local.visible + local.unknown),
            bodies(local.hidden),
            [_caption(item) for item in local.hidden],
            bodies(item for other in local.alternatives for item in other.unlike(local)),
            bodies(item for item in local.visible if item.unexplained),
            np.column_stack([grid.positions, grid.probabilities]) if grid else np.zeros((0, 4)),
            [item.fixed for item in local.visible + local.unknown],
            local.region,
        )

    def moved(self, new_from_old: Pose) -> "Subject":
        visible, hidden, alternatives, unexplained = (
            [body.moved(new_from_old) for body in group]
            for group in (self.visible, self.hidden, self.alternatives, self.unexplained)
        )
        haze = np.column_stack([transform(new_from_old, self.haze[:, :3]), self.haze[:, 3]])
        region = self.region and self.region.moved(new_from_old)
        return Subject(
            visible, hidden, self.captions, alternatives, unexplained, haze, self.is_fixed, region
        )

    def points_of_interest(self) -> Points:
        """Vertices of the hidden objects and their neighbours, or else of the heap.

        A region is taken in too, unless it would dwarf them.
        """
        is_small = self.region and self.region.size.max() < _LARGE_REGION
        corners = self.region.corners if self.region and is_small else np.empty((0, 3))
        loose = [body for body, fixed in zip(self.visible, self.is_fixed, strict=True) if not fixed]
        bodies = loose + self.hidden or self.visible
        if not bodies:
            return corners
        centres = np.array([body.centre for body in bodies])
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
        if self.hidden:
            near = gaps[len(loose) :].min(axis=0) < _NEIGHBOURHOOD
        else:
            near = gaps[gaps.sum(axis=1).argmin()] < _HEAP
        chosen = [body for body, wanted in zip(bodies, near, strict=True) if wanted]
        return np.vstack(
            [corners, *(transform(p, model.coarse_mesh.vertices) for model, p in chosen)]
        )


def render_bodies(
    camera: Camera, bodies: Sequence[Body], background: DepthImage | None = None
) -> Rendering:
    return render(camera, [(model.mesh, pose) for model, pose in bodies], background)


def masks_of(camera: Camera, bodies: Sequence[Body], instances: IdImage) -> list[Mask]:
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


def likeliest_classes(item: SceneObject, count: int = 2) -> list[str]:
    ranked = sorted(item.classes.items(), key=lambda entry: -entry[1])[:count]
    return [f"{_spoken(name)} {share:.0%}" for name, share in ranked]


def _caption(item: SceneObject) -> str:
    what = ", ".join(likeliest_classes(item)) or (
        "a box" if item.size else _spoken(item.class_name)
    )
    return f"{item.id}, {item.probability:.0%} there: {what}"


def _spoken(class_name: str) -> str:
    return re.sub(r"^\d+_", "", class_name).replace("_", " ")
