"""Fixtures as users write them, each a box or a mesh file, and the boxes that they stand for."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.documents import checked_box, checked_pose
from hidden_support_ros.objects.units import UNITS

_MIN_LENGTH = 0.01  # metres: a mesh in metres that is read as millimetres is shorter


def checked_fixtures(fixtures: Iterable[Any]) -> list[dict[str, Any]]:
    """As plain data. No file is read. Raises `InputError`."""
    return [_checked(entry, f"fixture {n}") for n, entry in enumerate(fixtures, start=1)]


def boxes_of_fixtures(fixtures: Iterable[Any]) -> tuple[Box, ...]:
    """In the world. Raises `InputError`."""
    boxes = []
    for fixture in checked_fixtures(fixtures):
        if "mesh" not in fixture:
            boxes.append(checked_box(fixture, "a fixture"))
            continue
        path, pose = Path(fixture["mesh"]).expanduser(), checked_pose(fixture["world_from_object"])
        with reading(path, Exception):  # trimesh raises all kinds
            status = path.stat()
            version = (status.st_mtime_ns, status.st_size)
            own = _boxes_of_file(path.resolve(), version, fixture["unit"])
        boxes += [box.moved(pose) for box in own]
    return tuple(boxes)


def _checked(fixture: Any, name: str) -> dict[str, Any]:
    if not isinstance(fixture, Mapping) or "mesh" not in fixture:
        return checked_box(fixture, name).to_document()
    mesh, unit = fixture["mesh"], fixture.get("unit", "m")
    if not isinstance(mesh, str | Path) or "world_from_object" not in fixture:
        raise InputError(f"{name} must have a path as its mesh, and a world_from_object")
    if unread := sorted({"size", "scale", "units"} & set(fixture)):
        raise InputError(f"{name} is a mesh, so it takes a unit and no {unread[0]}")
    if not isinstance(unit, str) or unit not in UNITS:
        raise InputError(f"the unit of {name} must be one of {', '.join(UNITS)}")
    pose = checked_pose(fixture["world_from_object"], f"the pose of {name}")
    return {"mesh": str(mesh), "world_from_object": pose.round(7).tolist(), "unit": unit}


@lru_cache(maxsize=32)
def _boxes_of_file(path: Path, version: tuple[int, int], unit: str) -> list[Box]:
    """`version` is only for the cache, so that a file that has changed is read again."""
    from hidden_support_ros.objects.mesh_boxes import boxes_of_mesh  # both are slow to import
    from hidden_support_ros.objects.mesh_files import read_triangles

    mesh = read_triangles(path)
    if (length := mesh.extents.max() * UNITS[unit]) < _MIN_LENGTH:
        raise InputError(f"the mesh is {1000 * length:.3g} mm long; check its unit")
    return boxes_of_mesh(mesh.vertices * UNITS[unit], mesh.faces)
