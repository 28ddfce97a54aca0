"""Measure answers against the truth, on frame folders or on simulated heaps."""

import argparse
import logging
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from hidden_support_ros import Config, Frame, InputError, Scene, __version__, read_frame
from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.cli.answers import discard_answer, save_answer
from hidden_support_ros.cli.options import (
    BAD_INPUT,
    add_config_arguments,
    config_from,
    positive,
    report,
)
from hidden_support_ros.errors import needs_extra, reading

if TYPE_CHECKING:
    from hidden_support_ros.evaluation.inputs import Inputs
    from hidden_support_ros.evaluation.judges import Judge
    from hidden_support_ros.objects.library import Library
    from hidden_support_ros.pipeline import Pipeline

_log = logging.getLogger(__name__)

_ANSWERS = "answers"
_KINDS = (
    "heaps",
    "hard",
    "covers",
    "added",
    "added_covers",
    "strangers",
    "stranger_covers",
    "bins",
    "totes",
    "packed",
    "parcels",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="*", type=Path, metavar="FOLDER", help="frames with truth.json, or parents"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for measures.json")
    parser.add_argument(
        "--answers", type=Path, metavar="DIR", help="score DIR/<frame>/scene.json; run no pipeline"
    )
    parser.add_argument(
        "--judge",
        choices=["mujoco", "pybullet", "none"],
        default="mujoco",
        help="the physics engine; none skips the physics measures (default: %(default)s)",
    )
    parser.add_argument(
        "--tolerance-mm",
        type=positive,
        metavar="MM",
        help="ADD-S limit of pose_recall (default: the truth's, or 5, or 10 with no camera pose)",
    )
    parser.add_argument(
        "--picks",
        choices=["first", "open", "closed"],
        help="also lift objects from each true heap: the first three picks; all, and in the pick "
        "order; or also looking again before each pick",
    )
    parser.add_argument(
        "--second-view", action="store_true", help="also answer a frame from each next_view"
    )
    parser.add_argument(
        "--others", metavar="DIR", help="a library that has the true objects of unknown class"
    )
    parser.add_argument("--picture", action="store_true", help="draw each answer that is imagined")
    add_input_arguments(parser)
    group = add_simulation_arguments(parser, count=100)
    group.add_argument("--simulate", choices=_KINDS, help="write frames of this kind to DIR")
    group.add_argument(
        "--faults",
        nargs="*",
        metavar="NAME",
        help="give every frame these faults; with no name, each fault in half of the frames",
    )
    group.add_argument(
        "--report",
        action="store_true",
        help="compare all methods on simulated heaps, and redraw the paper's figures",
    )
    add_config_arguments(parser)


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what the pipeline gets of each frame")
    group.add_argument(
        "--masks",
        choices=["classes", "instances", "both", "none"],
        help="instances have no classes (default: what a frame has, or its kind suits)",
    )
    group.add_argument("--no-color", action="store_true", help="withhold the colour image")
    group.add_argument(
        "--cell", action="store_true", help="give floor_height and region from the truth"
    )


def inputs_from(arguments: argparse.Namespace) -> "Inputs":
    from hidden_support_ros.evaluation.inputs import Inputs, Masks

    usual: Masks = "instances" if vars(arguments).get("simulate") == "parcels" else "classes"
    masks: Masks | None = arguments.masks or (None if arguments.folders else usual)
    return Inputs(masks, not arguments.no_color, arguments.cell)


def add_simulation_arguments(
    parser: argparse.ArgumentParser, count: int
) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("simulated frames, in place of folders")
    group.add_argument(
        "--count", type=positive, default=count, metavar="N", help="default: %(default)s"
    )
    group.add_argument("--noisy", action="store_true", help="sensor noise, and no camera pose")
    group.add_argument(
        "--data", type=Path, default=Path("data"), metavar="DIR", help="default: ./%(default)s"
    )
    group.add_argument(
        "--split", choices=["validation", "test"], default="test", help="default: %(default)s"
    )
    return group


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from hidden_support_ros.evaluation.folders import group_of
    from hidden_support_ros.evaluation.judges import open_judge
    from hidden_support_ros.evaluation.next_views import revealed, second_look
    from hidden_support_ros.evaluation.picks import Clearing
    from hidden_support_ros.evaluation.report import FrameResult, Report
    from hidden_support_ros.evaluation.tally import Comparison, tolerance_for
    from hidden_support_ros.evaluation.truth import read_truth
    from hidden_support_ros.objects.library import Library
    from hidden_support_ros.pipeline import Pipeline

    _check(arguments)
    config, inputs = _with_parts(arguments, config_from(arguments)), inputs_from(arguments)
    pipeline = cache(partial(Pipeline, config))  # stored answers need none
    library = Library.load(config.library).only(config.class_names)
    others = Library.load(arguments.others) if arguments.others else None
    shapes = Library([*others, *library]) if others else library
    with reading(arguments.out):
        arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.report:
        with needs_extra("evaluate"):
            from hidden_support_ros.evaluation.paper.page import write_report
        print(write_report(arguments.data, arguments.split, arguments.count, config, arguments.out))
        return 0
    results = Report(_settings(arguments, config))
    with nullcontext() if arguments.judge == "none" else open_judge(arguments.judge) as judge:
        folders = _folders(arguments, config, library, others, judge)
        answer = _answerer(arguments, pipeline, library, folders)
        for name, folder in tqdm(folders.items(), "evaluate", unit="frame", disable=None):
            _log.debug("answering %s", folder)
            try:
                if not arguments.answers:
                    discard_answer(arguments.out / _ANSWERS / name)
                frame, truth = read_frame(folder), read_truth(folder)
                with reading(folder):
                    shown = inputs.of(frame, truth, shapes)
                scene = answer(name, shown)
            except InputError as error:
                results.skipped[name] = str(error)
                report(error)
                continue
            given = arguments.tolerance_mm
            tolerance = given / 1000 if given else tolerance_for(frame, truth)
            comparison = Comparison(frame, truth, scene, library, tolerance, others)
            tally = comparison.tally(judge) | revealed(comparison)
            tally |= second_look(comparison, pipeline(), inputs) if arguments.second_view else {}
            if judge and arguments.picks:
                clearing = Clearing(comparison, judge)
                tally |= clearing.first_picks() if arguments.picks == "first" else clearing.tally()
                tally |= (
                    clearing.closed_loop(pipeline(), inputs) if arguments.picks == "closed" else {}
                )
            results.frames[name] = FrameResult(group_of(folder), tolerance, tally)
    with reading(arguments.out):
        write_atomically(arguments.out / "measures.json", results.to_json().encode())
    print(results.to_text())
    return BAD_INPUT if results.skipped else 0


def _check(arguments: argparse.Namespace) -> None:
    from hidden_support_ros.simulation.faults import FAULTS

    if sum(map(bool, [arguments.folders, arguments.simulate, arguments.report])) != 1:
        raise InputError("give either frame folders, --simulate KIND or --report")
    if (arguments.noisy or arguments.faults is not None) and not arguments.simulate:
        raise InputError("--noisy and --faults apply only to --simulate")
    if strange := sorted(set(arguments.faults or ()) - set(FAULTS)):
        raise InputError(f"no fault is called {strange[0]!r}; there are {', '.join(FAULTS)}")
    has_inputs = arguments.masks or arguments.no_color or arguments.cell
    if has_inputs and (arguments.report or arguments.answers):
        raise InputError("--masks, --no-color and --cell apply to neither --report nor --answers")
    if arguments.picks and arguments.judge == "none":
        raise InputError("--picks needs a judge")


def _with_parts(arguments: argparse.Namespace, config: Config) -> Config:
    """For totes, write the library of their parts, and use it."""
    from hidden_support_ros.evaluation.simulated import TOTE_SHAPES, write_parts

    if arguments.simulate not in TOTE_SHAPES:
        return config
    if config.library or config.classes:
        raise InputError("totes bring their own library; leave out --library and --classes")
    with reading(folder := arguments.out / "library"):
        write_parts(arguments.simulate, folder)
    return config.model_copy(update={"library": str(folder)})


def _settings(arguments: argparse.Namespace, config: Config) -> dict[str, object]:
    settings = {"version": __version__, "judge": arguments.judge}
    if arguments.simulate:
        settings |= {"data": str(arguments.data), "split": arguments.split}
        settings |= {"faults": arguments.faults}
    if arguments.answers:
        return settings | {"answers": str(arguments.answers)}
    return settings | {"inputs": asdict(inputs_from(arguments)), "config": config.model_dump()}


def _folders(
    arguments: argparse.Namespace,
    config: Config,
    library: "Library",
    others: "Library | None",
    judge: "Judge | None",
) -> dict[str, Path]:
    from hidden_support_ros.evaluation import truth
    from hidden_support_ros.evaluation.folders import find_frames
    from hidden_support_ros.evaluation.simulated import Selection, write_frames

    if not arguments.simulate:
        return find_frames(arguments.folders, truth.FILE_NAME)
    selection = Selection(
        arguments.data,
        arguments.simulate,
        arguments.split,
        arguments.noisy,
        config.seed,
        others,
        None if arguments.faults is None else tuple(arguments.faults),
        inputs_from(arguments),
    )
    folders = write_frames(selection, arguments.count, library, judge, arguments.out / "frames")
    if len(folders) < arguments.count:
        print(f"{arguments.data}: its heaps gave only {len(folders)} frames", file=sys.stderr)
    return folders


def _answerer(
    arguments: argparse.Namespace,
    pipeline: "Callable[[], Pipeline]",
    library: "Library",
    folders: dict[str, Path],
) -> Callable[[str, Frame], Scene]:
    """From a frame and its name to its answer: read from a file, or imagined and kept."""
    from hidden_support_ros.evaluation.answers import read_answer

    if arguments.answers:
        if not arguments.answers.is_dir():
            raise InputError(f"{arguments.answers}: not a folder")
        return lambda name, _: read_answer(arguments.answers / name, library)

    loaded = pipeline()

    def imagine(name: str, frame: Frame) -> Scene:
        with reading(folders[name]):
            scene = loaded.imagine(frame)
        save_answer(arguments.out / _ANSWERS / name, scene, frame, library, arguments.picture)
        return scene

    return imagine
