"""Where RViz's labels go. Text is depth-tested there, so it must stand clear of the heap."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Matrix3, Points, Vector

PITCH = 0.45  # radians by which the shipped view looks down; it looks along y
_HEIGHTS = (0.016, 0.03)  # metres, of a line of text
_LINES_ACROSS = 32  # so many heights of text span a heap
_AISLE = 11  # and so many lie between the middle and each column, for the headlines
_SPACING = 1.5
_CHARACTER = 0.5  # its mean width over its height


class Rank(IntEnum):
    HEADLINE = 0
    PLAIN = 1
    MINOR = 2  # at the top of its column, so that switching it off leaves no gap


class Label(NamedTuple):
    anchor: Vector  # on its object
    lines: Sequence[str]
    rank: Rank


class Place(NamedTuple):
    """RViz centres text on its position."""

    lines: Points  # one for each
    height: float
    leader: Points  # from the label to the anchor


def lay_out(labels: Sequence[Label], heap: Points, axes: Matrix3) -> list[Place]:
    """Headlines go over the heap, and the rest in a column on each side. `axes` has z up.

    No label is lower than the heap's top, and those of a column differ in height, so the view can
    orbit. A column follows the order of its anchors, so its leader lines do not cross.
    """
    local = heap @ axes
    low, high = local.min(axis=0), local.max(axis=0)
    middle = (low + high) / 2
    unit = float(np.clip((high - low)[:2].max() / _LINES_ACROSS, *_HEIGHTS))
    anchors = np.array([label.anchor for label in labels]).reshape(-1, 3) @ axes
    on_screen = np.array([0, np.tan(PITCH), 1])  # how high a point seems to be
    skyline = max(float(((local - middle * [1, 1, 0]) @ on_screen).max()), high[2])
    levels = {-1: skyline + unit, 0: skyline + 2 * unit, 1: skyline + unit}
    places = {}
    for index in sorted(range(len(labels)), key=lambda i: (labels[i].rank, anchors[i] @ on_screen)):
        lines, anchor = labels[index].lines, anchors[index]
        side = 1 if anchor[0] > middle[0] else -1
        column, height = (0, 1.5 * unit) if labels[index].rank == Rank.HEADLINE else (side, unit)
        half_width = _CHARACTER * height * max(map(len, lines)) / 2 + unit / 2
        x = middle[0] + column * (_AISLE * unit + half_width)
        z = levels[column] + _SPACING * height * np.arange(len(lines))[::-1]
        levels[column] = z[0] + _SPACING * height
        centres = np.column_stack([np.full_like(z, x), np.full_like(z, middle[1]), z])
        edge = centres[-1] - ([side * half_width, 0, 0] if column else [0, 0, height / 2])
        places[index] = Place(centres @ axes.T, height, np.array([edge, anchor]) @ axes.T)
    return [places[index] for index in range(len(labels))]
