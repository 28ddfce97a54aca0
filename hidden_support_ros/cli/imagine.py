"""Answer frame folders: write OUT/<folder's name>/scene.json for each."""

import argparse
import os
from pathlib import Path

from tqdm import tqdm

from hidden_support_ros.cli.answers import save_answer
from hidden_support_ros.cli.options import BAD_INPUT, add_config_arguments, config_from, report
from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.frame_folder import read_frame


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("frames", nargs="+", type=Path, metavar="FRAME_DIR")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--picture", action="store_true", help="also draw the view and a cut-away in picture.png"
    )
    parser.add_argument(
        "--sequence", action="store_true", help="the frames are of one heap: remember between them"
    )
    parser.add_argument("--free", metavar="ID", help="print the safe picks that free this object")
    add_config_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from hidden_support_ros.memory import Memory
    from hidden_support_ros.pipeline import Pipeline

    pipeline = Pipeline(config_from(arguments))
    if arguments.free and pipeline.config.method != "full":
        raise InputError("--free needs --method full")
    memory = Memory() if arguments.sequence else None
    sources: dict[str, Path] = {}
    status, warm = 0, False
    for folder in tqdm(arguments.frames, unit="frame", disable=None):
        try:
            frame = read_frame(folder)
            name = _claim_name(folder, sources)
            if not warm:
                pipeline.warm_up()  # or the first frame's timing would include compilation
                warm = True
            with reading(folder):
                scene = pipeline.imagine(frame, memory)
            save_answer(arguments.out / name, scene, frame, pipeline.library, arguments.picture)
            if arguments.free:
                with reading(folder):
                    picks = scene[arguments.free].picks_to_free
                tqdm.write(f"{name}: {' '.join(picks) if picks else 'no safe picks free it'}")
        except InputError as error:
            report(error)
            status = BAD_INPUT
    return status


def _claim_name(folder: Path, sources: dict[str, Path]) -> str:
    absolute = Path(os.path.abspath(folder))  # noqa: PTH100 - a link keeps its own name
    first = sources.setdefault(absolute.name, absolute)
    if first != absolute:
        raise InputError(f"{folder}: its answer would overwrite that of {first}; rename one")
    return absolute.name
