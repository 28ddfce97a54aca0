"""Simulating the data sets, one shard at a time. A shard depends only on its seed and index."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from tqdm import tqdm

from hidden_support_ros.errors import InputError
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.heaps import covered_heap, grow_heap, perturbed, random_models
from hidden_support_ros.training.shards import (
    Kind,
    StoredScene,
    read_shard,
    seed_of,
    shard_path,
    write_shard,
)

# 60 shards are the paper's 3,900 heaps and 79,800 stability scenes.
PAPER_SHARDS = 60
HEAPS_PER_SHARD = 65
STABILITY_SCENES_PER_HEAP = 79_800 / 3_900
_FALL = 0.01  # metres: a scene is unstable if a centre moves this far
_FALL_SECONDS = 0.3


@dataclass(frozen=True)
class Recipe:
    folder: Path
    library: str = ""
    seed: int = 0
    heaps_per_shard: int = HEAPS_PER_SHARD


def generate(recipe: Recipe, kind: Kind, shards: int, workers: int = 1) -> None:
    """Write the shards that are missing. `stability` needs the same shards of `heaps`."""
    for path in recipe.folder.glob("*_[0-9][0-9][0-9][0-9].npz"):
        if (seed := seed_of(path)) != recipe.seed:
            raise InputError(f"{path}: made with seed {seed}; use that seed or another folder")
    missing = [i for i in range(shards) if not shard_path(recipe.folder, kind, i).exists()]
    pool = ProcessPoolExecutor(workers, mp_context=get_context("spawn"))
    try:
        jobs = as_completed(pool.submit(make_shard, recipe, kind, index) for index in missing)
        done = shards - len(missing)
        for job in tqdm(jobs, kind, shards, initial=done, unit="shard", disable=None):
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)


def make_shard(recipe: Recipe, kind: Kind, index: int) -> None:
    rng = np.random.default_rng([recipe.seed, list(_MAKERS).index(kind), index])
    with World() as world:
        scenes = list(_MAKERS[kind](recipe, index, world, Library.load(recipe.library), rng))
    write_shard(shard_path(recipe.folder, kind, index), scenes, recipe.seed)


def _heap_ids(recipe: Recipe, index: int) -> range:
    return range(index * recipe.heaps_per_shard, (index + 1) * recipe.heaps_per_shard)


def _heaps(
    recipe: Recipe, index: int, world: World, library: Library, rng: np.random.Generator
) -> Iterator[StoredScene]:
    for heap in _heap_ids(recipe, index):
        # 1,400 to 2,500, interleaved so that a part of the set is a fair sample of it.
        replace = heap * 14 % 39 >= 14
        count = int(rng.integers(1, (25 if replace else 14) + 1))
        for bodies in grow_heap(world, random_models(library, count, rng, replace), rng):
            yield StoredScene.of(heap, bodies)


def _covers(
    recipe: Recipe, index: int, world: World, library: Library, rng: np.random.Generator
) -> Iterator[StoredScene]:
    for heap in _heap_ids(recipe, index):
        yield StoredScene.of(heap, covered_heap(world, library, rng))


def _stability(
    recipe: Recipe, index: int, world: World, library: Library, rng: np.random.Generator
) -> Iterator[StoredScene]:
    stages = read_shard(shard_path(recipe.folder, "heaps", index), library)
    count = round(recipe.heaps_per_shard * STABILITY_SCENES_PER_HEAP)
    # In order, because the scenes of one heap then compress against each other.
    for choice in np.sort(rng.integers(len(stages), size=count)):
        bodies = perturbed(stages[choice].bodies, rng)
        world.reset(bodies)
        yield StoredScene.of(stages[choice].heap, bodies, world.stands(_FALL_SECONDS, _FALL))


_MAKERS: dict[Kind, Callable[..., Iterator[StoredScene]]] = {
    "heaps": _heaps,
    "covers": _covers,
    "stability": _stability,
}
