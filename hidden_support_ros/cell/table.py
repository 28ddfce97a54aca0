"""The plane that the heap stands on."""

from typing import Annotated, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from hidden_support_ros._util.arrays import Floats, Plane, Planes, Points, Pose, Values, Vector
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import axes_around, invert, make_pose, transform

_TRIALS = 256
_VOTERS = 600
_THICKNESS = 0.006  # metres on either side of a plane, while planes compete
_NEARBY = 0.12  # metres: background this far from the heap counts half
_SUNKEN = 0.02  # metres: objects reach no farther than this below their table
_MAX_TILT = np.radians(25)  # from level, where the world is known
_MIN_POINTS = 20


class Table(NamedTuple):
    table_from_camera: Pose  # the origin is under the heap, z is up and x is the camera's right
    roughness: float  # metres: the deviation of the depth on it, which measures the sensor


def find_table(
    background: Points, heap: Points, up: Vector | None, rng: np.random.Generator
) -> Table:
    """Points and `up` are in the camera frame.

    The largest plane may be the floor or a wall, so planes compete for the background that is
    close to the heap, and lose if the heap would reach through them.
    """
    if len(background) < _MIN_POINTS:
        raise InputError("no table is in view: the depth shows nothing but labelled objects")
    outline = heap[rng.integers(len(heap), size=96)]
    background = background[rng.integers(len(background), size=5 * _VOTERS)]
    closeness = 1 / (1 + (cdist(background, outline).min(axis=1) / _NEARBY) ** 4)
    voters = background[rng.choice(len(background), _VOTERS, p=closeness / closeness.sum())]
    planes = random_planes(voters, rng)
    votes = (np.abs(heights(voters, planes)) < _THICKNESS).sum(axis=0)
    votes = votes * (heights(outline, planes) > -_SUNKEN).mean(axis=0) ** 8
    if up is None:
        # Cameras are seldom upside down, and a wall faces one squarely far more often than a table.
        votes *= np.where(planes[:, 1] < 0.1, 1.0, 0.6)
    else:
        votes *= planes[:, :3] @ up > np.cos(_MAX_TILT)
    if votes.max(initial=0) < _MIN_POINTS:
        hint = "" if up is None else "; check that the camera pose's world has z up"
        raise InputError(f"found no {'' if up is None else 'level '}table under the objects{hint}")
    plane, roughness = _refined(planes[votes.argmax()], background, closeness)
    return Table(_frame_under(heap, plane), roughness)


def heights(points: Points | Vector, planes: Planes | Plane) -> Floats:
    """Of a point or points, above a plane or planes."""
    found = _heights(np.array(points, ndmin=2, order="C"), np.array(planes, ndmin=2).T.copy())
    return found.reshape(points.shape[:-1] + planes.shape[:-1])


@kernel
def _heights(
    points: Points, columns: Annotated[Floats, "4 n"]
) -> Annotated[Floats, "points planes"]:
    """As a matrix product this would wake BLAS's threads, which then spin on the cores we need."""
    found, (a, b, c, d) = np.empty((len(points), columns.shape[1])), columns
    for index in range(len(points)):
        x, y, z = points[index]
        for plane in range(len(a)):
            found[index, plane] = a[plane] * x + b[plane] * y + c[plane] * z + d[plane]
    return found


def _facing_camera(normals: Points, points: Points) -> Planes:
    """Rows of a unit normal and the camera's height along it."""
    offsets = -(normals * points).sum(axis=-1, keepdims=True)
    return np.concatenate([normals, offsets], axis=-1) * np.copysign(1, offsets)


def random_planes(points: Points, rng: np.random.Generator) -> Planes:
    a, b, c = points[rng.integers(len(points), size=(3, _TRIALS))]
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1)
    spanning = lengths > 1e-6
    return _facing_camera(normals[spanning] / lengths[spanning, None], a[spanning])


def _refined(plane: Plane, points: Points, weights: Values) -> tuple[Plane, float]:
    """Least squares over the points on the plane, and their deviation from it."""
    thickness = _THICKNESS
    for _ in range(4):
        on = np.abs(heights(points, plane)) <= thickness
        centre = np.average(points[on], axis=0, weights=weights[on])
        offsets = points[on] - centre
        normal = np.linalg.eigh((offsets.T * weights[on]) @ offsets)[1][:, 0]
        plane = _facing_camera(normal, centre)
        roughness = float(np.sqrt(np.average((offsets @ normal) ** 2, weights=weights[on])))
        thickness = float(np.clip(3 * roughness, 0.002, 2 * _THICKNESS))
    return plane, roughness


def _frame_under(heap: Points, plane: Plane) -> Pose:
    axes = axes_around(plane[:3], np.array([1.0, 0.0, 0.0]))
    table_from_camera = invert(make_pose(axes, -plane[3] * plane[:3]))
    # Between quantiles, so that one stray can does not drag the grid off the heap.
    low, high = np.quantile(transform(table_from_camera, heap)[:, :2], [0.05, 0.95], axis=0)
    return make_pose(translation=np.append(-(low + high) / 2, 0)) @ table_from_camera
