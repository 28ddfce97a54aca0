"""Simulate a heap, answer it, and draw the answer. Needs no ROS and no camera."""

import argparse
from pathlib import Path

from hidden_support_ros.cli.answers import save_answer, show_warnings
from hidden_support_ros.cli.options import add_config_arguments, config_from
from hidden_support_ros.cli.verbose import warm_up_quietly
from hidden_support_ros.errors import reading
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.objects.library import Library


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("out/demo"), metavar="DIR", help="default: %(default)s"
    )
    add_config_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    config = config_from(arguments)
    from hidden_support_ros.pipeline import Pipeline
    from hidden_support_ros.simulation.demo import demo_view

    pipeline = Pipeline(config)
    # The heap is the same whatever the classes: those that are left out show as unknown boxes.
    view = demo_view(Library.load(config.library), config.seed)
    warm_up_quietly(pipeline)
    scene = pipeline.imagine(view.frame)
    show_warnings(scene, arguments.out / "frame")
    with reading(arguments.out):
        write_frame(view.frame, arguments.out / "frame")
    save_answer(arguments.out, scene, view.frame, pipeline.library, picture=True)
    for item in scene.objects:
        centre = item.body(pipeline.library).centre.round(3)
        print(f"{item.id:<20} {item.class_name:<20} probability {item.probability:.2f} at {centre}")
    if scene.pick_order:
        print("Pick order:", " ".join(scene.pick_order))
    for body, hidden in zip(view.bodies, view.hidden, strict=True):
        if hidden:
            print(f"Truly hidden: {body.model.name} at {body.centre.round(3)}")
    print(f"Answered in {scene.timing_ms['total']:.0f} ms; see {arguments.out / 'picture.png'}")
    return 0
