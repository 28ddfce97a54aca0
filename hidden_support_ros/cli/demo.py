"""Simulate a heap, parcels and a tote, answer them, and draw the answers. Needs no ROS."""

import argparse
import io
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.cli.answers import save_answer, show_warnings
from hidden_support_ros.cli.options import add_config_arguments, config_from
from hidden_support_ros.cli.verbose import warm_up_quietly
from hidden_support_ros.config import Config
from hidden_support_ros.errors import reading
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.objects.library import NONE, Library
from hidden_support_ros.objects.model import save_model
from hidden_support_ros.scene import Scene

if TYPE_CHECKING:
    from hidden_support_ros.simulation.views import View

_TITLES = {
    "heap": "Known objects, with class masks",
    "parcels": "Parcels, with no meshes",
    "tote": "A tote of parts, with no masks",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scene", choices=_TITLES, help="only this one (default: all three)")
    parser.add_argument(
        "--out", type=Path, default=Path("out/demo"), metavar="DIR", help="default: %(default)s"
    )
    add_config_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    config = config_from(arguments)
    from hidden_support_ros.picture.gallery import Exhibit, draw_gallery
    from hidden_support_ros.pipeline import Pipeline

    exhibits: list[Exhibit] = []
    for name in [arguments.scene] if arguments.scene else _TITLES:
        folder = arguments.out if name == "heap" else arguments.out / name
        view, own = _set_up(name, config, folder)
        pipeline = Pipeline(own)
        if not exhibits:
            warm_up_quietly(pipeline)
        scene = pipeline.imagine(view.frame)
        show_warnings(scene, folder / "frame")
        with reading(folder):
            write_frame(view.frame, folder / "frame")
        save_answer(folder, scene, view.frame, pipeline.library, picture=True)
        print(_TITLES[name])
        _print_answer(scene, view, pipeline.library)
        print(f"Answered in {scene.timing_ms['total']:.0f} ms; see {folder / 'picture.png'}\n")
        exhibits.append(Exhibit(_TITLES[name], view.frame, scene, pipeline.library))
    if not arguments.scene:
        path, content = arguments.out / "gallery.png", io.BytesIO()
        Image.fromarray(draw_gallery(exhibits)).save(content, "PNG")
        with reading(path):
            write_atomically(path, content.getvalue())
        print(f"All three are in {path}")
    return 0


def _set_up(name: str, config: Config, folder: Path) -> "tuple[View, Config]":
    """A scene, and the settings that answer it. Only the heap takes the user's library."""
    from hidden_support_ros.simulation import demo, parts

    if name == "heap":
        # It is the same whatever the classes: those that are left out show as unknown boxes.
        shapes = Library([*Library.load(), *Library.load(config.library)])
        return demo.demo_view(shapes, config.seed), config
    if name == "parcels":
        settings = {"library": NONE, "classes": ""}
        return demo.parcels_view(config.seed), config.model_copy(update=settings)
    with reading(library := folder / "library"):
        for part in demo.TOTE_PARTS:
            save_model(parts.part(part), library / f"{part}.npz")
    settings = {"library": str(library), "classes": ",".join(demo.TOTE_PARTS)}
    return demo.tote_view(config.seed), config.model_copy(update=settings)


def _print_answer(scene: Scene, view: "View", library: Library) -> None:
    for item in scene.objects:
        shape = " x ".join(f"{1000 * side:.0f}" for side in item.size or ()) + " mm"
        what, centre = shape if item.size else item.class_name, item.body(library).centre.round(3)
        print(f"{item.id:<20} {what:<20} probability {item.probability:.2f} at {centre}")
    if scene.pick_order:
        print("Pick order:", " ".join(scene.pick_order))
    for body, hidden in zip(view.bodies, view.hidden, strict=True):
        if hidden:
            print(f"Truly hidden: {body.model.name} at {body.centre.round(3)}")
