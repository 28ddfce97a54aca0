"""The least cuboid that has an object's pixels on its faces.

Seen along the normal of the largest face, both the other faces and the outline fall on one
rectangle. So one search for a turn about that normal serves however many faces show.
"""

from typing import Annotated, NamedTuple

import numpy as np
from scipy.ndimage import binary_erosion

from hidden_support_ros._util.arrays import (
    DepthImage,
    Flags,
    Floats,
    Indices,
    Matrix3,
    Points,
    Vector,
)
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.field import dot, point_at, tangents
from hidden_support_ros.geometry.poses import make_pose, transform
from hidden_support_ros.objects.box import Box
from hidden_support_ros.unknown.prisms import entries, sight_lines

Bounds = Annotated[Floats, "2 3"]  # the least and the greatest coordinate along each axis

_SAMPLE = 500  # pixels, besides the outline
_ALIKE = np.cos(np.radians(20))  # normals of one face
_STRAY = 0.004  # the share of points that may lie beyond a face
_STEPS = 3
_SLIVER, _BULGE = 0.015, 0.002  # metres
_SPILL = 2  # pixels
_FEW = 6  # points, which do not make a face
_ON_FACES = 0.9  # the share of a cuboid's pixels that are on its faces
_CLEAN = 0.98  # that share, if its mask is exact
_SEEN_THROUGH = 0.04  # rays through a cuboid, per pixel of its own


class Cuboid(NamedTuple):
    """In the table's frame. The first axis is the normal of the face that shows most."""

    axes: Matrix3
    bounds: Bounds
    shown: Annotated[Flags, "2 3"]  # the faces that are fixed by their own pixels

    @property
    def size(self) -> Vector:
        return np.asarray(self.bounds[1] - self.bounds[0])

    @property
    def box(self) -> Box:
        return Box(make_pose(self.axes, self.axes @ self.bounds.mean(axis=0)), self.size)

    @property
    def is_telling(self) -> bool:
        """A sliver does not show how it is turned, and a sliver of anything is flat."""
        return bool(np.median(self.size) > _SLIVER)

    def beyond(self, points: Points) -> Annotated[Floats, "n 2 3"]:
        """How far each point is outside the plane of each face."""
        return ((points @ self.axes)[:, None] - self.bounds) * np.array([[-1], [1]])


Fitted = tuple[Cuboid, Indices]  # with its pixels


def margin_of(seen: Observation) -> float:
    """How far a fitted face may be from the true one."""
    return seen.play * 0.75 + seen.noise / 2


def fit_cuboid(seen: Observation, pixels: Indices) -> Cuboid | None:
    """None if that is a poor shape: the pixels are off its faces, or the camera saw through it."""
    return _checked(seen, pixels, 0.0)


def fit_leniently(seen: Observation, pixels: Indices) -> Cuboid | None:
    """The same for faces that may bulge, and a mask whose border may spill onto other things."""
    exact = _checked(seen, pixels, 0.0, _CLEAN)
    return exact or _from_inside(seen, pixels) or fit_cuboid(seen, pixels)


def off_the_border(seen: Observation, pixels: Indices) -> Flags:
    """Which pixels of a mask are far enough inside it to be trusted."""
    rows, columns = np.divmod(pixels, seen.surfaces.camera.width)
    rows, columns = rows - rows.min(), columns - columns.min()
    own = np.zeros((rows.max() + 1, columns.max() + 1), bool)
    own[rows, columns] = True
    return np.asarray(binary_erosion(own, iterations=_SPILL)[rows, columns])


def _from_inside(seen: Observation, pixels: Indices) -> Cuboid | None:
    surfaces, is_inner = seen.surfaces, off_the_border(seen, pixels)
    if np.count_nonzero(is_inner) < 2 * _FEW:
        return None
    inner, share = _fitted(seen, pixels[is_inner], seen.tolerance + _BULGE)
    if share < _ON_FACES:
        return None
    beyond = inner.beyond(transform(seen.table_from_camera, surfaces.at(pixels)))
    outermost = beyond[:, inner.shown].max(axis=1, initial=-np.inf)
    is_near = beyond.max(axis=(1, 2)) < 3 * _SPILL * seen.pixel
    is_on_a_face = is_near & (np.abs(outermost) < seen.tolerance + _BULGE)
    return _checked(seen, pixels[is_inner | is_on_a_face], _BULGE)


