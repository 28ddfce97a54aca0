"""The unseen sides of cuboids, from the space seen empty and from what they would touch."""

from collections.abc import Iterator, Sequence

import numpy as np

from hidden_support_ros._util.arrays import Vector
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.box import TRIANGLES, Box
from hidden_support_ros.objects.model import Body
from hidden_support_ros.unknown.cuboids import Bounds, Cuboid, margin_of
from hidden_support_ros.unknown.prisms import (
    Segments,
    Triangles,
    entries,
    first_touch,
    sight_lines,
    triangles_of,
)

# Metres.
_FARTHEST = 0.18  # that a face is moved
_AROUND = 0.06  # a box, within which rays are tested
_USUAL = 0.02  # by which a side goes on out of sight, besides what makes the box about square
_THINNEST = 0.004
_SLIGHT = 0.01  # a stretch that changes little, unless it makes a contact

_DOWN = -0.6  # the z of the normal of a face that may bear the box
_STRAY_RAYS = 5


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
                    unseen = _unseen(cuboid, axis, side, lines[index], seen)
                    free = _free(cuboid, axis, side, others, seen)
                    growth = _growth(cuboid.size, axis, unseen, free, is_down, seen)
                    cuboid.bounds[side, axis] += sign * max(growth, _THINNEST - cuboid.size[axis])
            solids[index] = _triangles(cuboid.box)
    return cuboids


def largest_size(cuboid: Cuboid, seen: Observation) -> Vector:
    """Along each axis, until the camera would see it."""
    lines, size = sight_lines(seen, _widened(cuboid.box, _AROUND / 2)), cuboid.size
    for side, axis in np.argwhere(~cuboid.shown).tolist():
        size[axis] += max(_unseen(cuboid, axis, side, lines, seen), 0)
    return size


def stretches(box: Box, seen: Observation, bodies: Sequence[Body]) -> Iterator[tuple[Box, float]]:
    """The box with one face moved out into unseen room, and by how much."""
    axes, middle = box.pose[:3, :3].copy(), box.pose[:3, 3] @ box.pose[:3, :3]
    bounds = middle + np.outer([-0.5, 0.5], box.size)
    cuboid = Cuboid(axes, bounds, np.zeros((2, 3), bool))
    lines, others = sight_lines(seen, _widened(box, 2 * _AROUND)), triangles_of(bodies)
    for side, axis in np.ndindex(2, 3):
        if (unseen := _unseen(cuboid, axis, side, lines, seen) - _doubt(seen)) < _SLIGHT / 4:
            continue
        free = _free(cuboid, axis, side, others, seen)
        room = min(unseen, free, _FARTHEST)
        lengths = [room] if room > _SLIGHT or free == room > _SLIGHT / 4 else []
        for length in lengths + [room / 2] * (room > 2 * _USUAL):
            way = np.eye(3)[axis] * length
            shift = make_pose(translation=(side - 0.5) * way)
            yield Box(box.pose @ shift, box.size + way), length


def _growth(
    size: Vector, axis: int, unseen: float, free: float, is_down: bool, seen: Observation
) -> float:
    """To a contact that can bear it, or else half of the way, and no farther than is usual."""
    if is_down and free <= min(unseen, size.max()):
        return free
    usual = _USUAL + max(0.6 * size.max() - size[axis], 0) / 2
    return min(max(unseen - _doubt(seen), 0) / 2 + seen.pixel / 4, free, usual)


def _doubt(seen: Observation) -> float:
    """The unseen room that even a face in plain view seems to have."""
    return 2 * margin_of(seen) + seen.pixel


def _unseen(cuboid: Cuboid, axis: int, side: int, lines: Segments, seen: Observation) -> float:
    """How far a face can move out before the camera would see it."""
    sign = 2 * side - 1
    rays = entries(lines, cuboid.axes, _prism(cuboid, axis, side, seen), axis, sign)
    if len(rays) <= _STRAY_RAYS:
        return np.inf
    return float(np.partition(rays, _STRAY_RAYS)[_STRAY_RAYS] - sign * cuboid.bounds[side, axis])


def _free(cuboid: Cuboid, axis: int, side: int, others: Triangles, seen: Observation) -> float:
    """The same, before it touches the floor or an object."""
    sign, prism = 2 * side - 1, _prism(cuboid, axis, side, seen)
    face = sign * cuboid.bounds[side, axis]
    free = first_touch(others, cuboid.axes, prism, axis, sign) - face
    if seen.has_gravity and (descent := -sign * cuboid.axes[2, axis]) > 1e-3:
        lowest = (cuboid.bounds * cuboid.axes[2]).min(axis=0).sum()
        free = min(free, (lowest + margin_of(seen) * (1 - descent)) / descent)
    return float(max(free, sign * prism[1 - side, axis] - face))


def _prism(cuboid: Cuboid, axis: int, side: int, seen: Observation) -> Bounds:
    """What a face sweeps, less its margin, so that it may slide along what it touches."""
    sign, face = 2 * side - 1, cuboid.bounds[side, axis]
    inset = np.minimum(margin_of(seen), 0.4 * cuboid.size)
    prism = cuboid.bounds + np.array([inset, -inset])
    prism[side, axis], prism[1 - side, axis] = face + sign, face - sign * inset[axis]
    return prism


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
