"""The points that lie on walls, which flat parts would otherwise be made to tile."""

import numpy as np

from hidden_support_ros._util.arrays import Flags, Points
from hidden_support_ros.geometry.planes import heights, upright_plane

_THICKNESS = 0.006  # metres on either side of a wall's plane, besides the noise
_RIM = 0.025  # metres outside it that are still the wall
_BREAK = 0.02  # metres along a wall with no point, which end it
_FLANKS = 1.25  # the points in a wall and just inside it, against those in it
_BEYOND = 0.1  # the share of all points that may be outside a wall
_TRIES = 8
_LEAST = 30  # points


def on_walls(
    points: Points, contents: Points, length: float, noise: float, rng: np.random.Generator
) -> Flags:
    """In the table's frame. A wall is thin, upright, outermost, and unbroken for over `length`.

    `contents` are the centres of objects that are known already.
    """
    thickness = _THICKNESS + 2 * noise
    walled, untried = np.zeros(len(points), bool), np.ones(len(points), bool)
    for _ in range(_TRIES):
        if untried.sum() < _LEAST:
            break
        sample = points[rng.choice(np.flatnonzero(untried), 400)]
        plane = upright_plane(sample, thickness / 2, rng)
        sides = heights(points, plane)
        on = np.abs(sides) < thickness
        along = np.sort(points[on, :2] @ [plane[1], -plane[0]])
        ends = np.flatnonzero(np.diff(along, prepend=-np.inf, append=np.inf) > _BREAK)
        is_long = (along[ends[1:] - 1] - along[ends[:-1]]).max(initial=0) > length
        inside = heights(contents, plane) if len(contents) else sides[~on]
        way = np.sign(np.median(inside)) if len(inside) else 1
        inwards, is_clear = way * sides, not len(contents) or (way * inside).min() > 0
        is_thin = (
            np.count_nonzero(np.abs(inwards - thickness / 2) < 1.5 * thickness) < _FLANKS * on.sum()
        )
        if is_long and is_thin and is_clear and (inwards < -_RIM).mean() < _BEYOND:
            on |= (inwards < 0) & (inwards > -_RIM)
            face = np.quantile(inwards[np.abs(inwards) < thickness], 0.6)
            walled |= on & (inwards < face + _THICKNESS / 3 + 2 * noise)  # parts lean on it
        untried &= ~on
    return walled
