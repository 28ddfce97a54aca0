"""Where an object cannot be: in space seen empty, under the table, or in another object."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import (
    DepthImage,
    IdImage,
    Indices,
    Pose,
    Poses,
    Quadratic,
    Sphere,
    Spheres,
)
from hidden_support_ros._util.kernels import inline_kernel, kernel
from hidden_support_ros.cell.observation import Observation
from hidden_support_ros.geometry.camera import Camera, reading_at
from hidden_support_ros.geometry.field import (
    Field,
    Point,
    apply,
    carry,
    dot,
    is_within,
    point_at,
    probe,
    relative,
    rotate,
    rotate_back,
)
from hidden_support_ros.geometry.icp import add_constraint
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body

_RAMP = 5  # times the slack: a conflict this deep counts in full
_LAST_RING = 0.04  # metres
_RING_GROWTH = 1.6
_COMPASS = np.array([(np.cos(a), np.sin(a)) for a in np.arange(8) * np.pi / 4])


class Sight(NamedTuple):
    camera: Camera
    depth: DepthImage
    table_from_camera: Pose
    tolerance: float  # metres of conflict with the depth that are put down to noise
    play: float  # the same, sideways
    margin: float  # metres by which a point is pushed past an outline

    @classmethod
    def of(cls, seen: Observation, hidden: bool = False) -> "Sight":
        """A visible object may brush its outline, but a hidden one must keep behind all of them."""
        margin = seen.play / 2 if hidden else 0.0
        view = seen.camera, seen.empty_until, seen.table_from_camera
        return cls(*view, seen.tolerance, seen.play, margin)


class Outline(NamedTuple):
    """The pixels that an object may show in: those of its own mask that no other has claimed."""

    camera: Camera
    depth: DepthImage
    ids: IdImage
    own: int


class Neighbours(NamedTuple):
    classes: Indices
    poses: Poses
    spheres: Spheres


class Surroundings(NamedTuple):
    """All that constrains a pose, in the camera frame.

    Kernels take the three parts one by one: Numba is slow to dispatch on a list inside a tuple.
    """

    sight: Sight
    neighbours: Neighbours
    fields: Sequence[Field]  # of the whole library

    @classmethod
    def of(
        cls, seen: Observation, library: Library, bodies: Sequence[Body] = (), hidden: bool = False
    ) -> "Surroundings":
        neighbours = Neighbours(
            np.array([library.index(body.model) for body in bodies], dtype=np.int64),
            np.reshape([body.pose for body in bodies], (-1, 4, 4)),
            np.reshape([body.sphere for body in bodies], (-1, 4)),
        )
        return cls(Sight.of(seen, hidden), neighbours, library.fields)


@kernel
def add_conflicts(
    system: Quadratic,
    field: Field,
    sphere: Sphere,
    pose: Pose,
    around: Surroundings,
    samples: int,
    weight: float,
) -> float:
    """The share of the object's surface that is in conflict, judged by `samples` points of it.

    Each conflict also pushes the pose, with `weight` for the whole surface.
    """
    sight, neighbours, fields = around
    samples = min(samples, len(field.surface))
    weight, slack = weight / samples, sight.tolerance / 2
    conflict = samples * add_exposure(system, field, pose, sight, samples, slack, weight)
    x, y, z = apply(pose, sphere[0], sphere[1], sphere[2])
    for other in range(len(neighbours.classes)):
        ox, oy, oz = point_at(neighbours.spheres, other, 0)
        reach = neighbours.spheres[other, 3] + sphere[3]
        if (x - ox) ** 2 + (y - oy) ** 2 + (z - oz) ** 2 < reach**2:
            other_field, other_pose = fields[neighbours.classes[other]], neighbours.poses[other]
            conflict += add_overlap(
                system, field, pose, other_field, other_pose, samples, slack, weight
            )
    return conflict / samples


@inline_kernel
def add_exposure(
    system: Quadratic,
    field: Field,
    pose: Pose,
    sight: Sight,
    samples: int,
    slack: float,
    weight: float,
) -> float:
    """The share of the surface that is under the table, or where the camera would have seen it.

    Each of up to `samples` points that is there pushes the pose with `weight`.
    """
    samples = min(samples, len(field.surface))
    table, conflict = sight.table_from_camera, 0.0
    up = rotate_back(pose, table[2, 0], table[2, 1], table[2, 2])
    for index in range(samples):
        own = point_at(field.surface, index, 0)
        x, y, z = apply(pose, own[0], own[1], own[2])
        sunken = -apply(table, x, y, z)[2] - slack
        if sunken > 0:
            conflict += _push(system, own, up, sunken, slack, weight)
            continue
        exposed, dx, dy, dz = _way_out_of_sight(sight, x, y, z)
        if exposed > 0:
            conflict += _push(system, own, rotate_back(pose, dx, dy, dz), exposed, slack, weight)
    return conflict / samples


@kernel
def add_trespass(
    system: Quadratic,
    field: Field,
    pose: Pose,
    outline: Outline,
    samples: int,
    tolerance: float,
    weight: float,
) -> float:
    """The share of the surface that lies flush with another's pixels, and is pushed off them."""
    camera, depth, ids, own_id = outline
    samples, share = min(samples, len(field.surface)), 0.0
    for index in range(samples if ids.size else 0):
        own = point_at(field.surface, index, 0)
        x, y, z = apply(pose, own[0], own[1], own[2])
        if z <= 0 or not -tolerance / 2 < reading_at(camera, depth, x / z, y / z) - z < tolerance:
            continue
        nx, ny, nz = point_at(field.surface, index, 3)
        if (
            dot(rotate(pose, nx, ny, nz), (x, y, z)) > 0
            or reading_at(camera, ids, x / z, y / z) == own_id
        ):
            continue
        inner, ring, dx, dy = 0.0, 1.5 * z / camera.fx, 0.0, 0.0
        while ring < _LAST_RING and dx * dx + dy * dy < 0.01:
            for way in range(len(_COMPASS)):
                across, down = _COMPASS[way, 0], _COMPASS[way, 1]
                if (
                    reading_at(camera, ids, (x + ring * across) / z, (y + ring * down) / z)
                    == own_id
                ):
                    dx, dy = dx + across, dy + down
            inner, ring = ring, ring * _RING_GROWTH
        length = np.sqrt(dx * dx + dy * dy)
        if length < 0.1:
            share += 1
        else:
            back = rotate_back(pose, dx / length, dy / length, 0.0)
            share += _push(system, own, back, 0.6 * inner, tolerance / 2, weight / samples)
    return share / samples


