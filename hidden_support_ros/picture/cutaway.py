"""The imagined heap from low at its side, with whatever covers a hidden object made glassy."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates, uniform_filter

from hidden_support_ros._util.arrays import ColorImage, Floats, Points, Pose, Vector
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import about_z, invert, look_at, make_pose, transform
from hidden_support_ros.geometry.render import NOTHING, Rendering
from hidden_support_ros.geometry.shading import shade
from hidden_support_ros.objects.model import Body
from hidden_support_ros.picture.cell import floor_places, mark_region, ruling
from hidden_support_ros.picture.paint import (
    DEEP_WARM,
    INK,
    PAPER,
    VIOLET,
    WARM,
    as_bytes,
    caption,
    outline,
    tint,
)
from hidden_support_ros.picture.subject import (
    Subject,
    masks_of,
    render_bodies,
    window_around,
    zoomed,
)

_DISTANCE = 1.0  # metres from the heap
_ELEVATION = np.radians(14)
_TURNS = np.radians(np.arange(-180, 180, 15))  # from the real camera's side
_ASIDE = np.radians(35)  # with no floor, the camera's side may be the camera's own view
_LENS = Camera(1000.0, 1000.0, 0.0, 0.0, 1, 1)  # only its rays matter: it is always zoomed
_TRIAL_SIZE = (128, 96)
_COVERING = 0.04  # the share of a hidden object that another may cover and stay solid
_TABLE_COLOR = (0.86, 0.87, 0.895)
_VOXEL = 0.015  # metres: about one, which is how coarse the mist is
_SHADOW_CAMERA = Camera(2000.0, 2000.0, 127.5, 127.5, 256, 256)
_SHADOW_HEIGHT = 10.0  # metres: far enough for parallel rays, with 5 mm to a pixel


def draw_cutaway(
    subject: Subject, table_from_camera: Pose, size: tuple[int, int], has_floor: bool
) -> ColorImage:
    """`subject` holds an object, and is in the table's frame, or with no floor any with z up."""
    points = subject.points_of_interest()
    target = (points.min(axis=0) + points.max(axis=0)) / 2
    table_from_eye = _best_viewpoint(subject, points, target, table_from_camera, has_floor)
    camera = _framing(points, table_from_eye, size)
    image = np.full((size[1], size[0], 3), as_bytes(PAPER), np.uint8)
    if has_floor:
        image = _table(camera, table_from_eye, subject.visible + subject.hidden, target)

    visible, hidden, captions, alternatives, unexplained, haze, is_fixed, region = subject.moved(
        invert(table_from_eye)
    )
    alone = render_bodies(camera, hidden)
    # A tote's walls would hide all that is in it.
    covers = [
        fixed or _covers(camera, body, alone) for body, fixed in zip(visible, is_fixed, strict=True)
    ]
    solid = [body for body, covering in zip(visible, covers, strict=True) if not covering]
    glassy = [body for body, covering in zip(visible, covers, strict=True) if covering]
    line = size[0] / 420

    if region:
        mark_region(image, camera, region, line)
    opaque = render_bodies(camera, hidden + solid)
    _fill(image, camera, opaque, [WARM] * len(hidden) + [_muted(body) for body in solid], 1.0)
    outline(image, opaque.instances, INK, line, opacity=0.7)
    glass = render_bodies(camera, glassy, opaque.depth)
    _fill(image, camera, glass, [_muted(body) for body in glassy], 0.42)
    outline(image, glass.instances, INK, line, opacity=0.45)
    _mist(image, camera, haze)
    for alternative in alternatives:
        outline(image, render_bodies(camera, [alternative]).instances, VIOLET, line, opacity=0.8)
    shown = np.where(opaque.instances < len(hidden), opaque.instances, NOTHING)
    _fill(image, camera, Rendering(opaque.depth, shown), [WARM] * len(hidden), 0.6)
    outline(image, shown, DEEP_WARM, 1.4 * line)
    masks = masks_of(camera, hidden, shown)
    masks += [render_bodies(camera, [body]).instances != NOTHING for body in unexplained]
    caption(image, masks, captions + ["unexplained"] * len(unexplained), round(size[0] / 48))
    return image