def _checked(
    seen: Observation, pixels: Indices, bulge: float, least: float = _ON_FACES
) -> Cuboid | None:
    cuboid, share = _fitted(seen, pixels, seen.tolerance + bulge)
    if share < least:
        return None
    inset = np.minimum(margin_of(seen) + seen.pixel / 2 + 2 * bulge, cuboid.size / 2 - 1e-4)
    core = cuboid.bounds + np.array([inset, -inset])
    through = len(entries(sight_lines(seen, cuboid.box), cuboid.axes, core, 0, 1))
    return cuboid if through <= _SEEN_THROUGH * len(pixels) else None


def _fitted(seen: Observation, pixels: Indices, tolerance: float) -> tuple[Cuboid, float]:
    surfaces, table_from_camera = seen.surfaces, seen.table_from_camera
    outline = _outline(surfaces.depth, pixels, surfaces.step)
    sample = pixels[:: len(pixels) // _SAMPLE + 1]
    points = transform(table_from_camera, surfaces.at(np.append(sample, outline)))
    normals = surfaces.normals.reshape(-1, 3)[sample] @ table_from_camera[:3, :3].T
    eye = table_from_camera[:3, 3].copy()
    axes, bounds, shown, share = _fit(points, normals, eye, tolerance, seen.pixel)
    return Cuboid(axes, bounds, shown), share


@kernel
def _outline(depth: DepthImage, pixels: Indices, step: float) -> Indices:
    """Where the object ends, rather than passes behind something or out of the image."""
    (height, width), z = depth.shape, depth.ravel()
    own, ends = np.zeros(len(z), np.bool_), np.zeros(len(pixels), np.bool_)
    own[pixels] = True
    for index, pixel in enumerate(pixels):
        row, column = divmod(pixel, width)
        if 1 < row < height - 2 and 1 < column < width - 2:
            for way in (-1, 1, -width, width):
                if not (own[pixel + way] or own[pixel + 2 * way]):
                    beyond = z[pixel + 2 * way]
                    ends[index] |= beyond == 0 or beyond > z[pixel] - step / 2
    return pixels[ends]


@kernel
def _fit(
    points: Points, normals: Points, eye: Vector, tolerance: float, pixel: float
) -> tuple[Matrix3, Bounds, Annotated[Flags, "2 3"], float]:
    """The points after those with normals are of the outline. Also gives the share on faces."""
    count = len(normals)
    axes = _largest_face(normals)
    own = _along(points, axes)
    is_rim = own[:, 0] < _extents(own)[1, 0] - 2 * tolerance
    is_rim[count:] = True
    _turn(axes, 1, 2, _best_turn(own, is_rim, tolerance + pixel / 2))
    shown, on_faces = np.zeros((2, 3), np.bool_), 0
    for step in range(_STEPS + 1):
        own, turned = _along(points, axes), _along(normals, axes)
        bounds, start = _extents(own), _along(eye.reshape(1, 3), axes)[0]
        scatter = np.zeros((3, 3, 3))
        for side, axis in np.ndindex(2, 3):
            sign, members = 2 * side - 1, np.zeros(len(own), np.bool_)
            gaps = sign * (bounds[side, axis] - own[:, axis])
            if sign * (start[axis] - bounds[side, axis]) > 0:
                members[:count] = (sign * turned[:, axis] > _ALIKE) & (gaps[:count] < 3 * tolerance)
            shown[side, axis] = members.sum() > _FEW
            if shown[side, axis]:
                bounds[side, axis] = np.median(own[members, axis])
                members &= np.abs(own[:, axis] - bounds[side, axis]) < tolerance
            elif axis:
                members[:count], members[count:] = False, gaps[count:] < tolerance + pixel / 2
            if members.sum() > _FEW:
                _add_scatter(scatter[axis], own[members])
        if step == _STEPS:
            break
        for a, b in ((0, 1), (0, 2), (1, 2)):
            # The turn that minimises Σ rᵀ S r over the axes r, each with its faces' scatter S.
            stiffness = scatter[a, b, b] - scatter[a, a, a] + scatter[b, a, a] - scatter[b, b, b]
            if stiffness > 1e-9:
                _turn(axes, a, b, np.arctan((scatter[b, a, b] - scatter[a, a, b]) / stiffness))
    for index in range(count):
        nearest = np.inf
        for side, axis in np.ndindex(2, 3):
            if (2 * side - 1) * (start[axis] - bounds[side, axis]) > 0:
                nearest = min(nearest, abs(own[index, axis] - bounds[side, axis]))
        on_faces += nearest < tolerance
    return axes, bounds, shown, on_faces / count


@kernel
def _largest_face(normals: Points) -> Matrix3:
    """Axes whose first is its normal."""
    best, most = 0, -1
    for seed in range(0, len(normals), len(normals) // 24 + 1):
        votes = 0
        for index in range(len(normals)):
            votes += dot(point_at(normals, seed, 0), point_at(normals, index, 0)) > _ALIKE
        if votes > most:
            best, most = seed, votes
    normal = normals[best].copy()
    for _ in range(2):
        normal = normals[(normals * normal).sum(axis=1) > _ALIKE].sum(axis=0)
        normal /= np.sqrt((normal**2).sum())
    axes = np.empty((3, 3))
    axes[:, 0] = normal
    axes[:, 1], axes[:, 2] = tangents(normal[0], normal[1], normal[2])
    return axes


@kernel
def _best_turn(own: Points, is_rim: Flags, reach: float) -> float:
    """About the first axis, so that the rim lies on the rectangle around all the points."""
    best, least = 0.0, np.inf
    for angle in np.arange(0, np.pi / 2, np.pi / 90):
        c, s, low_u, low_v, high_u, high_v = np.cos(angle), np.sin(angle), 9.0, 9.0, -9.0, -9.0
        for index in range(len(own)):
            u, v = c * own[index, 1] + s * own[index, 2], c * own[index, 2] - s * own[index, 1]
            low_u, high_u = min(low_u, u), max(high_u, u)
            low_v, high_v = min(low_v, v), max(high_v, v)
        cost = high_u - low_u + high_v - low_v  # decides where there is no rim
        for index in range(len(own)):
            u, v = c * own[index, 1] + s * own[index, 2], c * own[index, 2] - s * own[index, 1]
            cost += is_rim[index] * min(u - low_u, high_u - u, v - low_v, high_v - v, 2 * reach)
        if cost < least:
            best, least = angle, cost
    return best


@kernel
def _extents(own: Points) -> Bounds:
    bounds, stray = np.empty((2, 3)), int(_STRAY * len(own) + 0.5)
    for axis in range(3):
        ordered = np.sort(own[:, axis])
        bounds[0, axis], bounds[1, axis] = ordered[stray], ordered[-1 - stray]
    return bounds


@kernel
def _along(points: Points, axes: Matrix3) -> Points:
    own = np.empty((len(points), 3))
    for index, axis in np.ndindex(own.shape):
        own[index, axis] = dot(point_at(points, index, 0), point_at(axes.T, axis, 0))
    return own


@kernel
def _add_scatter(scatter: Matrix3, points: Points) -> None:
    mean = points.sum(axis=0) / len(points)
    for index, a, b in np.ndindex(len(points), 3, 3):
        scatter[a, b] += (points[index, a] - mean[a]) * (points[index, b] - mean[b])


@inline_kernel
def _turn(axes: Matrix3, a: int, b: int, angle: float) -> None:
    """Axis `a` towards axis `b`."""
    c, s = np.cos(angle), np.sin(angle)
    for row in range(3):
        first, second = axes[row, a], axes[row, b]
        axes[row, a], axes[row, b] = c * first + s * second, c * second - s * first
