"""The triangles of a mesh file. trimesh would cut each polygon into a fan, even a concave one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import mapbox_earcut
import numpy as np
import trimesh
from trimesh.exchange.ply import load_ply

from hidden_support_ros._util.arrays import Indices, Ints, Points, Vector
from hidden_support_ros.errors import InputError

SUFFIXES = (".stl", ".obj", ".ply", ".glb")
MAX_FILE_BYTES = 200 * 2**20

_Polygons = Iterable[Sequence[int]]  # the indices of each one's corners, in order
_Triangles = Annotated[Ints, "n 3"]


def read_triangles(path: Path) -> trimesh.Trimesh:
    """In the file's own unit."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"a mesh must be one of {', '.join(SUFFIXES)}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"the limit is {MAX_FILE_BYTES // 2**20} MiB; simplify the mesh")
    if suffix in (".obj", ".ply"):
        vertices, polygons = _read_obj(path) if suffix == ".obj" else _read_ply(path)
        mesh = trimesh.Trimesh(vertices, triangulate(vertices, polygons))
    else:
        mesh = trimesh.load_mesh(path, skip_materials=True)
    if len(mesh.faces) == 0 or mesh.area == 0:
        raise InputError("it has no triangles")
    return mesh


def triangulate(vertices: Points, polygons: _Polygons) -> _Triangles:
    """Triangles that cover exactly the polygons, and face as they do."""
    by_count = defaultdict(list)
    for polygon in polygons:
        by_count[len(polygon)].append(polygon)
    triangles: list[_Triangles] = [np.array(by_count[3], np.int64).reshape(-1, 3)]
    for count in (count for count in by_count if count > 3):
        rings = np.array(by_count[count], np.int64)
        corners = vertices[rings] - vertices[rings[:, :1]]
        # The triangles of a fan, as vector areas. One that faces backwards lies outside.
        areas = np.cross(corners[:, 1:-1], corners[:, 2:])
        normals = areas.sum(axis=1)
        fan_fits = (np.einsum("nki,ni->nk", areas, normals) >= 0).all(axis=1)
        triangles += [rings[fan_fits][:, [0, k, k + 1]] for k in range(1, count - 1)]
        for ring, normal in zip(rings[~fan_fits], normals[~fan_fits], strict=True):
            triangles.append(_clip_ears(vertices, ring, normal))
    return np.concatenate(triangles)


def _clip_ears(vertices: Points, ring: Indices, normal: Vector) -> _Triangles:
    flat = np.delete(vertices[ring], np.abs(normal).argmax(), axis=1)
    ends = np.array([len(ring)], np.uint32)
    ears = ring[mapbox_earcut.triangulate_float64(np.ascontiguousarray(flat), ends)].reshape(-1, 3)
    a, b, c = vertices[ears].transpose(1, 0, 2)
    return np.where((np.cross(b - a, c - a) @ normal < 0)[:, None], ears[:, ::-1], ears)


def _read_obj(path: Path) -> tuple[Points, _Polygons]:
    vertices, polygons = list[list[float]](), []
    for line in path.read_text("utf-8-sig", "replace").replace("\\\n", " ").splitlines():
        match line.partition("#")[0].split():
            case ["v", *numbers]:  # a colour may follow the position
                vertices.append([float(number) for number in numbers[:3]])
            case ["f", *corners]:  # they count from 1, or back from the latest vertex
                indices = (int(corner.partition("/")[0]) for corner in corners)
                polygons.append([i - 1 if i > 0 else len(vertices) + i for i in indices])
                if min(polygons[-1], default=0) < 0:  # NumPy would wrap it round
                    raise InputError(f"a corner is out of bounds in {line[:80]!r}")
    return np.reshape(vertices, (len(vertices), 3)), polygons


def _read_ply(path: Path) -> tuple[Points, _Polygons]:
    with path.open("rb") as file:
        try:
            loaded = load_ply(file, fix_texture=False, skip_materials=True)
        except ValueError as error:
            hint = "it is damaged, or binary with polygons of mixed sizes; export it as ASCII"
            raise InputError(f"{hint} ({error})") from error
    if "faces" not in loaded:
        return np.zeros((0, 3)), []
    face = loaded["metadata"]["_ply_raw"]["face"]
    name = next(name for name in face["properties"] if name.startswith("vertex_ind"))
    lists = face["data"][name]
    # A binary file's lists come as records of a length and the entries.
    return loaded["vertices"].astype(float), lists["f1"] if lists.dtype.names else lists