@inline_kernel
def _push(
    system: Quadratic, point: Point, direction: Point, depth: float, slack: float, weight: float
) -> float:
    """Add one conflict, with Huber's weight, and return how much it counts."""
    ramp = _RAMP * slack
    if weight > 0:
        add_constraint(system, point, direction, depth, weight * min(ramp / depth, 1.0))
    return min(depth / ramp, 1.0)


@inline_kernel
def add_overlap(
    system: Quadratic,
    field: Field,
    pose: Pose,
    other: Field,
    other_pose: Pose,
    samples: int,
    slack: float,
    weight: float,
) -> float:
    """Test each surface against the other's field: a thin shell has no inside to speak of."""
    conflict, there, here = 0.0, relative(other_pose, pose), relative(pose, other_pose)
    for index in range(min(samples, len(other.surface))):
        own = point_at(field.surface, index, 0)
        x, y, z = carry(there, own)
        if is_within(other, x, y, z):
            distance, nx, ny, nz = probe(other, x, y, z)
            if distance < -slack:
                nx, ny, nz = rotate(other_pose, nx, ny, nz)
                away = rotate_back(pose, nx, ny, nz)
                conflict += _push(system, own, away, -distance - slack, slack, weight)
        x, y, z = carry(here, point_at(other.surface, index, 0))
        if is_within(field, x, y, z):
            distance, nx, ny, nz = probe(field, x, y, z)
            if distance < -slack:
                conflict += _push(
                    system, (x, y, z), (-nx, -ny, -nz), -distance - slack, slack, weight
                )
    return conflict


@inline_kernel
def _way_out_of_sight(
    sight: Sight, x: float, y: float, z: float
) -> tuple[float, float, float, float]:
    """How far a point must move, and which way, to leave the space that was seen empty."""
    camera, depth, limit = sight.camera, sight.depth, z + sight.tolerance
    backwards = reading_at(camera, depth, x / z, y / z) - limit if z > 0 else 0.0
    if backwards <= 0:
        return 0.0, 0.0, 0.0, 0.0
    inner, ring = 0.0, sight.play
    while ring < min(backwards, _LAST_RING):
        dx, dy = 0.0, 0.0
        for index in range(len(_COMPASS)):
            across, down = _COMPASS[index, 0], _COMPASS[index, 1]
            if reading_at(camera, depth, (x + ring * across) / z, (y + ring * down) / z) <= limit:
                dx, dy = dx + across, dy + down
        length = np.sqrt(dx * dx + dy * dy)
        if length > 0.1:
            return inner + sight.margin, dx / length, dy / length, 0.0
        inner, ring = ring, ring * _RING_GROWTH
    length = np.sqrt(x * x + y * y + z * z)
    return backwards, x / length, y / length, z / length


@kernel
def intrusion(
    field: Field,
    sphere: Sphere,
    pose: Pose,
    sight: Sight,
    neighbours: Neighbours,
    fields: Sequence[Field],
) -> tuple[float, float]:
    """The share of the surface that is under the table or in a neighbour, and its least height."""
    samples, lowest, slack = min(128, len(field.surface)), np.inf, sight.tolerance
    share, system = 0.0, np.zeros((6, 7))
    for index in range(samples):
        x, y, z = point_at(field.surface, index, 0)
        x, y, z = apply(pose, x, y, z)
        height = apply(sight.table_from_camera, x, y, z)[2]
        lowest = min(lowest, height)
        share += min(max(-height / slack - 1, 0.0), 1.0)
    for other in range(len(neighbours.classes)):
        other_field, other_pose = fields[neighbours.classes[other]], neighbours.poses[other]
        share += add_overlap(system, field, pose, other_field, other_pose, samples, slack, 0.0)
    return share / samples, lowest
