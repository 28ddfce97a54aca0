"""Everything that is known about one class of object, and its file."""

import colorsys
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np

from hidden_support_ros._util.archives import open_archive, write_archive
from hidden_support_ros._util.arrays import (
    Floats,
    Matrix3,
    OrientedPoints,
    Points,
    Pose,
    Poses,
    Sphere,
    Vector,
)
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.field import Field
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.poses import transform, unit
from hidden_support_ros.geometry.voxels import Grid, Voxels, voxelise

FORMAT = 1
_OUTLINE = 512
_DIRECTIONS = unit(np.random.default_rng(0).normal(size=(_OUTLINE, 3)))


@dataclass(frozen=True, eq=False)
class ObjectModel:
    """All geometry is in metres, in the frame of the source mesh."""

    name: str
    mass: float  # kg
    centre: Vector  # of mass, at uniform density
    inertia: Matrix3  # about the centre, kg m^2
    mesh: Mesh  # for rendering
    coarse_mesh: Mesh  # for MoveIt and RViz
    hulls: tuple[Points, ...]  # the vertices of each convex part
    field: Field
    symmetries: Poses  # motions that leave the shape as it is, identity first
    resting_poses: Poses  # on the plane z = 0, centred above the origin
    box: tuple[float, float, float] | None = None  # its size, if it is of no known class
    is_cuboid: bool = False  # that box is its very shape, and does not only bound it

    @cached_property
    def bounds(self) -> Annotated[Floats, "2 3"]:
        """The lowest and highest corner of the bounding box."""
        return np.array([self.mesh.vertices.min(0), self.mesh.vertices.max(0)], dtype=float)

    @cached_property
    def radius(self) -> float:
        """Of the sphere about the centre that holds the object."""
        return float(np.linalg.norm(self.mesh.vertices - self.centre, axis=1).max())

    @cached_property
    def sphere(self) -> Sphere:
        """The centre and the radius."""
        return np.append(self.centre, self.radius)

    @cached_property
    def area(self) -> float:
        """Of the surface."""
        a, b, c = self.mesh.vertices[self.mesh.faces].transpose(1, 0, 2)
        return float(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2)

    @cached_property
    def outline(self) -> OrientedPoints:
        """Points and normals at which contacts are sought: corners, rims, some on every face."""
        vertices = np.concatenate(self.hulls)
        farthest, shared = np.unique((_DIRECTIONS @ vertices.T).argmax(1), return_inverse=True)
        normals = np.zeros((len(farthest), 3))
        np.add.at(normals, shared, _DIRECTIONS)
        corners = np.hstack([vertices[farthest], unit(normals)])
        return np.vstack([corners, np.resize(self.field.surface, (_OUTLINE - len(corners), 6))])

    @property
    def color(self) -> tuple[float, float, float]:
        """A steady colour for pictures, from green to violet: warm ones mark hidden objects."""
        if self.box:
            return (0.5, 0.68, 0.66) if self.is_cuboid else (0.55, 0.55, 0.58)
        code = zlib.crc32(self.name.encode())
        hue, saturation = 0.2 + 0.6 * (code % 97) / 97, 0.3 + 0.15 * (code // 97 % 3)
        return colorsys.hsv_to_rgb(hue, saturation, 0.9)


class Body(NamedTuple):
    """An object somewhere."""

    model: ObjectModel
    pose: Pose  # some_frame_from_object

    @property
    def centre(self) -> Vector:
        return transform(self.pose, self.model.centre)

    @property
    def sphere(self) -> Sphere:
        """The centre and the radius of a sphere that holds it."""
        return np.array([*self.centre.tolist(), self.model.radius])

    def moved(self, new_from_old: Pose) -> "Body":
        return Body(self.model, new_from_old @ self.pose)


def voxels_of(bodies: Iterable[Body], grid: Grid) -> Voxels:
    """Bodies in the table's frame, drawn into the grid."""
    return voxelise(grid, [(body.model.field, body.pose) for body in bodies])


def save_model(model: ObjectModel, path: Path) -> None:
    arrays: dict[str, Any] = {
        "name": model.name,
        "mass": model.mass,
        "centre": model.centre,
        "inertia": model.inertia,
        "vertices": model.mesh.vertices,
        "faces": model.mesh.faces,
        "coarse_vertices": model.coarse_mesh.vertices,
        "coarse_faces": model.coarse_mesh.faces,
        "hull_vertices": np.concatenate(model.hulls),
        "hull_ends": np.cumsum([len(hull) for hull in model.hulls]),
        "symmetries": model.symmetries,
        "resting_poses": model.resting_poses,
        **model.field._asdict(),
    }
    write_archive(path, FORMAT, **arrays)


def load_model(path: Path) -> ObjectModel:
    with open_archive(path, FORMAT) as arrays:
        x, y, z = arrays["origin"].tolist()
        field = Field(
            arrays["surface"], arrays["nearest"], arrays["inside"], (x, y, z), float(arrays["cell"])
        )
        model = ObjectModel(
            name=str(arrays["name"]),
            mass=float(arrays["mass"]),
            centre=arrays["centre"],
            inertia=arrays["inertia"],
            mesh=Mesh.of(arrays["vertices"], arrays["faces"]),
            coarse_mesh=Mesh.of(arrays["coarse_vertices"], arrays["coarse_faces"]),
            hulls=tuple(np.split(arrays["hull_vertices"], arrays["hull_ends"][:-1])),
            field=field,
            symmetries=arrays["symmetries"],
            resting_poses=arrays["resting_poses"],
        )
        # Kernels do not check bounds.
        if (
            field.nearest.max() >= len(field.surface)
            or field.nearest.shape != field.inside.shape
            or model.mesh.faces.max() >= len(model.mesh.vertices)
        ):
            raise InputError("its arrays do not match each other; add the object again")
    return model
