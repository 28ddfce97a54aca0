"""Tints, outlines and captions, painted in place on RGB images."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from hidden_support_ros.arrays import Bools, Bytes, Floats, Ints
from hidden_support_ros.geometry.render import NOTHING

# RGB from 0 to 1.
PAPER = (0.965, 0.968, 0.975)
INK = (0.13, 0.15, 0.2)
WARM = (1.0, 0.5, 0.1)
DEEP_WARM = (0.78, 0.26, 0.02)

Box = tuple[float, float, float, float]


def as_bytes(color: Sequence[float]) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in color)


@lru_cache(maxsize=16)
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def tint(image: Bytes, where: Bools, color: ArrayLike, opacity: float | Floats) -> None:
    """`color` and `opacity` are for all pixels, or for each one that `where` selects."""
    under = image[where].astype(np.float32)
    image[where] = under + np.reshape(opacity, (-1, 1)) * (255 * np.asarray(color) - under) + 0.5


def outline(
    image: Bytes, instances: Ints, color: ArrayLike, width: float, opacity: float = 1.0
) -> None:
    """Trace the borders between instances with a soft line about `width` pixels wide."""
    borders = np.zeros(instances.shape, bool)
    across, down = instances[:, 1:] != instances[:, :-1], instances[1:] != instances[:-1]
    borders[:, 1:] |= across
    borders[:, :-1] |= across
    borders[1:] |= down
    borders[:-1] |= down
    blurred = Image.fromarray(borders * np.uint8(255)).filter(ImageFilter.GaussianBlur(width / 3))
    spread = np.asarray(blurred)
    line = spread > 16
    # Blurring spreads the same ink wider; the gain makes the line's middle solid again.
    coverage = (spread[line] / 255 * max(width * 0.7, 1) - 0.3).clip(0, 1)
    tint(image, line, color, opacity * coverage)


def caption(image: Bytes, instances: Ints, texts: Sequence[str], size: int) -> None:
    """Name each instance on a tag beside it, with a line to its middle."""
    if not texts:
        return
    page = Image.fromarray(image)
    pen = ImageDraw.Draw(page)
    tags: list[tuple[Box, str]] = []
    for index, text in enumerate(texts):
        rows, columns = np.nonzero(instances == index)
        if len(rows) == 0:
            continue
        x, y = float(columns.mean()), float(rows.mean())
        extent = (pen.textlength(text, font(size)) + 1.3 * size, 1.8 * size)
        box = _free_place(x, int(rows.max()) + 1.2 * size, extent, instances, tags)
        tags.append((box, text))
        middle = ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
        pen.line([(x, y), middle], as_bytes(DEEP_WARM), max(size // 10, 1))
        dot = size / 5
        pen.ellipse((x - dot, y - dot, x + dot, y + dot), "white", as_bytes(DEEP_WARM), size // 12)
    for box, text in tags:
        pen.rounded_rectangle(box, size // 2, as_bytes(DEEP_WARM))
        pen.text(((box[0] + box[2]) / 2, (box[1] + box[3]) / 2), text, "white", font(size), "mm")
    image[:] = page


def _free_place(
    x: float,
    y: float,
    extent: tuple[float, float],
    instances: Ints,
    tags: Sequence[tuple[Box, str]],
) -> Box:
    """The box nearest to hanging from (x, y) that covers no instance and no other tag."""
    (width, height), (image_height, image_width) = extent, instances.shape
    left = max(min(x - width / 2, image_width - width - 2), 0)
    tops = np.arange(0, max(image_height - height, 1), height / 4)
    boxes = [(left, top, left + width, top + height) for top in tops.tolist()]
    columns = instances[:, int(left) : int(left + width)]
    occupied = (columns != NOTHING).any(axis=1)

    def cost(box: Box) -> tuple[int, bool, float]:
        clashes = sum(
            abs(other[1] - box[1]) < 1.1 * height and other[0] < box[2] and box[0] < other[2]
            for other, _ in tags
        )
        return clashes, bool(occupied[int(box[1]) : int(box[3])].any()), abs(box[1] - y)

    return min(boxes, key=cost)
