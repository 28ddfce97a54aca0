"""Simulating the data sets, one shard at a time. A shard depends only on its recipe and index."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
from tqdm import tqdm

from hidden_support_ros._util.archives import open_archive, write_archive
from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.counterfactuals import counterfactual
from hidden_support_ros.simulation.heaps import covered_heap, grow_heap, random_models
from hidden_support_ros.training.shards import (
    FORMAT,
    HEAPS_PER_SHARD,
    Arrays,
    Kind,
    StoredScene,
    finished_heaps,
    pack,
    shard_path,
    unpack,
)
from hidden_support_ros.training.workers import Workers

_STABILITY_SCENES_PER_HEAP = 79_800 / 3_900


@dataclass(frozen=True)
class Recipe:
    library: str = ""
    seed: int = 0
    heaps_per_shard: int = HEAPS_PER_SHARD
    classes: tuple[str, ...] = ()  # the only ones to drop, if any


@dataclass(frozen=True)
class Job:
    """Holds all its input, so that a worker needs no access to the data set's folder."""

    recipe: Recipe
    kind: Kind
    index: int
    heaps: Arrays  # the shard that stability scenes are made from


def generate(folder: Path, recipe: Recipe, kind: Kind, shards: int, workers: Workers) -> None:
    """Write the shards that are missing. `stability` needs the same shards of `heaps`."""
    _check_recipe(folder, recipe)
    jobs = [
        Job(recipe, kind, index, _source(folder, kind, index))
        for index in range(shards)
        if not shard_path(folder, kind, index).exists()
    ]
    finished, done = workers(make_shard, jobs), shards - len(jobs)
    for index, arrays in tqdm(finished, kind, shards, initial=done, unit="shard", disable=None):
        with reading(folder):
            write_archive(shard_path(folder, kind, index), FORMAT, seed=recipe.seed, **arrays)


def make_shard(job: Job) -> tuple[int, Arrays]:
    recipe, library = job.recipe, Library.load(job.recipe.library).only(job.recipe.classes)
    rng = np.random.default_rng([recipe.seed, get_args(Kind).index(job.kind), job.index])
    ids = range(job.index * recipe.heaps_per_shard, (job.index + 1) * recipe.heaps_per_shard)
    with World() as world:
        if job.kind == "heaps":
            scenes = [scene for heap in ids for scene in _stages(heap, world, library, rng)]
        elif job.kind == "covers":
            scenes = [StoredScene.of(heap, covered_heap(world, library, rng)) for heap in ids]
        else:
            heaps = finished_heaps(unpack(job.heaps, library))
            scenes = list(_counterfactuals(heaps, world, library, rng))
    return job.index, pack(scenes)


def _check_recipe(folder: Path, recipe: Recipe) -> None:
    if recipe.seed < 0:
        raise InputError("the seed must not be negative")
    for path in (path for kind in get_args(Kind) for path in folder.glob(f"{kind}_*.npz")):
        with open_archive(path, FORMAT) as arrays:
            seed, heaps = int(arrays["seed"]), len(np.unique(arrays["heaps"]))
            if (seed, heaps) != (recipe.seed, recipe.heaps_per_shard):
                raise InputError(
                    f"has seed {seed} and {heaps} heaps; keep those or use a new folder"
                )


def _source(folder: Path, kind: Kind, index: int) -> Arrays:
    if kind != "stability":
        return {}
    with open_archive(shard_path(folder, "heaps", index), FORMAT) as arrays:
        return dict(arrays)


def _stages(
    heap: int, world: World, library: Library, rng: np.random.Generator
) -> Iterator[StoredScene]:
    # 1,400 to 2,500, interleaved so that a part of the set is a fair sample of it.
    replace = heap * 14 % 39 >= 14 or len(library) < 14
    count = int(rng.integers(1, (25 if replace else 14) + 1))
    for bodies in grow_heap(world, random_models(library, count, rng, replace), rng):
        yield StoredScene.of(heap, bodies)


def _counterfactuals(
    heaps: list[StoredScene], world: World, library: Library, rng: np.random.Generator
) -> Iterator[StoredScene]:
    # Each heap is there once as it is, and changed a number of times that grows with its size.
    changes = round(len(heaps) * _STABILITY_SCENES_PER_HEAP) - len(heaps)
    sizes = np.array([len(heap.models) for heap in heaps])
    for heap, count in zip(heaps, rng.multinomial(changes, sizes / sizes.sum()), strict=True):
        yield heap
        bodies = heap.bodies
        for _ in range(count):
            changed, stable = counterfactual(world, bodies, library, rng)
            yield StoredScene.of(heap.heap, changed, stable)
