"""Planes through points, by random sampling and least squares."""

from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import Floats, Plane, Planes, Points, Values, Vector
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.poses import LEVEL, unit

TRIALS = 256
_SAMPLE = 400
_THINNEST = 0.002  # metres on either side of a plane
_LEAN = 0.3  # the sine of the most that a wall may lean


def heights(points: Points | Vector, planes: Planes | Plane) -> Floats:
    """Of a point or points, above a plane or planes."""
    found = _heights(np.array(points, float, ndmin=2), np.array(planes, ndmin=2).T.copy())
    return found.reshape(points.shape[:-1] + planes.shape[:-1])


def through(points: Points, normals: Points) -> Planes:
    """Each has the origin above it."""
    offsets = -(normals * points).sum(axis=-1, keepdims=True)
    return np.concatenate([normals + 0 * points, offsets], axis=-1) * np.copysign(1, offsets)


def random_planes(points: Points, rng: np.random.Generator) -> Planes:
    a, b, c = points[rng.integers(len(points), size=(3, TRIALS))]
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1)
    spanning = lengths > 1e-6
    return through(a[spanning], normals[spanning] / lengths[spanning, None])


def upright_plane(points: Points, thickness: float, rng: np.random.Generator) -> Plane:
    """The wall that most points are on, where z is up. From above only its rim may show."""
    points = rng.permutation(points)[:_SAMPLE]
    a, b = points[rng.integers(len(points), size=(2, TRIALS))]
    normals = unit(np.cross(b - a, LEVEL) + np.array([1e-9, 0, 0]))
    upright = np.column_stack([normals, -(normals * a).sum(axis=1)])
    leaning = random_planes(points, rng)
    planes = np.vstack([upright, leaning[np.abs(leaning[:, 2]) < _LEAN]])
    votes = (1 - (heights(points, planes) / thickness) ** 2).clip(0).sum(axis=0)
    return np.asarray(planes[(votes * np.where(planes[:, 2], 0.85, 1)).argmax()])


def refined(plane: Plane, points: Points, weights: Values, thickness: float) -> tuple[Plane, float]:
    """Weighted least squares over the points on the plane, and their deviation from it.

    The slab starts thin and widens to the noise, so that a second plane close by stays outside.
    """
    widest, thickness, deviation = 2 * thickness, _THINNEST, 0.0
    for _ in range(5):
        on = np.abs(heights(points, plane)) <= thickness
        if on.sum() < 3:
            break
        near, own = points[on], weights[on] / weights[on].sum()
        centre = own @ near
        offsets = near - centre
        variances, axes = np.linalg.eigh((offsets.T * own) @ offsets)
        plane, deviation = through(centre, axes[:, 0]), float(np.sqrt(abs(variances[0])))
        spread = 4.5 * float(np.median(np.abs(offsets @ axes[:, 0])))
        if spread <= thickness == _THINNEST:
            break
        thickness = min(max(spread, _THINNEST), widest)
    return plane, deviation


@kernel
def _heights(points: Points, columns: Annotated[Floats, "4 n"]) -> Floats:
    """As a matrix product this would wake BLAS's threads, which then spin on the cores we need."""
    found, (a, b, c, d) = np.empty((len(points), columns.shape[1])), columns
    for index in range(len(points)):
        x, y, z = points[index]
        for plane in range(len(a)):
            found[index, plane] = a[plane] * x + b[plane] * y + c[plane] * z + d[plane]
    return found
