"""Convex parts that cover a surface and stay close to it, for collision."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from hidden_support_ros._util.arrays import Ints, Points
from hidden_support_ros.geometry.field import Field, signed_distances

_PATCH_SAMPLES = 30  # surface samples in one patch: about 12 mm across
_MAX_PATCHES = 500
_MAX_VERTICES = 64
_TRIMMING = 0.0007  # how far dropping vertices may shrink a hull
_FACE_SAMPLES = np.array([w for w in itertools.product(range(7), repeat=3) if sum(w) == 6]) / 6


def convex_parts(field: Field) -> tuple[Points, ...]:
    """Split the surface into small patches, and grow hulls over them until all are covered.

    A hull takes in neighbouring patches while it stays within one cell of the object.
    """
    points = field.surface[:, :3].astype(float)
    whole = convex_hull(points)
    if clearance(whole, field) <= field.cell:
        return (_trimmed(points[whole.vertices]),)
    seeds = points[: min(len(points) // _PATCH_SAMPLES + 8, _MAX_PATCHES)]
    tree = KDTree(seeds)
    owners = tree.query(points)[1]
    patches = [points[owners == index] for index in range(len(seeds))]
    neighbours = tree.query(seeds, k=8)[1]
    uncovered = set(range(len(seeds)))
    parts = []
    while uncovered:
        # Starting beside the last part leaves no slivers between parts.
        start = min(uncovered, key=lambda index: np.linalg.norm(seeds[index] - seeds[0]))
        taken = _grow(start, patches, neighbours, uncovered, field)
        # Overlap closes the seams, but more than a fringe of it multiplies contacts.
        fringe = neighbours[list(taken & uncovered), :4].ravel().tolist()
        hull = convex_hull(np.vstack([patches[index] for index in taken.intersection(fringe)]))
        parts.append(_trimmed(hull.points[hull.vertices]))
        uncovered -= taken
    return tuple(parts)


def clearance(hull: ConvexHull, field: Field) -> float:
    """The farthest that a hull stands proud of the object."""
    samples = _FACE_SAMPLES @ hull.points[hull.simplices]
    return float(signed_distances(field, np.eye(4), samples.reshape(-1, 3)).max())


def convex_hull(points: Points) -> ConvexHull:
    # Joggled, and of at least four points, so that even a flat scrap has a hull.
    return ConvexHull(np.resize(points, (max(len(points), 4), 3)), qhull_options="QJ")


def _grow(
    start: int, patches: list[Points], neighbours: Ints, uncovered: set[int], field: Field
) -> set[int]:
    """The patches inside the hull that grows from one of them."""
    corners, taken, tried = patches[start], {start}, {start}
    origin = corners.mean(axis=0)
    frontier = set(neighbours[start].tolist()) - tried
    while frontier:
        index = min(
            frontier, key=lambda i: (i not in uncovered, np.linalg.norm(patches[i][0] - origin))
        )
        tried.add(index)
        hull = convex_hull(np.vstack([corners, patches[index]]))
        if clearance(hull, field) <= field.cell:
            corners = hull.points[hull.vertices]
            taken.add(index)
            frontier.update(neighbours[index].tolist())
        frontier -= tried
    return taken


def _trimmed(corners: Points) -> Points:
    """Few corners with nearly the same hull: add the one farthest outside until none is far."""
    kept = list({*corners.argmin(axis=0), *corners.argmax(axis=0)})
    while len(kept) < _MAX_VERTICES:
        planes = convex_hull(corners[kept]).equations
        outside = (corners @ planes[:, :3].T + planes[:, 3]).max(axis=1)
        if outside.max() < _TRIMMING:
            break
        kept.append(outside.argmax())
    return corners[kept].astype(np.float32)
