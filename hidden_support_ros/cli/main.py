"""Find every object in a heap, including the hidden ones that hold it up."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from hidden_support_ros import __version__
from hidden_support_ros.cli import (
    benchmark,
    calibrate,
    dataset,
    demo,
    evaluate,
    finetune,
    imagine,
    objects,
    train,
)
from hidden_support_ros.cli.options import BAD_INPUT, report
from hidden_support_ros.cli.verbose import showing_log
from hidden_support_ros.errors import InputError

_COMMANDS = (imagine, demo, objects, finetune, evaluate, benchmark, dataset, train, calibrate)
_RUN_THE_PIPELINE = (imagine, demo, evaluate, benchmark, calibrate)
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser("hidden-support", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        if module in _RUN_THE_PIPELINE:
            command.add_argument(
                "--verbose", action="store_true", help="say why each object is accepted or dropped"
            )
        command.set_defaults(run=module.run, words=words, verbose=False)
    arguments = parser.parse_args(words)
    try:
        with showing_log() if arguments.verbose else nullcontext():
            return int(arguments.run(arguments))
    except (InputError, OSError) as error:  # a full disk is also the user's to mend
        report(error)
        return BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
