"""Tints, outlines and captions, painted in place on RGB images."""

import textwrap
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy.ndimage import uniform_filter

from hidden_support_ros._util.arrays import (
    ColorImage,
    Floats,
    IdImage,
    Mask,
    Vector,
)

# RGB from 0 to 1.
PAPER = (0.965, 0.968, 0.975)
INK = (0.13, 0.15, 0.2)
WARM = (1.0, 0.5, 0.1)
VIOLET = (0.5, 0.32, 0.9)
DEEP_WARM = (0.78, 0.26, 0.02)
GREEN = (0.0, 0.66, 0.36)  # the floor
BLUE = (0.05, 0.5, 0.95)  # the region
TEAL = (0.0, 0.42, 0.47)  # the first picks
_ALERT = (1.0, 0.93, 0.6)
_MAX_LINES = 2  # of one warning


def as_bytes(color: Sequence[float]) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in color)


@lru_cache(maxsize=16)
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def tint(image: ColorImage, where: Mask, color: ArrayLike, opacity: float | Floats) -> None:
    """`color` and `opacity` are for all pixels, or for each one that `where` selects."""
    under = image[where].astype(np.float32)
    image[where] = under + np.reshape(opacity, (-1, 1)) * (255 * np.asarray(color) - under) + 0.5


def outline(
    image: ColorImage, instances: IdImage, color: ArrayLike, width: float, opacity: float = 1.0
) -> None:
    """Trace the borders between instances with a soft line about `width` pixels wide."""
    borders = np.zeros(instances.shape, bool)
    across, down = instances[:, 1:] != instances[:, :-1], instances[1:] != instances[:-1]
    borders[:, 1:] |= across
    borders[:, :-1] |= across
    borders[1:] |= down
    borders[:-1] |= down
    blurred = Image.fromarray(borders * np.uint8(255)).filter(ImageFilter.GaussianBlur(width / 3))
    ink = np.asarray(blurred)
    line = ink > 16
    # Blurring spreads the same ink wider; the gain makes the line's middle solid again.
    coverage = (ink[line] / 255 * max(width * 0.7, 1) - 0.3).clip(0, 1)
    tint(image, line, color, opacity * coverage)


def caption(
    image: ColorImage,
    masks: Sequence[Mask],
    texts: Sequence[str],
    size: int,
    color: Sequence[float] = DEEP_WARM,
    busy: Mask | None = None,
) -> None:
    """Name each mask on a tag near it, with a line to its middle. Tags keep off what is `busy`."""
    if not masks:
        return
    page = Image.fromarray(image)
    pen = ImageDraw.Draw(page)
    layout = _Layout(np.logical_or.reduce(masks) if busy is None else busy, cell=size // 3)
    tags = []
    for mask, text in zip(masks, texts, strict=True):
        rows, columns = np.nonzero(mask)
        if len(rows) == 0:
            continue
        spot = np.array([columns.mean(), rows.mean()])
        extent = np.array([pen.textlength(text, font(size)) + 1.3 * size, 1.8 * size])
        middle = layout.place(extent, near=np.array([spot[0], rows.max()]))
        tags.append((text, middle, extent))
        pen.line([*spot, *middle], as_bytes(color), max(size // 10, 1))
        pen.ellipse(_box(spot, 0.4 * size), "white", as_bytes(color), size // 12)
    for text, middle, extent in tags:
        pen.rounded_rectangle(_box(middle, extent), size // 2, as_bytes(color))
        pen.text(tuple(middle), text, "white", font(size), "mm")
    image[:] = np.asarray(page)


def banner(messages: Sequence[str], width: int, size: int) -> Image.Image:
    """The warnings, in letters of `size` pixels on a yellow strip as high as they need."""
    letters = max(round(1.9 * (width / size - 1)), 20)  # one is about half as wide as high
    lines = [
        line
        for message in messages
        for line in textwrap.wrap(f"Warning: {message}", letters, max_lines=_MAX_LINES)
    ]
    strip = Image.new("RGB", (width, round(size * (1.3 * len(lines) + 0.6))), as_bytes(_ALERT))
    pen = ImageDraw.Draw(strip)
    for row, line in enumerate(lines):
        pen.text((size / 2, size * (1.3 * row + 0.3)), line, as_bytes(INK), font(size))
    return strip


class _Layout:
    """Finds room for tags: never on each other if that can be helped, and then off objects."""

    _TAKEN = 1000.0  # the cost of a cell under a tag or outside the image; an object's is 1

    def __init__(self, objects: Mask, cell: int) -> None:
        self._cell = cell
        self._costs = objects[::cell, ::cell].astype(float)

    def place(self, extent: Floats, near: Floats) -> Vector:
        """The middle of a new tag. All are in pixels, x first."""
        width, height = np.ceil(extent / self._cell).astype(int) + 1
        # Extra room around the tag keeps it clear of its neighbours.
        window = (height + 3, width + 3)
        covered = uniform_filter(self._costs, window, mode="constant", cval=self._TAKEN)
        rows, columns = np.ogrid[: covered.shape[0], : covered.shape[1]]
        away = np.hypot(columns - near[0] / self._cell, rows - near[1] / self._cell)
        row, column = divmod(int((covered + away / covered.size).argmin()), covered.shape[1])
        under = (abs(rows - row) <= height / 2) & (abs(columns - column) <= width / 2)
        self._costs[under] = self._TAKEN
        return self._cell * np.array([column, row], float)


def _box(middle: Floats, extent: Floats | float) -> list[float]:
    return [*(middle - extent / 2), *(middle + extent / 2)]
