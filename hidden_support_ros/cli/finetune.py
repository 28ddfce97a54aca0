"""Fine-tune the generator on a library. Run it again to finish an interrupted run."""

import argparse
import os
import shlex
from pathlib import Path

from hidden_support_ros.cli.options import add_config_arguments, config_from, positive
from hidden_support_ros.errors import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--heaps", type=positive, default=300, help="default: %(default)s")
    parser.add_argument("--steps", type=positive, default=1000, help="default: %(default)s")
    parser.add_argument("--workers", type=positive, default=os.cpu_count(), metavar="N")
    add_config_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from hidden_support_ros.training.workers import on_processes

    with needs_extra("train"):
        from hidden_support_ros.training.finetuning import finetune

    config, command = config_from(arguments), shlex.join(["hidden-support", *arguments.words])
    with on_processes(arguments.workers) as workers:
        weights = finetune(
            config, arguments.out, arguments.heaps, arguments.steps, workers, command
        )
    print(f"Wrote {weights}; give it as generator.weights, with the same library")
    return 0
