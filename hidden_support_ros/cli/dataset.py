"""Simulate the data sets. Run it again to finish an interrupted run."""

import argparse
import os
from pathlib import Path
from typing import get_args

from hidden_support_ros.cli.options import positive
from hidden_support_ros.training.shards import HEAPS_PER_SHARD, PAPER_SHARDS, Kind


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--kinds", nargs="+", choices=get_args(Kind), default=get_args(Kind))
    parser.add_argument(
        "--shards", type=positive, default=PAPER_SHARDS, help="of each kind (default %(default)s)"
    )
    parser.add_argument("--heaps-per-shard", type=positive, default=HEAPS_PER_SHARD, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--library", default="", metavar="DIR", help="more objects to drop")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=positive, default=os.cpu_count(), metavar="N")
    where.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster instead")


def run(arguments: argparse.Namespace) -> int:
    from hidden_support_ros.training.generation import Recipe, generate
    from hidden_support_ros.training.workers import on_processes, on_ray

    recipe = Recipe(arguments.library, arguments.seed, arguments.heaps_per_shard)
    kinds = [kind for kind in get_args(Kind) if kind in arguments.kinds]
    with on_ray(arguments.ray) if arguments.ray else on_processes(arguments.workers) as workers:
        for kind in kinds:
            generate(arguments.out, recipe, kind, arguments.shards, workers)
    return 0
