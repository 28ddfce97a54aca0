"""The unseen sides of cuboids, from the space seen empty and from what they would touch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.objects.box import TRIANGLES, Box
from hidden_support_ros.objects.model import Body
from hidden_support_ros.unknown.cuboids import Cuboid, margin_of
from hidden_support_ros.unknown.prisms import (
    Segments,
    Triangles,
    entries,
    first_touch,
    sight_lines,
    triangles_of,
)

# Metres.
_FARTHEST = 0.3  # that a face is moved to find a support
_AROUND = 0.06  # a box, within which rays are tested
_USUAL = 0.02  # by which a side goes on out of sight, besides what makes the box about square
_THINNEST = 0.004

_DOWN = -0.6  # the z of the normal of a face that may bear the box
_STRAY_RAYS = 5


class Play(NamedTuple):
    """How far a face can move out."""

    unseen: float  # until the camera would see it
    free: float  # until it touches the floor or an object


def grown(cuboids: Sequence[Cuboid], seen: Observation, bodies: Sequence[Body]) -> list[Cuboid]:
    """All go down to what they rest on before any goes sideways into that room."""
    cuboids = [_thickened(each, seen) for each in cuboids]
    lines = [sight_lines(seen, _widened(each.box, _AROUND)) for each in cuboids]
    solids = [_triangles(each.box) for each in cuboids]
    fixed = triangles_of(bodies)
    for is_down in (True, False):
        for index, cuboid in enumerate(cuboids):
            others = np.concatenate([fixed, *solids[:index], *solids[index + 1 :]])
            for side, axis in np.argwhere(~cuboid.shown).tolist():
                sign = 2 * side - 1
                if is_down == (seen.has_gravity and sign * cuboid.axes[2, axis] < _DOWN):
                    play = _play(cuboid, axis, side, lines[index], others, seen)
                    cuboid.bounds[side, axis] += sign * _growth(cuboid, axis, play, is_down, seen)
            solids[index] = _triangles(cuboid.box)
    return cuboids


def _growth(cuboid: Cuboid, axis: int, play: Play, is_down: bool, seen: Observation) -> float:
    """To a contact that can bear it, or else half of the way, and no farther than is usual."""
    size = cuboid.size
    if is_down and play.free <= min(play.unseen, _FARTHEST):
        return play.free
    usual = _USUAL + max(0.6 * size.max() - size[axis], 0) / 2
    doubt = play.unseen - 2 * margin_of(seen) - seen.pixel
    return min(max(doubt / 2, 0) + seen.pixel / 4, play.free, usual)


def _play(
    cuboid: Cuboid, axis: int, side: int, lines: Segments, others: Triangles, seen: Observation
) -> Play:
    sign, margin = 2 * side - 1, margin_of(seen)
    face, inset = cuboid.bounds[side, axis], np.minimum(margin, 0.4 * cuboid.size)
    prism = cuboid.bounds + np.array([inset, -inset])
    prism[side, axis], prism[1 - side, axis] = face + sign, face - sign * inset[axis]
    rays = np.append(entries(lines, cuboid.axes, prism, axis, sign), [np.inf] * (_STRAY_RAYS + 1))
    unseen = np.partition(rays, _STRAY_RAYS)[_STRAY_RAYS] - sign * face
    free = first_touch(others, cuboid.axes, prism, axis, sign) - sign * face
    if seen.has_gravity and (descent := -sign * cuboid.axes[2, axis]) > 1e-3:
        lowest = (cuboid.bounds * cuboid.axes[2]).min(axis=0).sum()
        free = min(free, max(lowest + margin * (1 - descent), -inset[axis] * descent) / descent)
    return Play(float(unseen), float(free))


def _thickened(cuboid: Cuboid, seen: Observation) -> Cuboid:
    """A face that shows alone has no depth yet."""
    bounds = cuboid.bounds.copy()
    for axis in np.flatnonzero(cuboid.size < _THINNEST).tolist():
        side = int(seen.table_from_camera[:3, 3] @ cuboid.axes[:, axis] < bounds[0, axis])
        bounds[side, axis] = bounds[1 - side, axis] + (2 * side - 1) * _THINNEST
    return cuboid._replace(bounds=bounds)


def _widened(box: Box, margin: float) -> Box:
    return box._replace(size=box.size + 2 * margin)


def _triangles(box: Box) -> Triangles:
    return box.corners[TRIANGLES]
