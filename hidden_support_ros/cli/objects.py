"""Manage a library of your own objects."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add = actions.add_parser("add", help="turn a mesh into an object; creates the library")
    add.add_argument("mesh", type=Path, metavar="MESH", help="STL, OBJ, PLY or GLB")
    add.add_argument("--name", required=True, help="the class name that labels will use")
    add.add_argument("--mass", required=True, type=float, metavar="KG")
    add.add_argument("--library", required=True, type=Path, metavar="DIR")
    add.add_argument("--scale", type=float, default=1.0, help="metres per unit of the mesh")
    add.add_argument("--replace", action="store_true", help="replace an object of this name")


def run(arguments: argparse.Namespace) -> int:
    from hidden_support_ros.objects.prepare import add_object

    library = arguments.library.expanduser()
    model = add_object(
        arguments.mesh, arguments.name, arguments.mass, library, arguments.scale, arguments.replace
    )
    size = " x ".join(f"{side * 1000:.0f}" for side in model.bounds[1] - model.bounds[0])
    print(f"Added {model.name} to {library}: {size} mm, {len(model.hulls)} convex parts")
    return 0
