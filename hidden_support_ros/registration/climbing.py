"""Hill climbing on the score itself, along the motions that a pose's pixels leave free.

ICP cannot tell where a flat face ends to better than a few millimetres, and knows nothing of edges
in the colour. Rendering can, and each step here keeps the faces that show in their planes.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from hidden_support_ros._util.arrays import Floats, Indices, Pose, Twist
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.geometry.field import (
    Field,
    Point,
    apply_inverse,
    cross,
    dot,
    probe,
    tangents,
)
from hidden_support_ros.geometry.icp import move
from hidden_support_ros.registration.conflicts import Neighbours, Sight
from hidden_support_ros.registration.evidence import Evidence
from hidden_support_ros.registration.scoring import Shape, Terms, scored

DRAWS = 5  # random numbers for each step
_FIRST, _LAST = 0.4, 0.015  # radii: the longest step, and the shortest
_CREASE = 0.4  # the sine of the angle from which two normals are of two faces
_SLIDES = 0.6  # the share of the steps on one face that slide; the others spin


@kernel
def climb(
    evidence: Evidence,
    shape: Shape,
    pose: Pose,
    terms: Terms,
    draws: Annotated[Floats, "steps 5"],
    sight: Sight,
    neighbours: Neighbours,
    fields: Sequence[Field],
) -> float:
    """Move the pose in place, and return its score. `draws` are uniform from 0 to 1."""
    image, best = scored(evidence, shape, pose, terms, sight, neighbours, fields)
    twist, is_gaining = np.zeros(6), False
    for step in range(len(draws) if len(image.pixels) else 0):
        first, second, kind, angle, size = draws[step]
        if not is_gaining:  # or else the same step again
            point, normal = _touched(evidence, shape.field, pose, image.pixels, first)
            other = _touched(evidence, shape.field, pose, image.pixels, second)[1]
            way = _FIRST * (_LAST / _FIRST) ** ((size + 2 * step / len(draws)) / 3)
            _free_motion(twist, point, normal, other, kind, 2 * np.pi * angle, shape.sphere[3])
            twist *= way
        trial = pose.copy()
        move(trial, twist)
        shown, score = scored(evidence, shape, trial, terms, sight, neighbours, fields)
        if is_gaining := score > best and len(shown.pixels) > 0:
            pose[:], image, best = trial, shown, score
    return best


@inline_kernel
def _free_motion(
    twist: Twist, point: Point, normal: Point, other: Point, kind: float, angle: float, far: float
) -> None:
    """A slide of `far` along a crease or a face, or a spin of one radian about a face's normal."""
    crease, sign = cross(normal, other), np.sign(angle - np.pi)
    sine, (u, v) = np.sqrt(dot(crease, crease)), tangents(normal[0], normal[1], normal[2])
    swing = cross(point, normal)
    for axis in range(3):
        twist[axis] = 0
        if sine > _CREASE:
            twist[3 + axis] = far * sign * crease[axis] / sine
        elif kind < _SLIDES:
            twist[3 + axis] = far * (np.cos(angle) * u[axis] + np.sin(angle) * v[axis])
        else:
            twist[axis], twist[3 + axis] = sign * normal[axis], sign * swing[axis]


@inline_kernel
def _touched(
    evidence: Evidence, field: Field, pose: Pose, pixels: Indices, draw: float
) -> tuple[Point, Point]:
    """The point of one of the pixels, and the object's normal there, in the object's frame."""
    camera = evidence.camera
    row, column = divmod(pixels[int(draw * len(pixels))], camera.width)
    z = 1.0 * evidence.depth[row, column]
    x, y = (column - camera.cx) / camera.fx * z, (row - camera.cy) / camera.fy * z
    x, y, z = apply_inverse(pose, x, y, z)
    _, nx, ny, nz = probe(field, x, y, z)
    return (x, y, z), (nx, ny, nz)
