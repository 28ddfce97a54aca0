"""The camera's view and the cut-away, side by side under their titles."""

import numpy as np
from PIL import Image, ImageDraw

from hidden_support_ros._util.arrays import ColorImage
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert, make_pose
from hidden_support_ros.objects.library import Library
from hidden_support_ros.picture.cutaway import draw_cutaway
from hidden_support_ros.picture.overlay import draw_close_up
from hidden_support_ros.picture.paint import (
    BLUE,
    DEEP_WARM,
    GREEN,
    INK,
    PAPER,
    as_bytes,
    banner,
    font,
)
from hidden_support_ros.picture.subject import Subject
from hidden_support_ros.scene import Scene

# Everything is drawn at twice its final size, which smooths every edge.
_OVERSAMPLING = 2
_PANEL = (1280, 960)
_GAP = 36
_HEADING = 104
_LEGEND = 76
_IMAGE_UP = make_pose([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # its z is the camera's -y
_QUIET = (0.42, 0.45, 0.52)


def draw_picture(frame: Frame, scene: Scene, library: Library) -> ColorImage:
    """RGB: the camera's view beside a cut-away that shows the hidden objects, over any warnings."""
    width, height = _PANEL
    strip = banner([notice.message for notice in scene.warnings], 2 * width + _GAP, 34)
    foot = _HEADING + height + _LEGEND
    below = strip.height + _GAP if scene.warnings else 0
    page = Image.new("RGB", (2 * width + 3 * _GAP, foot + below), "white")
    seen = Image.fromarray(draw_close_up(frame, scene, library, _PANEL))
    _place(page, 0, seen, "Camera view", _in_view(scene), _QUIET)
    note, color = _counted(len(scene.hidden), "hidden"), DEEP_WARM if scene.hidden else _QUIET
    _place(page, 1, side_view(frame, scene, library), "Cut-away from the side", note, color)
    _legend(page, scene, foot - _LEGEND // 2)
    page.paste(strip, (_GAP, foot))
    return np.array(page.reduce(_OVERSAMPLING))


def _legend(page: Image.Image, scene: Scene, middle: int) -> None:
    has_floor = scene.world_from_table is not None
    entries = [("Floor, ruled every 5 cm", GREEN) if has_floor else ("No floor is known", _QUIET)]
    if scene.region:
        entries.append(("Region", BLUE))
    pen, left = ImageDraw.Draw(page), _GAP + 4.0
    for text, color in entries:
        pen.text((left, middle), text, as_bytes(color), font(34), "lm")
        left += pen.textlength(text, font(34)) + _GAP


def side_view(frame: Frame, scene: Scene, library: Library) -> Image.Image:
    if scene.objects:
        upright = scene.world_from_table
        if upright is None:
            is_located = frame.world_from_camera is not None
            upright = np.eye(4) if is_located else scene.world_from_camera @ _IMAGE_UP
        subject = Subject.of(scene, library, upright)
        from_camera = invert(upright) @ scene.world_from_camera
        has_floor = scene.world_from_table is not None
        return Image.fromarray(draw_cutaway(subject, from_camera, _PANEL, has_floor))
    panel = Image.new("RGB", _PANEL, as_bytes(PAPER))
    middle = (panel.width / 2, panel.height / 2)
    ImageDraw.Draw(panel).text(middle, "No heap in view", as_bytes(_QUIET), font(40), "mm")
    return panel


def _place(
    page: Image.Image,
    column: int,
    panel: Image.Image,
    title: str,
    note: str,
    note_color: tuple[float, ...],
) -> None:
    left, baseline = _GAP + column * (panel.width + _GAP), _HEADING - 28
    corners = Image.new("L", panel.size)
    ImageDraw.Draw(corners).rounded_rectangle((0, 0, panel.width - 1, panel.height - 1), 20, 255)
    page.paste(panel, (left, _HEADING), corners)
    pen = ImageDraw.Draw(page)
    pen.text((left + 4, baseline), title, as_bytes(INK), font(44), "ls")
    pen.text((left + panel.width - 4, baseline), note, as_bytes(note_color), font(36), "rs")


def _in_view(scene: Scene) -> str:
    counts = {"visible": len(scene.visible), "unknown": sum(not o.fixed for o in scene.unknown)}
    notes = [_counted(count, kind) for kind, count in counts.items() if count]
    return ", ".join(notes) or _counted(0, "visible")


def _counted(count: int, kind: str) -> str:
    return f"{count or 'no'} {kind} object{'' if count == 1 else 's'}"
