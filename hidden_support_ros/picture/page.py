"""The camera's view and the cut-away, side by side under their titles."""

import numpy as np
from PIL import Image, ImageDraw

from hidden_support_ros._util.arrays import ColorImage
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.objects.library import Library
from hidden_support_ros.picture.cutaway import draw_cutaway
from hidden_support_ros.picture.overlay import draw_close_up
from hidden_support_ros.picture.paint import DEEP_WARM, INK, PAPER, as_bytes, font
from hidden_support_ros.picture.subject import Subject
from hidden_support_ros.scene import Scene

# Everything is drawn at twice its final size, which smooths every edge.
_OVERSAMPLING = 2
_PANEL = (1280, 960)
_GAP = 36
_HEADING = 104
_QUIET = (0.42, 0.45, 0.52)


def draw_picture(frame: Frame, scene: Scene, library: Library) -> ColorImage:
    """RGB of a fixed size: the camera's view beside a cut-away that shows the hidden objects."""
    width, height = _PANEL
    page = Image.new("RGB", (2 * width + 3 * _GAP, _HEADING + height + _GAP), "white")
    seen = Image.fromarray(draw_close_up(frame, scene, library, _PANEL))
    _place(page, 0, seen, "Camera view", _counted(len(scene.visible), "visible"), _QUIET)
    note, color = _counted(len(scene.hidden), "hidden"), DEEP_WARM if scene.hidden else _QUIET
    _place(page, 1, _side_view(scene, library), "Cut-away from the side", note, color)
    return np.array(page.reduce(_OVERSAMPLING))


def _side_view(scene: Scene, library: Library) -> Image.Image:
    if scene.objects and scene.world_from_table is not None:
        subject = Subject.of(scene, library, scene.world_from_table)
        table_from_camera = invert(scene.world_from_table) @ scene.world_from_camera
        return Image.fromarray(draw_cutaway(subject, table_from_camera, _PANEL))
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


def _counted(count: int, kind: str) -> str:
    return f"{count or 'no'} {kind} object{'' if count == 1 else 's'}"
