"""From a user's mesh to an object in a library."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import fast_simplification
import numpy as np
import trimesh

from hidden_support_ros._util.arrays import Matrix3, Vector
from hidden_support_ros._util.files import locked
from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.geometry.field import Field, signed_distances
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.objects.hulls import convex_parts
from hidden_support_ros.objects.mesh_files import read_triangles
from hidden_support_ros.objects.model import ObjectModel, save_model
from hidden_support_ros.objects.orientations import find_resting_poses, find_symmetries
from hidden_support_ros.objects.sampling import build_field, cell_centres
from hidden_support_ros.objects.units import checked_scale

MASS_RANGE = (0.001, 50.0)  # kg
_LIGHT_FACES = 1500
_COARSE_FACES = 300
_LEAST_CELLS_ACROSS = 20  # for weighing: with fewer, the cells at the edges inflate the inertia


def add_object(
    mesh: Path,
    name: str,
    mass: float,
    library: Path,
    scale: float | None = None,
    replace: bool = False,
) -> ObjectModel:
    """Prepare a mesh and store it in a library folder. `scale` is metres per unit of the mesh."""
    return add_shape(partial(read_mesh, mesh, mass, scale), name, mass, library, replace)


def add_shape(
    make: Callable[[], trimesh.Trimesh], name: str, mass: float, library: Path, replace: bool
) -> ObjectModel:
    """The same for a mesh in metres, which is made only once all else is in order."""
    if not re.fullmatch(r"\w[\w .+-]{0,79}", name):
        raise InputError(f"the name {name!r} must be up to 80 letters, digits, spaces or ._+-")
    if not MASS_RANGE[0] <= mass <= MASS_RANGE[1]:
        raise InputError(f"the mass is {mass:g}; give {MASS_RANGE[0]} to {MASS_RANGE[1]:g} kg")
    path = library / f"{name}.npz"

    def check_name_is_free() -> None:
        if path.exists() and not replace:
            raise InputError(f"the library already has {name!r}; pass --replace to replace it")

    with reading(library):
        check_name_is_free()
    model = prepare(make(), name, mass)
    with reading(library), locked(library):
        check_name_is_free()  # another process may have taken it meanwhile
        save_model(model, path)
    return model


def read_mesh(path: Path, mass: float, scale: float | None) -> trimesh.Trimesh:
    """In metres."""
    # Parsers fail on a broken file with whatever error they meet first.
    with reading(path, Exception):
        loaded = read_triangles(path)
        scale = checked_scale(loaded.extents, mass, scale)
        return trimesh.Trimesh(loaded.vertices * scale, loaded.faces, validate=True)


def prepare(source: trimesh.Trimesh, name: str, mass: float) -> ObjectModel:
    rng = np.random.default_rng(0)
    source = _facing_outwards(source)
    light = _simplified(source, _LIGHT_FACES)
    field = build_field(source, light, rng)
    centre, inertia = _mass_properties(source, light, field, mass)
    symmetries = find_symmetries(field, centre, rng)
    return ObjectModel(
        name=name,
        mass=mass,
        centre=centre,
        inertia=inertia,
        mesh=light,
        coarse_mesh=_simplified(source, _COARSE_FACES),
        hulls=convex_parts(field),
        field=field,
        symmetries=symmetries,
        resting_poses=find_resting_poses(light.vertices.astype(float), centre, symmetries),
    )


def _facing_outwards(source: trimesh.Trimesh) -> trimesh.Trimesh:
    """The same surface, turned inside out if its triangles face inwards."""
    outwardness = ((source.triangles_center - source.centroid) * source.face_normals).sum(axis=1)
    if outwardness @ source.area_faces >= 0:
        return source
    return trimesh.Trimesh(source.vertices, source.faces[:, ::-1], process=False)


def _simplified(source: trimesh.Trimesh, faces: int) -> Mesh:
    if len(source.faces) <= faces:
        return Mesh.of(source.vertices, source.faces)
    # The simplifier's error thresholds are absolute, and suit a mesh a few units long.
    zoom = 3 / source.extents.max()
    vertices, kept = fast_simplification.simplify(
        source.vertices * zoom, source.faces, target_count=faces
    )
    return Mesh.of(vertices / zoom, kept)


def _mass_properties(
    source: trimesh.Trimesh, light: Mesh, field: Field, mass: float
) -> tuple[Vector, Matrix3]:
    """The centre of mass, and the inertia about it. A small object is weighed magnified."""
    zoom = max(_LEAST_CELLS_ACROSS * field.cell / source.extents.max(), 1)
    if zoom > 1:
        magnified = source.copy().apply_scale(zoom), Mesh.of(light.vertices * zoom, light.faces)
        field = build_field(*magnified, np.random.default_rng(0))
    cells = cell_centres(np.array(field.origin), field.cell, field.nearest.shape)
    distances = signed_distances(field, np.eye(4), cells)
    # Partly filled cells count in part, so that shells thinner than a cell keep their mass.
    filled = np.where(np.abs(distances) < field.cell, 0.5 - distances / field.cell, 0).clip(0, 1)
    filled[field.inside.ravel() & (np.abs(distances) > field.cell / 2)] = 1
    points, masses = cells / zoom, filled * mass / filled.sum()
    centre = masses @ points / mass
    offsets = points - centre
    moments = (offsets * masses[:, None]).T @ offsets
    return centre, np.trace(moments) * np.eye(3) - moments
