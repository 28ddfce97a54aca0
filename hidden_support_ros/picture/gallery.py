"""Several answers in one picture: a column for each, with the camera's view over the cut-away."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from hidden_support_ros._util.arrays import ColorImage
from hidden_support_ros.frame import Frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.picture.overlay import draw_close_up
from hidden_support_ros.picture.page import side_view
from hidden_support_ros.picture.paint import INK, as_bytes, font
from hidden_support_ros.scene import Scene

_GAP, _HEADING = 30, 110  # pixels, of which two make one in the end


class Exhibit(NamedTuple):
    title: str
    frame: Frame
    scene: Scene
    library: Library


def draw_gallery(exhibits: Sequence[Exhibit]) -> ColorImage:
    sides = [side_view(*exhibit[1:]) for exhibit in exhibits]
    width, height = sides[0].size
    size = len(exhibits) * (width + _GAP) + _GAP, _HEADING + 2 * (height + _GAP)
    page = Image.new("RGB", size, "white")
    for column, ((title, frame, scene, library), side) in enumerate(
        zip(exhibits, sides, strict=True)
    ):
        left = _GAP + column * (width + _GAP)
        ImageDraw.Draw(page).text((left, _HEADING - _GAP), title, as_bytes(INK), font(60), "ls")
        page.paste(
            Image.fromarray(draw_close_up(frame, scene, library, side.size)), (left, _HEADING)
        )
        page.paste(side, (left, _HEADING + height + _GAP))
    return np.array(page.reduce(2))
