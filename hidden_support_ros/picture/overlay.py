"""The answer drawn on the camera's own image."""

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter

from hidden_support_ros._util.arrays import ColorImage
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.geometry.render import NOTHING
from hidden_support_ros.geometry.shading import shade
from hidden_support_ros.objects.library import Library
from hidden_support_ros.picture.cell import mark_floor, mark_region
from hidden_support_ros.picture.labels import label
from hidden_support_ros.picture.paint import INK, WARM, banner, caption, outline, tint
from hidden_support_ros.picture.subject import (
    Subject,
    masks_of,
    render_bodies,
    window_around,
    zoomed,
)
from hidden_support_ros.scene import Scene

_SHADED_WIDTH = 320  # pixels: shading more of a noisy depth image only shows its noise
_DEPTH_GREY, _NO_READING_GREY = 0.88, 0.45
_MAX_ZOOM = 2.5


def draw_overlay(frame: Frame, scene: Scene, library: Library) -> ColorImage:
    """RGB at the depth's resolution: visible objects tinted, hidden ones shown through them.

    The floor is a green grid and the region a blue frame. Warnings cover the foot of the image.
    """
    camera = frame.camera
    backdrop = _backdrop(frame).resize((camera.width, camera.height), Image.Resampling.BILINEAR)
    image = np.array(backdrop)
    subject = Subject.of(scene, library, scene.world_from_camera)
    scale = max(camera.width, camera.height) / 640
    _mark_cell(image, camera, frame, scene, 1.2 * scale)
    _mark_visible(image, camera, subject, 1.5 * scale)
    letter = max(round(13 * scale), 9)
    if subject.hidden:
        instances = render_bodies(camera, subject.hidden).instances
        tint(image, instances != NOTHING, WARM, 0.55)
        outline(image, instances, WARM, 2 * scale)
        masks = masks_of(camera, subject.hidden, instances)
        caption(image, masks, subject.captions, letter)
    if scene.warnings:
        strip = np.asarray(banner([w.message for w in scene.warnings], camera.width, letter))
        strip = strip[: camera.height // 3]
        image[camera.height - len(strip) :] = strip
    return image


def draw_close_up(
    frame: Frame, scene: Scene, library: Library, size: tuple[int, int]
) -> ColorImage:
    """The part of the camera's image around the heap, with ids, and hidden objects outlined."""
    subject = Subject.of(scene, library, scene.world_from_camera)
    whole = np.array([frame.camera.width, frame.camera.height], float)
    points = subject.points_of_interest()
    points = points[points[:, 2] > 0]
    pixels = frame.camera.project(points) if len(points) else np.array([[0, 0], whole])
    corner, extent = window_around(pixels, size)
    widest = np.array(size) * (whole / size).min()
    middle, extent = corner + extent / 2, extent.clip(widest / _MAX_ZOOM, widest)
    corner = (middle - extent / 2).clip(0, (whole - extent).clip(min=0))

    backdrop = _backdrop(frame)
    shares = (np.array([corner, corner + extent]) / whole).clip(0, 1)
    left, top, right, bottom = (shares * backdrop.size).ravel().tolist()
    image = np.array(backdrop.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom)))
    camera, line = zoomed(frame.camera, corner, extent, size), size[0] / 320
    _mark_cell(image, camera, frame, scene, 0.8 * line)
    _mark_visible(image, camera, subject, line)
    instances = render_bodies(camera, subject.hidden).instances
    tint(image, instances != NOTHING, WARM, 0.14)
    outline(image, instances, WARM, 1.3 * line)
    label(image, camera, scene, library)
    return image


def _mark_cell(image: ColorImage, camera: Camera, frame: Frame, scene: Scene, line: float) -> None:
    """`camera` is the frame's, or a window of it."""
    if scene.world_from_table is not None:
        own = frame.camera
        rows = (np.arange(camera.height) - camera.cy) * own.fy / camera.fy + own.cy
        columns = (np.arange(camera.width) - camera.cx) * own.fx / camera.fx + own.cx
        rows, columns = rows.clip(0, own.height - 1), columns.clip(0, own.width - 1)
        depth = frame.depth[np.ix_(np.rint(rows).astype(int), np.rint(columns).astype(int))]
        table_from_camera = invert(scene.world_from_table) @ scene.world_from_camera
        mark_floor(image, camera, table_from_camera, depth, line)
    if scene.region:
        mark_region(image, camera, scene.region.moved(invert(scene.world_from_camera)), 1.5 * line)


def _mark_visible(image: ColorImage, camera: Camera, subject: Subject, line: float) -> None:
    instances = render_bodies(camera, subject.visible).instances
    palette = np.reshape([body.model.color for body in subject.visible], (-1, 3))
    drawn = instances != NOTHING
    tint(image, drawn, palette[instances[drawn]], 0.35)
    outline(image, instances, INK, line, opacity=0.8)


def _backdrop(frame: Frame) -> Image.Image:
    """The colour image or else the shaded depth, at whatever resolution it has."""
    if frame.color is not None:
        return Image.fromarray(frame.color)
    stride = max(frame.camera.width // _SHADED_WIDTH, 1)
    # Shading takes differences, so it needs two pixels each way.
    if min(frame.depth.shape) <= stride:
        return Image.new("RGB", (1, 1), "grey")
    window, every = 2 * stride + 1, np.s_[::stride, ::stride]
    share = uniform_filter((frame.depth > 0).astype(np.float32), window)[every]
    read = share > 0.25
    depth = read * uniform_filter(frame.depth, window)[every] / share.clip(min=0.25)
    albedo = np.where(read, _DEPTH_GREY, _NO_READING_GREY)[..., None]
    return Image.fromarray(shade(frame.camera.every(stride), depth, albedo)[..., 0]).convert("RGB")
