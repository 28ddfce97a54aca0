"""Answer frame folders, ROS 2 bags and BOP scenes: write a scene.json for each frame."""

import argparse
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from hidden_support_ros.cell.description import described
from hidden_support_ros.cli.answers import discard_answer, save_answer, show_warnings
from hidden_support_ros.cli.options import BAD_INPUT, add_config_arguments, report, settings_from
from hidden_support_ros.cli.verbose import warm_up_quietly
from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.frame import Frame
from hidden_support_ros.inputs.config import RecordingConfig
from hidden_support_ros.inputs.sources import frames_in, is_recording
from hidden_support_ros.objects.fixtures import boxes_of_fixtures

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="PATH", help="a frame folder, bag or BOP scene"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--picture", action="store_true", help="also draw the view and a cut-away in picture.png"
    )
    parser.add_argument(
        "--export", action="store_true", help="also write the scene as a MuJoCo model, scene.xml"
    )
    parser.add_argument(
        "--sequence", action="store_true", help="the frames are of one heap: remember between them"
    )
    parser.add_argument("--free", metavar="ID", help="print the safe picks that free this object")
    add_config_arguments(parser, RecordingConfig)


def run(arguments: argparse.Namespace) -> int:
    from hidden_support_ros.memory import Memory
    from hidden_support_ros.pipeline import Pipeline

    config = settings_from(arguments, RecordingConfig)
    if arguments.free and config.method != "full":
        raise InputError("--free needs --method full")
    boxes_of_fixtures(config.fixtures)  # a bad mesh is refused once, and before the slow start
    pipeline, memory = Pipeline(config), Memory() if arguments.sequence else None
    errors: list[InputError] = []
    extras = arguments.picture, arguments.export
    frames = _readable(arguments.sources, arguments.out, config, pipeline.all_names, errors)
    for count, (path, name, frame) in enumerate(tqdm(frames, unit="frame", disable=None)):
        if count == 0:
            warm_up_quietly(pipeline)  # or the first frame's timing would include compilation
        _log.debug("answering %s", path)
        try:
            with reading(path):
                whole = described(frame, config)  # with the fixtures of the settings
                scene = pipeline.imagine(whole, memory)
            show_warnings(scene, path)
            save_answer(arguments.out / name, scene, whole, pipeline.library, *extras)
            if arguments.free:
                with reading(path):
                    picks = scene[arguments.free].picks_to_free
                tqdm.write(f"{name}: {' '.join(picks) if picks else 'no safe picks free it'}")
        except InputError as error:
            _note(error, errors)
    return BAD_INPUT if errors else 0


def _readable(
    sources: Sequence[Path],
    out: Path,
    config: RecordingConfig,
    classes: Sequence[str],
    errors: list[InputError],
) -> Iterator[tuple[Path, Path, Frame]]:
    """Each frame that can be read, after its place for messages and that of its answer."""
    claimed: dict[str, Path] = {}
    for source in sources:
        try:
            own = _claim_name(source, claimed)
            _discard_answers(source, out / own)
            for name, read in frames_in(source, config, classes):
                try:
                    frame = read()
                except InputError as error:
                    _note(error, errors)
                else:
                    yield source / name, Path(own, name), frame
        except InputError as error:
            _note(error, errors)


def _discard_answers(source: Path, folder: Path) -> None:
    """Beforehand, since a source may now fail, or give fewer frames."""
    for each in folder.glob("[0-9]" * 6 + "/") if is_recording(source) else [folder]:
        discard_answer(each)


def _note(error: InputError, errors: list[InputError]) -> None:
    report(error)
    errors[:] = [error]


def _claim_name(source: Path, claimed: dict[str, Path]) -> str:
    absolute = Path(os.path.abspath(source))  # noqa: PTH100 - a link keeps its own name
    first = claimed.setdefault(absolute.name, absolute)
    if first != absolute:
        raise InputError(f"{source}: its answer would overwrite that of {first}; rename one")
    return absolute.name
