"""The unseen sides of cuboids, from the space seen empty and from what they would touch."""

from collections.abc import Iterator, Sequence

import numpy as np

from hidden_support_ros._util.arrays import Vector
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.poses import invert, transform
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
_SLIGHT = 0.003  # room that is not worth trying
_GRAZE = 0.005  # by which a side may seem to be in what it slides along

_DOWN = -0.6  # the z of the normal of a face that may bear the box
_STRAY_RAYS = 5
_DRAWS = 2  # of a cuboid's extents if one face is in doubt, and four times as many if more are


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


def other_extents(
    box: Box, seen: Observation, bodies: Sequence[Body], rng: np.random.Generator
) -> Iterator[Box]:
    """With one face moved out as far as it can, or with all that are unseen drawn anew."""
    axes, middle = box.pose[:3, :3].copy(), box.pose[:3, 3] @ box.pose[:3, :3]
    whole = Cuboid(axes, middle + np.outer([-0.5, 0.5], box.size), np.zeros((2, 3), bool))
    core = _thickened(_shrunk(whole, seen), seen)
    lines, others = sight_lines(seen, _widened(box, 2 * _AROUND)), triangles_of(bodies)

    def room(cuboid: Cuboid, side: int, axis: int) -> float:
        unseen = _unseen(cuboid, axis, side, lines, seen) - _doubt(seen)
        if unseen < _SLIGHT:
            return 0.0
        return max(min(unseen, _free(cuboid, axis, side, others, seen), _FARTHEST), 0.0)

    def pushed(cuboid: Cuboid, side: int, axis: int, length: float) -> Cuboid:
        bounds = cuboid.bounds.copy()
        bounds[side, axis] += (2 * side - 1) * length
        return cuboid._replace(bounds=bounds)

    faces = [(side, axis) for side, axis in np.ndindex(2, 3) if room(core, side, axis) > _SLIGHT]
    for face in faces:
        if (length := room(whole, *face)) > _SLIGHT:
            yield pushed(whole, face[0], face[1], length).box
    for _ in range(min(_DRAWS * len(faces) ** 2, 4 * _DRAWS)):
        cuboid = core
        for index in rng.permutation(len(faces)).tolist():
            side, axis = faces[index]
            length = min(room(cuboid, side, axis), rng.uniform(0, _FARTHEST))
            cuboid = pushed(cuboid, side, axis, length)
        yield cuboid.box


def _shrunk(cuboid: Cuboid, seen: Observation) -> Cuboid:
    """To the points that show on it."""
    surfaces, corners = seen.surfaces, transform(invert(seen.table_from_camera), cuboid.box.corners)
    _, rows, columns = surfaces.camera.around(corners)
    shown = surfaces.foreground[rows, columns]
    points = transform(seen.table_from_camera, surfaces.points[rows, columns][shown])
    on = cuboid.box.contains(points, seen.tolerance)
    if not on.any():
        return cuboid
    ids = surfaces.ids[rows, columns][shown][on]
    masks, counts = np.unique(ids, return_counts=True)
    own = points[on][ids == masks[counts.argmax()]] @ cuboid.axes
    bounds = np.array([own.min(axis=0), own.max(axis=0)]).clip(*cuboid.bounds)
    is_unseen = np.abs(bounds - cuboid.bounds) > _doubt(seen)
    return cuboid._replace(bounds=np.where(is_unseen, bounds, cuboid.bounds))


def _growth(
    size: Vector, axis: int, unseen: float, free: float, is_down: bool, seen: Observation
) -> float:
    """To a contact that can bear it, or else half of the way, and no farther than is usual."""
    if is_down and free <= min(unseen, float(size.max())):
        return free
    usual = _USUAL + max(0.6 * size.max() - size[axis], 0) / 2
    return min(max(unseen - _doubt(seen), 0) / 2 + seen.pixel / 4, free, usual)


def _doubt(seen: Observation) -> float:
    """The unseen room that even a face in plain view seems to have."""
    return 2 * margin_of(seen) + seen.pixel


def _unseen(cuboid: Cuboid, axis: int, side: int, lines: Segments, seen: Observation) -> float:
    """How far a face can move out before the camera would see it."""
    sign = 2 * side - 1
    rays = entries(lines, cuboid.axes, _prism(cuboid, axis, side, margin_of(seen)), axis, sign)
    if len(rays) <= _STRAY_RAYS:
        return np.inf
    return float(np.partition(rays, _STRAY_RAYS)[_STRAY_RAYS] - sign * cuboid.bounds[side, axis])


def _free(cuboid: Cuboid, axis: int, side: int, others: Triangles, seen: Observation) -> float:
    """The same, before it touches the floor or an object."""
    sign, prism = (
        2 * side - 1,
        _prism(cuboid, axis, side, max(margin_of(seen), _GRAZE) + seen.pixel / 2),
    )
    face = sign * cuboid.bounds[side, axis]
    free = first_touch(others, cuboid.axes, prism, axis, sign) - face
    if seen.has_gravity and (descent := -sign * cuboid.axes[2, axis]) > 1e-3:
        lowest = (cuboid.bounds * cuboid.axes[2]).min(axis=0).sum()
        free = min(free, (lowest + margin_of(seen) * (1 - descent)) / descent)
    return float(max(free, sign * prism[1 - side, axis] - face))


def _prism(cuboid: Cuboid, axis: int, side: int, margin: float) -> Bounds:
    """What a face sweeps, less a margin, so that it may slide along what it touches."""
    sign, face = 2 * side - 1, cuboid.bounds[side, axis]
    inset = np.minimum(margin, 0.4 * cuboid.size)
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
