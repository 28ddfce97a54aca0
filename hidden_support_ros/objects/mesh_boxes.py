"""A fixture's mesh as a few boxes that follow its surface and leave its openings open.

This is a greedy set cover of points on the surface. Each step takes the plane with most uncovered
points, and the best rectangle that fits in the surface there. In a closed mesh, that rectangle is
extruded as deep as the solid goes, so a board or a leg is one box.
"""

from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from scipy.ndimage import grey_closing
from scipy.spatial import ConvexHull

from hidden_support_ros._util.arrays import (
    Flags,
    Floats,
    Indices,
    Ints,
    Mask,
    Matrix3,
    Points,
    Values,
    Vector,
)
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import axes_around, make_pose
from hidden_support_ros.objects.box import Box

TOLERANCE = 0.004  # metres along each axis of a box: a point this near is covered
MAX_LENGTH = 5.0  # metres
MAX_BOXES = 200
_GAP = 0.02  # metres: narrower slots and holes are bridged, or a lattice would take hundreds
_MIN_SIDE = 0.002  # metres, for a sheet with no thickness
_MIN_CELL, _MAX_CELLS = 0.003, 200  # of the raster of a plane, along each axis
_SAMPLES = 30_000
_SEEDS, _VOTERS, _DIRECTIONS = 32, 2000, 4
_PARALLEL = np.cos(np.radians(20))

_Triangles = Annotated[Floats, "n 3 3"]
_Flat = Annotated[Floats, "... 2"]


class _Surface(NamedTuple):
    triangles: _Triangles
    points: Points
    normals: Points
    areas: Values  # that each point stands for
    is_closed: bool  # then the normals point out of a solid


def boxes_of_mesh(vertices: ArrayLike, faces: ArrayLike) -> list[Box]:
    """In the mesh's own frame, in metres. Recent meshes are cached. Raises `InputError`."""
    points, corners = np.asarray(vertices, np.float64), np.asarray(faces, np.int64)
    if corners.size == 0 or not 0 <= corners.min() <= corners.max() < len(points):
        raise InputError("the mesh has no triangles, or one with a corner that is no vertex")
    return list(_cover(points[corners].tobytes()))


@lru_cache(maxsize=32)
def _cover(content: bytes) -> tuple[Box, ...]:
    rng = np.random.default_rng(0)
    surface = _sample(np.frombuffer(content).reshape(-1, 3, 3), rng)
    left = np.arange(len(surface.points))
    boxes: list[Box] = []
    while len(left):
        if len(boxes) == MAX_BOXES:
            raise InputError(f"the mesh needs over {MAX_BOXES} boxes; simplify it, or give boxes")
        boxes.append(_best_box(surface, left, _best_seed(surface, left, rng)))
        left = left[~boxes[-1].contains(surface.points[left], TOLERANCE)]
    return tuple(boxes)


