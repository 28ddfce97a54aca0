"""Manage a library of your own objects."""

import argparse
from pathlib import Path

from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.objects.library import Library, object_files
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.objects.units import UNITS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add = actions.add_parser("add", help="turn a mesh into an object; creates the library")
    add.add_argument("mesh", type=Path, metavar="MESH", help="STL, OBJ, PLY or GLB")
    add.add_argument("--name", required=True, help="the class name that labels will use")
    add.add_argument("--mass", required=True, type=float, metavar="KG")
    unit = add.add_mutually_exclusive_group()
    unit.add_argument("--unit", choices=UNITS, help="of the mesh (default: m, if it is plausible)")
    unit.add_argument("--scale", type=float, help="metres per unit of the mesh, for any other unit")
    add.add_argument("--replace", action="store_true", help="replace an object of this name")
    listing = actions.add_parser("list", help="every class")
    show = actions.add_parser("show", help="what is known of one class")
    remove = actions.add_parser("remove", help="delete one of your own objects")
    for action in (show, remove):
        action.add_argument("name", metavar="NAME")
    for action, function in ((add, _add), (listing, _list), (show, _show), (remove, _remove)):
        action.add_argument(
            "--library", required=action in (add, remove), default="", metavar="DIR"
        )
        action.set_defaults(action=function)


def run(arguments: argparse.Namespace) -> int:
    arguments.action(arguments)
    return 0


def _add(arguments: argparse.Namespace) -> None:
    from hidden_support_ros.objects.prepare import add_object

    library = Path(arguments.library).expanduser()
    scale = UNITS[arguments.unit] if arguments.unit else arguments.scale
    model = add_object(
        arguments.mesh, arguments.name, arguments.mass, library, scale, arguments.replace
    )
    print(f"Added {model.name} to {library}: {_size(model)}, {len(model.hulls)} convex parts")


def _list(arguments: argparse.Namespace) -> None:
    library = Library.load(arguments.library)
    width = max(map(len, library.names))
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
    folder = Path(arguments.library).expanduser()
    files = {path.stem: path for path in object_files(folder)}
    if (path := files.get(arguments.name)) is None:
        if Library.load().find(arguments.name):
            raise InputError(f"{arguments.name!r} is built in; leave it out with --classes")
        raise InputError(f"{folder}: no {arguments.name!r}; it has {', '.join(files) or 'nothing'}")
    with reading(path):
        path.unlink()
    print(f"Removed {arguments.name} from {folder}")


def _size(model: ObjectModel) -> str:
    return " x ".join(f"{side * 1000:.0f}" for side in model.bounds[1] - model.bounds[0]) + " mm"


def _origin(model: ObjectModel) -> str:
    return "built in" if model in list(Library.load()) else "your own"
