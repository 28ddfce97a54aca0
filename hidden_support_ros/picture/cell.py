"""The floor and the region that an answer used, drawn into a view."""

import itertools
from typing import Annotated

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import maximum_filter

from hidden_support_ros._util.arrays import ColorImage, DepthImage, Floats, Pose
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.render import plane_depth
from hidden_support_ros.objects.box import Box
from hidden_support_ros.picture.paint import BLUE, GREEN, tint

_GRID = 0.05  # metres between the floor's lines
_REACH = 0.55  # metres from the floor's origin, where its lines have faded
_ABOVE = 0.012  # metres: a reading this high hides the floor
_FAR, _NEAR = 10.0, 0.02  # metres from the camera
# Corners are numbered by three bits, and those of an edge differ in one.
_EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]

_Places = Annotated[Floats, "2 height width"]


def floor_places(camera: Camera, table_from_camera: Pose) -> _Places:
    """The x and y at which each pixel's ray meets the floor."""
    depth = plane_depth(camera, table_from_camera).clip(max=_FAR)
    x = (np.arange(camera.width, dtype=np.float32) - camera.cx) / camera.fx
    y = (np.arange(camera.height, dtype=np.float32)[:, None] - camera.cy) / camera.fy
    return np.array(
        [(a * x + (b * y + c)) * depth + d for a, b, c, d in table_from_camera[:2].tolist()]
    )


def ruling(places: _Places, width: float) -> Floats:
    """How much of each pixel a line of the floor's grid covers; `width` is in pixels."""
    cells = places / _GRID
    cells_per_pixel = np.sqrt(sum(step**2 for step in np.gradient(cells, axis=(1, 2)))) + 1e-9
    lines = (width / 2 + 0.5 - np.abs(cells - np.rint(cells)) / cells_per_pixel).clip(0, 1)
    return np.asarray(lines.max(axis=0))


def mark_floor(
    image: ColorImage, camera: Camera, table_from_camera: Pose, depth: DepthImage, width: float
) -> None:
    """A green grid, only faint where the depth shows something in front of the floor."""
    if min(depth.shape) < 2 or table_from_camera[2, 3] <= 0:
        return
    to_floor = plane_depth(camera, table_from_camera)
    heights = table_from_camera[2, 3] * (1 - depth / to_floor)
    is_covered = maximum_filter((depth > 0) & (heights > _ABOVE), 3)  # and over small holes
    places = floor_places(camera, table_from_camera)
    presence = (4 - 4 * np.linalg.norm(places, axis=0) / _REACH).clip(0, 1) * (to_floor < _FAR)
    opacity = ruling(places, width) * presence * np.where(is_covered, 0.1, 0.7)
    tint(image, opacity > 0.01, GREEN, opacity[opacity > 0.01])


def mark_region(image: ColorImage, camera: Camera, region: Box, width: float) -> None:
    """The edges of a box in the camera's frame, in blue."""
    ink = Image.new("L", (camera.width, camera.height))
    pen = ImageDraw.Draw(ink)
    for ends in region.corners[np.array(_EDGES)]:
        near, far = ends[ends[:, 2].argsort()]
        if far[2] > _NEAR:
            if near[2] < _NEAR:
                near = near + (far - near) * (_NEAR - near[2]) / (far[2] - near[2])
            pixels = camera.project(np.array([near, far])).ravel().tolist()
            pen.line(pixels, 255, max(round(width), 1))
    tint(image, np.asarray(ink) > 0, BLUE, 0.85)
