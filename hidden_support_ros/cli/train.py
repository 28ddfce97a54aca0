"""Train a network. Run it again to go on from its checkpoint."""

import argparse
import math
import shlex
from pathlib import Path
from typing import get_args

from hidden_support_ros.cli.options import add_setting_flags, given_settings
from hidden_support_ros.errors import needs_extra
from hidden_support_ros.networks.card import Model
from hidden_support_ros.training.presets import Preset, TrainConfig, preset_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", choices=get_args(Model))
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--data", type=Path, default=Path("data"), metavar="DIR")
    parser.add_argument(
        "--preset", choices=get_args(Preset), default="cpu", help="gives the settings below"
    )
    parser.add_argument("--start", type=Path, metavar="FILE", help="weights to start from")
    parser.add_argument("--scorer", type=Path, metavar="FILE", help="default: the shipped one")
    parser.add_argument("--library", default="", metavar="DIR", help="that the data were made with")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument(
        "--minutes", type=float, default=math.inf, help="save and stop after this long"
    )
    add_setting_flags(parser, TrainConfig, show_defaults=False)


def run(arguments: argparse.Namespace) -> int:
    with needs_extra("train"):
        from hidden_support_ros.training.train import Request, train

    changes = given_settings(arguments, TrainConfig)
    weights = train(
        Request(
            model=arguments.model,
            config=preset_config(arguments.preset, arguments.model, **changes),
            data=arguments.data,
            out=arguments.out,
            start=arguments.start,
            scorer=arguments.scorer,
            library=arguments.library,
            device=arguments.device,
            seconds=60 * arguments.minutes,
            command=shlex.join(["hidden-support", *arguments.words]),
        )
    )
    print(f"Wrote {weights}" if weights else "Out of time; the same command goes on from here")
    return 0
