"""Flags that derive from the typed settings, and how commands report bad input."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from hidden_support_ros.config import Config, Group, read_settings
from hidden_support_ros.errors import InputError

BAD_INPUT = 2


def report(error: InputError) -> None:
    tqdm.write(f"hidden-support: {error}", file=sys.stderr)


def add_setting_flags(
    parser: argparse.ArgumentParser, group: type[Group], show_defaults: bool = True
) -> None:
    flags = parser.add_argument_group("settings")
    for entry in group.settings():
        notes = [entry.unit, "{:g} to {:g}".format(*entry.within) if entry.within else ""]
        notes.append(f"default {entry.default}" if show_defaults and entry.default != "" else "")
        note = "; ".join(filter(None, notes))
        flags.add_argument(
            f"--{entry.name.replace('_', '-')}",
            dest=entry.name,
            default=argparse.SUPPRESS,
            metavar="|".join(entry.choices) or entry.name.rpartition(".")[2].upper(),
            help=f"{entry.description} ({note})" if note else entry.description,
        )


def given_settings(arguments: argparse.Namespace, group: type[Group]) -> dict[str, Any]:
    given = vars(arguments)
    return {entry.name: given[entry.name] for entry in group.settings() if entry.name in given}


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, help="a YAML file of settings; flags override it")
    add_setting_flags(parser, Config)


def config_from(arguments: argparse.Namespace) -> Config:
    stored = read_settings(arguments.config) if arguments.config else {}
    return Config.from_flat(stored | given_settings(arguments, Config))


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number
