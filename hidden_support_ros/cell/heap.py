"""Where the heap is in an image that no mask marks. All is in the camera frame."""

import numpy as np
from scipy.ndimage import binary_propagation, maximum_filter
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from hidden_support_ros._util.arrays import Flags, Mask, Plane, Planes, Points, Vector
from hidden_support_ros.cell.floor import (
    BOTTOM,
    FACING,
    MAX_DROP,
    NEARBY,
    SLOPING,
    THICKNESS,
    VOTERS,
    Cloud,
    on_planes,
)
from hidden_support_ros.geometry.planes import heights, random_planes, refined, through
from hidden_support_ros.geometry.poses import axes_around

# Metres.
_TOTE = 0.12  # the least length of that floor, which is more than a mug's or a bowl's


def standing_out(cloud: Cloud, up: Vector | None, rng: np.random.Generator) -> Cloud:
    """The heap is what rises over the main plane near the camera's axis, or a tote's contents.

    `cloud.heap` marks where it may be.
    """
    rows, columns = np.nonzero(cloud.heap)
    height, width = cloud.heap.shape
    points = cloud.points[rows, columns]
    weights = np.exp(-8 * ((rows / height - 0.5) ** 2 + (columns / width - 0.5) ** 2))
    weights /= points[:, 2].astype(float) ** 4  # a small table is nearer than the floor of the room
    chosen = rng.choice(len(points), VOTERS, p=weights / weights.sum())
    voters, normals = points[chosen], cloud.normals[rows[chosen], columns[chosen]]
    planes = random_planes(voters, rng)
    if up is not None:
        planes = np.vstack([through(voters[:64], up), planes[planes[:, :3] @ up > SLOPING]])
    if not len(planes):
        return cloud
    plane = _base(planes, voters, normals)
    rise = heights(points, plane)
    on = voters[np.abs(heights(voters, plane)) < THICKNESS]
    raised = (rise > 2 * THICKNESS) & (rise < 2 * MAX_DROP)
    raised[raised] = _is_over(points[raised], on, plane)
    if raised.any():  # the heap is around the raised point that has most others near it
        sample = rng.choice(np.flatnonzero(raised), 128, p=weights[raised] / weights[raised].sum())
        near = cdist(points[sample], points[sample]) < 2 * NEARBY
        middle = points[sample[(near.sum(axis=1) * weights[sample]).argmax()]]
        raised &= np.linalg.norm(points - middle, axis=1) < 3 * NEARBY
        heap = np.zeros_like(cloud.heap)
        heap[rows[raised], columns[raised]] = True
        heap = _contents(
            cloud, heap, *refined(plane, on.astype(float), np.ones(len(on)), THICKNESS)
        )
    else:
        heap = _middle(cloud, on)
    return cloud._replace(heap=heap, background=(cloud.heap | cloud.background) & ~heap)


def _base(planes: Planes, points: Points, normals: Points) -> Plane:
    """The main plane, or one just below and around it: the first may be packed objects' tops."""
    rises, on = heights(points, planes), on_planes(points, normals, planes)
    sunken = (rises < -2 * THICKNESS) & (rises > -MAX_DROP)
    main = (on * (1 - (rises / THICKNESS) ** 2) - sunken).sum(axis=0).argmax()
    below = sunken[:, main] & (normals @ planes[main, :3] > FACING)
    if on[:, main].any() and below.any():
        levels = through(points[below], planes[main, :3])
        level = on_planes(points[below], normals[below], levels)
        lower, middle = level.sum(axis=0).argmax(), np.median(points[on[:, main]], axis=0)
        patch = points[below][level[:, lower]]
        if len(patch) > VOTERS / 60 and _is_over(middle[None], patch, levels[lower]):
            return np.asarray(levels[lower])
    return np.asarray(planes[main])


def _contents(cloud: Cloud, heap: Mask, table: Plane, roughness: float) -> Mask:
    """Without the tote, if it is in one: a low, wide level from whose edges nothing falls away."""
    rises = heights(cloud.points.reshape(-1, 3), table).reshape(heap.shape)
    error = 0.001 + 2 * roughness
    faces_up = cloud.normals @ table[:3] > FACING
    level = cloud.heap & faces_up & (rises > error) & (rises < BOTTOM)
    if heap.any():  # the table's own noise is all around
        level[level] = _is_over(cloud.points[level], cloud.points[heap][::7], table, 2 * THICKNESS)
    if not level.any():
        return heap
    counts, bins = np.histogram(rises[level], np.arange(0, BOTTOM + 2 * error, error))
    bottom = np.median(rises[level & (np.abs(rises - bins[counts.argmax()] - error / 2) < error)])
    level &= np.abs(rises - bottom) < error
    floor, ring = cloud.points[level], maximum_filter(level, 3) & cloud.heap & ~level
    if len(floor) < 0.03 * heap.sum() or np.ptp(floor, axis=0).max() < _TOTE:
        return heap
    if (rises[ring] < max(bottom - 2 * error, bottom / 2)).sum() > 0.1 * ring.sum():
        return heap
    contents = cloud.heap & (rises > bottom + error)
    contents[contents] = _is_over(cloud.points[contents], floor, table, 2 * THICKNESS)
    tops = heap & faces_up & ~level
    is_inside = _is_over(cloud.points[tops], floor, table, -4 * THICKNESS)
    # A plate is such a level too, but its rim is low, and much of what shows.
    if np.count_nonzero(~is_inside & (rises[tops] < 1.5 * BOTTOM)) > 0.3 * tops.sum():
        return heap
    # Packed tops hide the floor, and what was left of them would pass for one.
    flat = cloud.heap & faces_up & (rises > bottom + error)
    return binary_propagation(contents, mask=flat) if contents.any() else _middle(cloud, floor)


def _middle(cloud: Cloud, floor: Points) -> Mask:
    """A few pixels in the middle of an empty floor, to stand for the heap."""
    gaps = np.linalg.norm(cloud.points - np.median(floor, axis=0), axis=2)
    gaps[~cloud.heap] = np.inf
    return np.asarray(cloud.heap & (gaps <= np.sort(gaps, axis=None)[:9].max()))


def _is_over(points: Points, patch: Points, plane: Plane, inset: float = 0.0) -> Flags:
    """Which points are over the convex hull of a patch of the plane, by `inset` metres."""
    axes = axes_around(plane[:3], np.eye(3)[0])[:, :2]
    sides = ConvexHull(np.resize(patch @ axes, (len(patch) + 3, 2)), qhull_options="QJ").equations
    outside = heights(points, np.column_stack([sides[:, :2] @ axes.T, sides[:, 2]]))
    return np.asarray(outside.max(axis=1) < -inset)
