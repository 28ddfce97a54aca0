"""A box as an object: what stands in for seen geometry of no known class."""

import itertools
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import (
    Flags,
    Floats,
    IdVolume,
    Ints,
    Matrix3,
    Points,
    Pose,
    Values,
    Vector,
)
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.field import MARGIN_CELLS, Field, signed_distances
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.poses import invert, make_pose, receded, transform
from hidden_support_ros.objects.model import Body, ObjectModel

MIN_SIDE = 0.01  # metres, of a box around points
_DENSITY = 300.0  # kg/m^3: parcels, and household objects over their bounding boxes
_MIN_CELL, _MAX_CELLS_ACROSS = 0.006, 32
_FACE_SIDE = 12  # surface samples along each edge of a face
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_QUADS = np.array(
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
)
TRIANGLES = np.vstack([_QUADS[:, :3], _QUADS[:, [0, 2, 3]]])


class Box(NamedTuple):
    """A cuboid, centred on its pose."""

    pose: Pose
    size: Vector

    @classmethod
    def of(cls, body: Body) -> "Box":
        return cls(body.pose, np.array(body.model.box))

    @classmethod
    def around(cls, points: Points, rotation: Matrix3, eye: Vector | None = None) -> "Box":
        """One that would be too thin is thickened away from the `eye` that saw the points."""
        low, high = np.quantile(points @ rotation, [0.002, 0.998], axis=0)
        middle, size = (low + high) / 2, (high - low).clip(MIN_SIDE)
        if eye is not None:
            middle += np.sign(middle - eye @ rotation) * (size - high + low) / 2
        return cls(make_pose(rotation, rotation @ middle), size)

    @property
    def body(self) -> Body:
        """Something of unknown shape within this box."""
        return Body(box_model(self._sides), self.pose)

    @property
    def cuboid(self) -> Body:
        """An object of this very shape."""
        return Body(box_model(self._sides, is_cuboid=True), self.pose)

    @property
    def _sides(self) -> tuple[float, float, float]:
        x, y, z = self.size.round(3).clip(0.001).tolist()
        return x, y, z

    @property
    def corners(self) -> Points:
        return transform(self.pose, _CORNERS * self.size)

    def moved(self, new_from_old: Pose) -> "Box":
        return Box(new_from_old @ self.pose, self.size)

    def scaled(self, factor: float, about: Vector) -> "Box":
        return Box(receded(self.pose, self.pose[:3, 3], factor, about), factor * self.size)

    def to_document(self) -> dict[str, Any]:
        return {"size": self.size.tolist(), "world_from_object": self.pose.round(7).tolist()}

    def contains(self, points: Points, margin: float) -> Flags:
        own = (points - self.pose[:3, 3]) @ self.pose[:3, :3]
        return np.asarray((np.abs(own) < self.size / 2 + margin).all(axis=1))


def distances_to(body: Body, points: Points) -> Values:
    """From any body's surface, negative inside. A large box's own field is too coarse for this."""
    if not body.model.box:
        return signed_distances(body.model.field, body.pose, points)
    beyond = np.abs(transform(invert(body.pose), points)) - Box.of(body).size / 2
    return np.asarray(np.linalg.norm(beyond.clip(min=0), axis=1) + beyond.max(axis=1).clip(max=0))


def _unit_surface() -> tuple[Floats, Ints]:
    """Points and normals in random order, and the row of each by axis, side and place."""
    shape = (3, 2, _FACE_SIDE, _FACE_SIDE)
    rows = np.random.default_rng(0).permutation(int(np.prod(shape))).reshape(shape)
    surface = np.zeros((rows.size, 6))
    for axis, side, u, v in np.ndindex(shape):
        place = [side - 0.5, u / (_FACE_SIDE - 1) - 0.5, v / (_FACE_SIDE - 1) - 0.5]
        surface[rows[axis, side, u, v]] = np.roll([place, [2 * side - 1, 0, 0]], axis, 1).ravel()
    return surface, rows


_SURFACE, _ROWS = _unit_surface()


def box_model(size: tuple[float, float, float], is_cuboid: bool = False) -> ObjectModel:
    """Centred on its own origin."""
    return _box_model(size, is_cuboid)  # the cache would tell keywords from positions


@lru_cache(maxsize=256)
def _box_model(size: tuple[float, float, float], is_cuboid: bool) -> ObjectModel:
    sides = np.array(size)
    cell = max(_MIN_CELL, max(size) / _MAX_CELLS_ACROSS)
    shape = np.ceil(sides / cell).astype(int) + 2 * MARGIN_CELLS + 1
    nearest, inside = np.empty(shape, np.uint16), np.empty(shape, bool)
    origin = -cell * (shape - 1) / 2
    _fill(sides, origin, cell, _ROWS, nearest, inside)
    x, y, z = origin.tolist()
    surface = (_SURFACE * [*size, 1, 1, 1]).astype(np.float32)
    mesh, mass = Mesh.of(_CORNERS * sides, TRIANGLES), _DENSITY * float(sides.prod())
    return ObjectModel(
        name=f"{'cuboid' if is_cuboid else 'box'} {size}",
        mass=mass,
        centre=np.zeros(3),
        inertia=np.diag(sides @ sides - sides**2) * mass / 12,
        mesh=mesh,
        coarse_mesh=mesh,
        hulls=(mesh.vertices,),
        field=Field(surface, nearest, inside, (x, y, z), cell),
        symmetries=np.eye(4)[None],
        resting_poses=np.zeros((0, 4, 4)),
        box=size,
        is_cuboid=is_cuboid,
    )


@kernel
def _fill(
    sides: Vector,
    origin: Vector,
    cell: float,
    rows: Annotated[Ints, "3 2 u v"],
    nearest: IdVolume,
    inside: Ints,
) -> None:
    """Each cell takes the nearest sample of the face that it is farthest outside of."""
    share = np.empty(3)
    for index in np.ndindex(nearest.shape):
        face, farthest = 0, -np.inf
        for axis in range(3):
            place = origin[axis] + cell * index[axis]
            share[axis] = min(max(place / sides[axis] + 0.5, 0.0), 1.0)
            if abs(place) - sides[axis] / 2 > farthest:
                face, farthest = axis, abs(place) - sides[axis] / 2
        u = round(share[(face + 1) % 3] * (_FACE_SIDE - 1))
        v = round(share[(face + 2) % 3] * (_FACE_SIDE - 1))
        nearest[index], inside[index] = rows[face, int(share[face] > 0.5), u, v], farthest < 0