def _mist(image: ColorImage, camera: Camera, haze: Annotated[Floats, "n 4"]) -> None:
    """The greatest probability of a hidden object along each ray, in violet."""
    cell, haze = max(round(camera.fx * _VOXEL / _DISTANCE), 1), haze[haze[:, 2] > 0]
    columns, rows = (camera.project(haze[:, :3]) // cell).astype(int).T
    coarse = np.zeros(np.array(image.shape[:2]) // cell + 1)
    within = (rows >= 0) & (rows < coarse.shape[0]) & (columns >= 0) & (columns < coarse.shape[1])
    np.maximum.at(coarse, (rows[within], columns[within]), haze[within, 3])
    fine = coarse.repeat(cell, 0).repeat(cell, 1)[: camera.height, : camera.width]
    strength = uniform_filter(fine, 2 * cell)
    tint(image, strength > 0.01, VIOLET, 0.5 * strength[strength > 0.01])


def _best_viewpoint(
    subject: Subject, points: Points, target: Vector, table_from_camera: Pose, has_floor: bool
) -> Pose:
    """The `table_from_eye` that shows most of the hidden objects, near the camera's side."""
    # The way to the camera, which the foot of its image still gives when it looks straight down.
    x, y, _ = table_from_camera[:3, 1] - table_from_camera[:3, 2]
    level = _DISTANCE * np.array([np.cos(_ELEVATION), 0, np.sin(_ELEVATION)])

    def viewpoint(turn: float) -> Floats:
        return look_at(target + transform(about_z(np.arctan2(y, x) + turn), level), target)

    def merit(turn: float) -> float:
        table_from_eye = viewpoint(turn)
        camera = _framing(points, table_from_eye, _TRIAL_SIZE)
        visible, hidden, *_ = subject.moved(invert(table_from_eye))
        instances = render_bodies(camera, hidden + visible).instances
        pixels = np.bincount(instances[instances != NOTHING], minlength=len(hidden))
        # The root favours a view of every hidden object over a fine view of one.
        return float(np.sqrt(pixels[: len(hidden)] + 1).sum() * (1 - 0.05 * abs(turn)))

    if subject.hidden:
        return viewpoint(max(_TURNS, key=merit))
    return viewpoint(0.0 if has_floor else _ASIDE)


def _framing(points: Points, table_from_eye: Pose, size: tuple[int, int]) -> Camera:
    pixels = _LENS.project(transform(invert(table_from_eye), points))
    return zoomed(_LENS, *window_around(pixels, size), size)


def _covers(camera: Camera, body: Body, hidden: Rendering) -> bool:
    behind = hidden.instances != NOTHING
    in_front = render_bodies(camera, [body], hidden.depth).instances != NOTHING
    sizes = np.bincount(hidden.instances[behind])
    covered = np.bincount(hidden.instances[behind & in_front], minlength=len(sizes))
    return bool((covered > _COVERING * sizes).any())


def _muted(body: Body) -> Floats:
    return 0.7 * np.array(body.model.color) + 0.3


def _fill(
    image: ColorImage,
    camera: Camera,
    rendering: Rendering,
    colors: Sequence[Floats | tuple[float, ...]],
    opacity: float,
) -> None:
    drawn = rendering.instances != NOTHING
    if not drawn.any():
        return
    light = shade(camera, rendering.depth, np.ones(1))[..., 0] / np.float32(255)
    # Softening hides the facets of the light meshes.
    blur = camera.width / 500
    weight = gaussian_filter(drawn.astype(np.float32), blur)[drawn]
    soft = gaussian_filter(light * drawn, blur)[drawn] / weight
    lit = np.array(colors)[rendering.instances[drawn]] * (0.2 + 0.85 * soft[:, None]).clip(max=1)
    tint(image, drawn, lit, opacity)


def _table(
    camera: Camera, table_from_eye: Pose, bodies: Sequence[Body], middle: Floats
) -> ColorImage:
    """A ruled table top that fades into the paper, with soft shadows under the objects."""
    offsets = floor_places(camera, table_from_eye) - middle[:2, None, None]
    xy = np.moveaxis(offsets, 0, 2)
    presence = np.exp(-((np.linalg.norm(xy, axis=2) / 0.4) ** 4))
    lines = ruling(offsets, 1.8)

    above = make_pose(np.diag([1.0, -1.0, -1.0]), [middle[0], middle[1], _SHADOW_HEIGHT])
    covered = render_bodies(_SHADOW_CAMERA, [body.moved(invert(above)) for body in bodies])
    shadow_map = gaussian_filter((covered.instances != NOTHING).astype(float), 2.0)
    places = _SHADOW_CAMERA.cx + xy * [1, -1] * _SHADOW_CAMERA.fx / _SHADOW_HEIGHT
    shadow = map_coordinates(shadow_map, [places[..., 1], places[..., 0]], order=1)

    color = np.array(PAPER) + presence[..., None] * np.subtract(_TABLE_COLOR, PAPER)
    light = 1 - 0.07 * lines * presence - 0.3 * shadow
    return np.rint(255 * color * light[..., None]).astype(np.uint8)
