"""Flags that derive from the typed settings, and how commands report bad input."""

import argparse
import sys
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from hidden_support_ros.config import Config, Group, read_settings
from hidden_support_ros.errors import InputError

BAD_INPUT = 2
_Config = TypeVar("_Config", bound=Config)


def report(problem: InputError | OSError | str) -> None:
    tqdm.write(f"hidden-support: {problem}", file=sys.stderr)


def add_setting_flags(
    parser: argparse.ArgumentParser, group: type[Group], show_defaults: bool = True
) -> None:
    flags = parser.add_argument_group("settings")
    for entry in group.settings():
        notes = [entry.unit, "{:g} to {:g}".format(*entry.within) if entry.within else ""]
        if show_defaults and entry.default not in ("", ("",), (), None):
            notes.append(f"default {entry.default}")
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


def add_config_arguments(parser: argparse.ArgumentParser, group: type[Config] = Config) -> None:
    parser.add_argument("--config", type=Path, help="a YAML file of settings; flags override it")
    add_setting_flags(parser, group)


def config_from(arguments: argparse.Namespace) -> Config:
    return settings_from(arguments, Config)


def settings_from(arguments: argparse.Namespace, group: type[_Config]) -> _Config:
    stored = read_settings(arguments.config, group) if arguments.config else {}
    return group.from_flat(stored | given_settings(arguments, group))


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number
