"""Posed objects as arrays, for kernels. A motion is a turn and a slide in an object's own frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import (
    Bools,
    Indices,
    Ints,
    Points,
    Poses,
    Spheres,
    Twists,
    Values,
    Vector,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.field import apply, apply_inverse
from hidden_support_ros.geometry.icp import move
from hidden_support_ros.geometry.poses import LEVEL, turn_between
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body

LEVER = 0.5  # radii: a turn counts as the way that it moves a point this far from the centre


class Layout(NamedTuple):
    """Objects of one library, on the table z = 0."""

    classes: Indices
    poses: Poses
    up: Vector = LEVEL  # against gravity: the table may slope

    @classmethod
    def of(cls, bodies: Sequence[Body], library: Library, up: Vector = LEVEL) -> "Layout":
        classes = np.array([library.index(body.model) for body in bodies], np.int64)
        return cls(classes, np.array([body.pose for body in bodies], float).reshape(-1, 4, 4), up)

    def taking(self, rows: Ints | Bools) -> "Layout":
        return Layout(self.classes[rows], self.poses[rows], self.up)

    def centres(self, library: Library) -> Points:
        own = library.shapes.spheres[self.classes, :3]
        return np.asarray(
            np.einsum("nij,nj->ni", self.poses[:, :3, :3], own) + self.poses[:, :3, 3]
        )

    def moved(self, motions: Twists) -> "Layout":
        return self._replace(poses=_moved(self.poses, motions))

    def motions_to(self, poses: Poses, library: Library) -> Twists:
        """The motions that turn each object so, and take its centre straight to its new place."""
        return _motions(self.poses, poses, library.shapes.spheres[self.classes])

    def sizes(self, motions: Twists, library: Library) -> Values:
        """In metres."""
        return _sizes(library.shapes.spheres[self.classes], motions)


@kernel
def _moved(poses: Poses, motions: Twists) -> Poses:
    poses = poses.copy()
    for index in range(len(poses)):
        move(poses[index], motions[index])
    return poses


@kernel
def _motions(starts: Poses, ends: Poses, spheres: Spheres) -> Twists:
    motions = np.empty((len(starts), 6))
    for index in range(len(starts)):
        x, y, z, _ = spheres[index]
        a, b, c = turn_between(starts[index], ends[index])
        u, v, w = apply(ends[index], x, y, z)
        u, v, w = apply_inverse(starts[index], u, v, w)
        motions[index] = (
            a,
            b,
            c,
            u - x - b * z + c * y,
            v - y - c * x + a * z,
            w - z - a * y + b * x,
        )
    return motions


@kernel
def _sizes(spheres: Spheres, motions: Twists) -> Values:
    sizes = np.empty(len(motions))
    for index in range(len(motions)):
        x, y, z, radius = spheres[index]
        a, b, c, u, v, w = motions[index]
        slide = (u + b * z - c * y) ** 2 + (v + c * x - a * z) ** 2 + (w + a * y - b * x) ** 2
        sizes[index] = np.sqrt(slide + (LEVER * radius) ** 2 * (a * a + b * b + c * c))
    return sizes
