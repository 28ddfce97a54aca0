"""From a user's mesh file to an object in a library."""

import re
from pathlib import Path

import fast_simplification
import numpy as np
import trimesh

from hidden_support_ros._util.arrays import Floats, Points, Values
from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.objects.hulls import convex_parts
from hidden_support_ros.objects.model import ObjectModel, save_model
from hidden_support_ros.objects.orientations import find_resting_poses, find_symmetries
from hidden_support_ros.objects.sampling import build_field, cell_centres

MESH_SUFFIXES = (".stl", ".obj", ".ply", ".glb")
MAX_FILE_BYTES = 200 * 2**20
SIZE_RANGE = (0.005, 1.0)  # metres, along the longest side
MASS_RANGE = (0.001, 50.0)  # kg
_LIGHT_FACES = 1500
_COARSE_FACES = 300


def add_object(
    mesh: Path, name: str, mass: float, library: Path, scale: float = 1.0, replace: bool = False
) -> ObjectModel:
    """Prepare a mesh and store it in a library folder. `scale` is metres per unit of the mesh."""
    if not re.fullmatch(r"\w[\w .+-]{0,79}", name):
        raise InputError(f"the name {name!r} must be up to 80 letters, digits, spaces or ._+-")
    if not MASS_RANGE[0] <= mass <= MASS_RANGE[1]:
        raise InputError(f"the mass is {mass:g}; give {MASS_RANGE[0]} to {MASS_RANGE[1]:g} kg")
    path = library / f"{name}.npz"
    if path.exists() and not replace:
        raise InputError(f"{path}: the library already has {name!r}; pass --replace to replace it")
    model = prepare(read_mesh(mesh, scale), name, mass)
    with reading(library):
        save_model(model, path)
    return model


def read_mesh(path: Path, scale: float = 1.0) -> trimesh.Trimesh:
    # Parsers fail on a broken file with whatever error they meet first.
    with reading(path, Exception):
        if path.suffix.lower() not in MESH_SUFFIXES:
            raise InputError(f"a mesh must be one of {', '.join(MESH_SUFFIXES)}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the limit is {MAX_FILE_BYTES // 2**20} MiB; simplify the mesh")
        loaded = trimesh.load_mesh(path, skip_materials=True)
        if len(loaded.faces) == 0 or loaded.area == 0:
            raise InputError("it has no triangles")
        source = trimesh.Trimesh(loaded.vertices * scale, loaded.faces, validate=True)
        size = float(np.ptp(loaded.vertices, axis=0).max()) * scale
        if not SIZE_RANGE[0] <= size <= SIZE_RANGE[1]:
            raise InputError(
                f"it is {size:.4g} m long, outside {SIZE_RANGE[0]} to {SIZE_RANGE[1]:g} m; "
                "if its unit is the millimetre, pass --scale 0.001"
            )
    return source


def prepare(source: trimesh.Trimesh, name: str, mass: float) -> ObjectModel:
    rng = np.random.default_rng(0)
    source = _facing_outwards(source)
    light = _simplified(source, _LIGHT_FACES)
    field = build_field(source, light, rng)
    cells = cell_centres(np.array(field.origin), field.cell, field.nearest.shape)
    distances = signed_distances(field, np.eye(4), cells)
    # Partly filled cells count in part, so that shells thinner than a cell keep their mass.
    filled = np.where(np.abs(distances) < field.cell, 0.5 - distances / field.cell, 0).clip(0, 1)
    filled[field.inside.ravel() & (np.abs(distances) > field.cell / 2)] = 1
    centre, inertia = _mass_properties(cells, filled * mass / filled.sum())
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


def _mass_properties(points: Points, masses: Values) -> tuple[Floats, Floats]:
    """The centre of mass, and the inertia about it."""
    centre = masses @ points / masses.sum()
    offsets = points - centre
    moments = (offsets * masses[:, None]).T @ offsets
    return centre, np.trace(moments) * np.eye(3) - moments