def _sample(triangles: _Triangles, rng: np.random.Generator) -> _Surface:
    if not np.isfinite(triangles).all():
        raise InputError("the mesh has vertices that are not finite")
    if (length := np.ptp(triangles, axis=(0, 1)).max()) > MAX_LENGTH:
        raise InputError(f"the mesh is {length:.4g} m long, over {MAX_LENGTH:g} m; check its unit")
    is_closed = _is_closed(triangles)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    if np.einsum("ni,ni", normals, triangles[:, 0]) < 0:  # a negative volume: it is inside out
        normals = -normals
    areas = np.linalg.norm(normals, axis=1)
    if not (real := areas > 1e-14).any():
        raise InputError("the mesh has no area")
    triangles, normals, areas = triangles[real], normals[real] / areas[real, None], areas[real]

    owners = rng.choice(len(areas), _SAMPLES, p=areas / areas.sum())
    inner = np.einsum("nk,nki->ni", rng.dirichlet(np.ones(3), _SAMPLES), triangles[owners])
    # Corners make the boxes end where the faces do, and keep parts with little area.
    cornered = rng.permutation(len(areas))[: _SAMPLES // 3]
    return _Surface(
        triangles,
        np.vstack([inner, triangles[cornered].reshape(-1, 3)]),
        normals[np.concatenate([owners, cornered.repeat(3)])],
        np.concatenate([np.ones(_SAMPLES), np.full(3 * len(cornered), 0.01)]),
        is_closed,
    )


def _is_closed(triangles: _Triangles) -> bool:
    """Each edge is run as often one way as the other, which also holds for solids that touch."""
    ids = np.unique(triangles.reshape(-1, 3).round(6), axis=0, return_inverse=True)[1]
    starts = ids.reshape(-1, 3).astype(np.int64)
    ends = np.roll(starts, 1, axis=1)
    return np.array_equal(np.sort(starts << 32 | ends, None), np.sort(ends << 32 | starts, None))


def _in_plane(surface: _Surface, among: Indices | slice, seed: int) -> Flags:
    normal = surface.normals[seed]
    near = abs((surface.points[among] - surface.points[seed]) @ normal) < TOLERANCE
    return np.asarray(near & (abs(surface.normals[among] @ normal) > _PARALLEL))


def _best_seed(surface: _Surface, left: Indices, rng: np.random.Generator) -> int:
    voters = rng.choice(left, _VOTERS, p=surface.areas[left] / surface.areas[left].sum())
    return int(max(voters[:_SEEDS], key=lambda seed: _in_plane(surface, voters, seed).sum()))


def _best_box(surface: _Surface, left: Indices, seed: int) -> Box:
    origin, normal = surface.points[seed], surface.normals[seed]
    members = np.flatnonzero(_in_plane(surface, slice(None), seed))
    points, worth = (
        surface.points[members] - origin,
        surface.areas[members] * np.isin(members, left),
    )
    heights = (surface.triangles.reshape(-1, 3) @ normal).reshape(-1, 3) - origin @ normal
    triangles = surface.triangles[(abs(heights) < TOLERANCE).all(axis=1)] - origin

    options = [
        (axes, _best_rectangle(points @ axes[:, :2], worth, triangles @ axes[:, :2]))
        for axes in _likely_axes(points, normal)
    ]
    axes, chosen = max(options, key=lambda option: worth[option[1]].sum())
    own = points[chosen] @ axes
    low, high = own.min(axis=0), own.max(axis=0)
    if surface.is_closed:
        low[2] = min(low[2], _bottom_of_solid(surface, origin, axes, low, high))
    return Box(make_pose(axes, origin + axes @ (low + high) / 2), (high - low).clip(_MIN_SIDE))


def _likely_axes(points: Points, normal: Vector) -> list[Matrix3]:
    """Along the longest edges of the points' convex hull, with z as the normal."""
    base = axes_around(normal, np.eye(3)[abs(normal).argmin()])
    flat = points @ base[:, :2]
    flat = np.vstack([flat, flat[0] + [[1e-5, 0], [0, 1e-5]]])  # so that there is a hull
    ring = flat[ConvexHull(flat).vertices]
    edges = ring - np.roll(ring, 1, axis=0)
    x, y = edges[np.argsort(-np.linalg.norm(edges, axis=1))[:_DIRECTIONS]].T
    angles = np.arctan2(y, x)
    _, distinct = np.unique(np.rint(np.degrees(angles)) % 90, return_index=True)
    return [axes_around(normal, base @ [np.cos(a), np.sin(a), 0]) for a in angles[sorted(distinct)]]


def _best_rectangle(points: _Flat, worth: Values, triangles: _Flat) -> Flags:
    """The points of the rectangle that is worth most, of those that stay on the surface."""
    low, extent = points.min(axis=0), np.ptp(points, axis=0)
    cell = (extent / _MAX_CELLS).clip(_MIN_CELL)
    columns, rows = ((points - low) / cell).astype(int).T
    raster = Image.new("L", (columns.max() + 1, rows.max() + 1))
    pen = ImageDraw.Draw(raster)
    for corners in np.floor((triangles - low) / cell).reshape(-1, 6).tolist():
        pen.polygon(corners, 1)
    filled = np.array(raster)
    filled[rows, columns] = 1
    filled = grey_closing(filled, 2 * (_GAP / cell[::-1] / 2).astype(int) + 1, mode="nearest")

    sums = np.zeros(np.add(filled.shape, 1))
    np.add.at(sums, (rows + 1, columns + 1), worth)
    sums = sums.cumsum(axis=0).cumsum(axis=1)
    bounds = _maximal_rectangles(filled > 0)
    top, bottom, first, end = bounds
    gains = sums[bottom, end] - sums[top, end] - sums[bottom, first] + sums[top, first]
    top, bottom, first, end = bounds[:, gains.argmax()]
    return np.asarray((top <= rows) & (rows < bottom) & (first <= columns) & (columns < end))


def _maximal_rectangles(filled: Mask) -> Annotated[Ints, "4 n"]:
    """For each filled cell, the tallest rectangle that stands on it, made as wide as it can be."""
    height, width = filled.shape
    rows, columns = np.indices(filled.shape)
    top = np.maximum.accumulate(np.where(filled, 0, rows + 1), axis=0)
    first = np.maximum.accumulate(np.where(filled, 0, columns + 1), axis=1)
    end = np.minimum.accumulate(np.where(filled, width, columns)[:, ::-1], axis=1)[:, ::-1]
    first, end = np.where(filled, first, 0), np.where(filled, end, width)
    for row in range(1, height):
        np.maximum(first[row], first[row - 1], out=first[row], where=filled[row])
        np.minimum(end[row], end[row - 1], out=end[row], where=filled[row])
    return np.array([top[filled], filled.nonzero()[0] + 1, first[filled], end[filled]])


def _bottom_of_solid(
    surface: _Surface, origin: Vector, axes: Matrix3, low: Vector, high: Vector
) -> float:
    """The height at which the solid under a rectangle first ends: at a face that looks down."""
    own = (surface.points[surface.normals @ axes[:, 2] < -1e-3] - origin) @ axes
    inset = np.minimum(TOLERANCE, (high - low)[:2] / 4)
    under = ((low[:2] + inset < own[:, :2]) & (own[:, :2] < high[:2] - inset)).all(axis=1)
    heights = own[under & (own[:, 2] < TOLERANCE), 2]
    return float(heights.max()) if len(heights) else 0.0
