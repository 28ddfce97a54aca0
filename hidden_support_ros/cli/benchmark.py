"""Time each stage, beside Open3D's FPFH + RANSAC + ICP on the same frames."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from hidden_support_ros import InputError, read_frame
from hidden_support_ros.cli.evaluate import (
    add_input_arguments,
    add_simulation_arguments,
    inputs_from,
)
from hidden_support_ros.cli.options import add_config_arguments, config_from
from hidden_support_ros.cli.verbose import warm_up_quietly

if TYPE_CHECKING:
    from hidden_support_ros.evaluation.benchmark import Case
    from hidden_support_ros.objects.library import Library


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="*", type=Path, metavar="FOLDER", help="frames, or their parents"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write DIR/benchmark.json")
    parser.add_argument(
        "--sizes", action="store_true", help="also vary the objects, the image and the library"
    )
    add_input_arguments(parser)
    add_simulation_arguments(parser, count=50)
    add_config_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from hidden_support_ros._util.files import write_atomically
    from hidden_support_ros.errors import needs_extra, reading
    from hidden_support_ros.evaluation import benchmark, workloads
    from hidden_support_ros.pipeline import Pipeline

    with needs_extra("evaluate"):
        from hidden_support_ros.evaluation.open3d_baseline import VERSION, Open3dBaseline

    config = config_from(arguments)
    pipeline = Pipeline(config)
    library = pipeline.library
    whole = _read(arguments) if arguments.folders else _simulate(arguments, library, config.seed)
    inputs = inputs_from(arguments)
    cases = [(inputs.of(frame, truth, library), truth) for frame, truth in whole]
    masked = [benchmark.with_perfect_masks(case, library) for case in whole]
    warm_up_quietly(pipeline)
    # One system after the other, so that neither runs beside the other's spinning threads.
    ours = benchmark.time_system(f"--method {config.method}", pipeline.imagine, cases, library)
    visible = Pipeline(config.model_copy(update={"method": "visible"}))
    uses = {
        "--method visible": benchmark.time_system("visible", visible.imagine, cases, library).total
    }
    uses["with files"], start = workloads.time_files(pipeline, cases)
    uses |= workloads.time_streams(pipeline, cases, inputs)
    sizes = workloads.time_sizes(config, cases, inputs) if arguments.sizes else {}
    open3d = Open3dBaseline(library, config.seed)
    baseline = benchmark.time_system(f"Open3D {VERSION}", open3d.imagine, masked, library)
    hardware = benchmark.describe_hardware(config.device)
    print(f"{len(cases)} frames on {hardware}\n\n{benchmark.format_comparison(ours, baseline)}")
    print(f"\n{benchmark.format_workloads(uses, baseline.total)}\n")
    frames = start.milliseconds / baseline.total.median
    print(f"A second start: {start.milliseconds:.0f} ms, {frames:.1f} of Open3D's frames")
    print(f"Peak memory: {start.peak_megabytes:.0f} MB")
    if sizes:
        print(f"\n{benchmark.format_workloads(sizes)}")
    if arguments.out:
        document = {
            "format": benchmark.FORMAT,
            "hardware": hardware,
            "frames": len(cases),
            "inputs": asdict(inputs),
            "config": config.model_dump(),
            "pipeline": ours.to_document(),
            "baseline": baseline.to_document(),
            "workloads_ms": {name: latency._asdict() for name, latency in (uses | sizes).items()},
            "start": start._asdict(),
        }
        with reading(arguments.out):
            content = json.dumps(document, indent=1).encode()
            write_atomically(arguments.out / "benchmark.json", content)
    return 0


def _read(arguments: argparse.Namespace) -> "list[Case]":
    from hidden_support_ros.evaluation.folders import find_frames
    from hidden_support_ros.evaluation.truth import FILE_NAME, read_truth

    if arguments.noisy:
        raise InputError("--noisy applies only to simulated frames")
    return [
        (read_frame(folder), read_truth(folder) if (folder / FILE_NAME).exists() else None)
        for folder in find_frames(arguments.folders, "frame.json").values()
    ]


def _simulate(arguments: argparse.Namespace, library: "Library", seed: int) -> "list[Case]":
    from hidden_support_ros.evaluation.inputs import Inputs
    from hidden_support_ros.evaluation.judges import open_judge
    from hidden_support_ros.evaluation.simulated import Selection, simulate_frames

    selection = Selection(
        arguments.data, "heaps", arguments.split, arguments.noisy, seed, inputs=Inputs()
    )
    with open_judge("mujoco") as judge:
        return list(simulate_frames(selection, arguments.count, library, judge))
