"""Manage a library of your own objects."""

import argparse
import io
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import create_model

from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.cell.description import described
from hidden_support_ros.cli.options import add_setting_flags, given_settings, report
from hidden_support_ros.config import Group, read_settings
from hidden_support_ros.errors import InputError, needs_extra, reading
from hidden_support_ros.frame import Frame
from hidden_support_ros.inputs.config import RecordingConfig
from hidden_support_ros.inputs.sources import frames_in
from hidden_support_ros.objects.library import Library, means_none, object_files
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.objects.units import UNITS

if TYPE_CHECKING:
    from trimesh import Trimesh

    from hidden_support_ros.scanning.scan import Scan

_SCAN_FIELDS: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in RecordingConfig.model_fields.items()
    if name in ("floor_height", "region", "camera", "every", "world_frame", "topics")
}
_ScanSettings = create_model("ScanSettings", __base__=Group, **_SCAN_FIELDS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add = actions.add_parser("add", help="add a mesh, box or cylinder; creates the library")
    shape = add.add_mutually_exclusive_group(required=True)
    shape.add_argument("mesh", nargs="?", type=Path, metavar="MESH", help="STL, OBJ, PLY or GLB")
    shape.add_argument("--box", nargs=3, type=float, metavar=("X", "Y", "Z"), help="its sides")
    shape.add_argument(
        "--cylinder", nargs=2, type=float, metavar=("D", "H"), help="its diameter and height"
    )
    unit = add.add_mutually_exclusive_group()
    unit.add_argument("--unit", choices=UNITS, help="of the shape (default: m, if plausible)")
    unit.add_argument("--scale", type=float, help="metres per unit, for any other unit")
    scan = actions.add_parser("scan", help="add an object from views of it standing on a table")
    scan.add_argument(
        "sources", nargs="+", type=Path, metavar="PATH", help="a frame folder or bag, with poses"
    )
    for action in (add, scan):
        action.add_argument("--name", required=True, help="the class name that labels will use")
        action.add_argument("--mass", required=True, type=float, metavar="KG")
        action.add_argument("--replace", action="store_true", help="replace one of this name")
    scan.add_argument("--config", type=Path, help="a YAML file of settings; flags override it")
    add_setting_flags(scan, _ScanSettings)
    listing = actions.add_parser("list", help="every class")
    show = actions.add_parser("show", help="what is known of one class")
    remove = actions.add_parser("remove", help="delete one of your own objects")
    for action in (show, remove):
        action.add_argument("name", metavar="NAME")
    functions = {add: _add, scan: _scan, listing: _list, show: _show, remove: _remove}
    for action, function in functions.items():
        action.add_argument(
            "--library", required=action in (add, scan, remove), default="", metavar="DIR"
        )
        action.set_defaults(action=function)


def run(arguments: argparse.Namespace) -> int:
    arguments.action(arguments)
    return 0


def _add(arguments: argparse.Namespace) -> None:
    from hidden_support_ros.objects.prepare import read_mesh
    from hidden_support_ros.objects.primitives import box, cylinder

    scale = UNITS[arguments.unit] if arguments.unit else arguments.scale
    if arguments.mesh:
        _store(arguments, partial(read_mesh, arguments.mesh, arguments.mass, scale))
    else:
        shape = box if arguments.box else cylinder
        _store(
            arguments, partial(shape, arguments.box or arguments.cylinder, arguments.mass, scale)
        )


def _scan(arguments: argparse.Namespace) -> None:
    stored = read_settings(arguments.config, RecordingConfig) if arguments.config else {}
    given = given_settings(arguments, _ScanSettings)
    config = RecordingConfig.from_flat(stored | given | {"masks": "none"})
    with needs_extra("scan"):
        from hidden_support_ros.scanning.scan import Scan
        from hidden_support_ros.scanning.sheet import draw_scan

    def frames() -> Iterator[Frame]:
        for source in arguments.sources:
            for name, read in frames_in(source, config, ()):
                try:
                    yield described(read(), config)
                except InputError as error:
                    if not name:
                        raise
                    report(f"warning: left out {error}")  # a bag may begin before its transforms

    scanned = cache(lambda: Scan.of(frames()))
    _store(arguments, lambda: scanned().mesh)
    path, content = _picture(_folder(arguments), arguments.name), io.BytesIO()
    draw_scan(scanned()).save(content, "PNG")
    with reading(path):
        write_atomically(path, content.getvalue())
    _print_coverage(scanned(), path)


def _print_coverage(scan: "Scan", picture: Path) -> None:
    place = ", ".join(f"{value:.3f}" for value in scan.world_from_object[:3, 3])
    print(f"It stood at {place} in the world, and shows in {scan.views} view(s); see {picture}")
    wanted = scan.wanted_views()
    for side, gain in wanted.items():
        where = side if side == "above" else f"the world's {side} side"
        print(f"It needs another view from {where}, for {gain:.0%} of its surface that is guessed")
    if not wanted:
        print("No side needs another view")


def _store(arguments: argparse.Namespace, make: "Callable[[], Trimesh]") -> None:
    from hidden_support_ros.objects.prepare import add_shape

    library = _folder(arguments)
    model = add_shape(make, arguments.name, arguments.mass, library, arguments.replace)
    with reading(library):
        _picture(library, model.name).unlink(missing_ok=True)  # of a scan that it replaces
    print(f"Added {model.name} to {library}: {_size(model)}, {len(model.hulls)} convex parts")


def _folder(arguments: argparse.Namespace) -> Path:
    if means_none(arguments.library):
        raise InputError("the library none has no objects; write ./none for a folder of that name")
    return Path(arguments.library).expanduser()


def _picture(library: Path, name: str) -> Path:
    return library / f"{name}.scan.png"


def _list(arguments: argparse.Namespace) -> None:
    library = Library.load(arguments.library)
    width = max(map(len, library.names), default=0)
    for label, model in enumerate(library, start=1):
        facts = f"{_size(model):>21}  {model.mass:6.3f} kg  {_origin(model)}"
        print(f"{label:3}  {model.name:{width}}  {facts}")


def _show(arguments: argparse.Namespace) -> None:
    model = Library.load(arguments.library).require(arguments.name)
    facts = {
        "name": f"{model.name} ({_origin(model)})",
        "size": _size(model),
        "mass": f"{model.mass:g} kg",
        "centre of mass": ", ".join(f"{1000 * value:.1f}" for value in model.centre) + " mm",
        "triangles": f"{len(model.mesh.faces)}, and {len(model.coarse_mesh.faces)} for MoveIt",
        "convex parts": len(model.hulls),
        "symmetries": len(model.symmetries),
        "resting poses": len(model.resting_poses),
    }
    print("\n".join(f"{name:16}{value}" for name, value in facts.items()))


def _remove(arguments: argparse.Namespace) -> None:
    """By the exact name of its file, so that a broken one can go and no other ever does."""
    folder = _folder(arguments)
    files = {path.stem: path for path in object_files(folder)}
    if (path := files.get(arguments.name)) is None:
        if Library.load().find(arguments.name):
            raise InputError(f"{arguments.name!r} is built in; leave it out with --classes")
        raise InputError(f"{folder}: no {arguments.name!r}; it has {', '.join(files) or 'nothing'}")
    with reading(path):
        path.unlink()
        _picture(folder, path.stem).unlink(missing_ok=True)
    print(f"Removed {arguments.name} from {folder}")


def _size(model: ObjectModel) -> str:
    return " x ".join(f"{side * 1000:.0f}" for side in model.bounds[1] - model.bounds[0]) + " mm"


def _origin(model: ObjectModel) -> str:
    return "built in" if model in list(Library.load()) else "your own"
