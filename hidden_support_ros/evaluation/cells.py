"""Heaps that no data set holds: with a user's own objects, with strangers, and in bins."""

from typing import Literal

import numpy as np

from hidden_support_ros.errors import InputError
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.physics.world import World
from hidden_support_ros.simulation.heaps import (
    Heap,
    covered_heap,
    grow_heap,
    random_bin,
    random_models,
)

Cell = Literal["added", "added_covers", "strangers", "stranger_covers", "bins"]

_COUNT = (3, 13)  # of the objects in a heap


def cell_heap(
    kind: Cell, library: Library, others: Library | None, rng: np.random.Generator
) -> tuple[Heap, Heap]:
    """The objects and the fixtures. The strangers are those of `others` that `library` lacks."""
    built_in = Library.load()
    models = random_models(library, int(rng.integers(*_COUNT)), rng)
    with World(fixtures=random_bin(rng) if kind == "bins" else ()) as world:
        if kind == "added":
            models[:2] = _beyond(library, built_in, 2, "--library", rng)
        elif kind == "strangers":
            models += _beyond(others, library, 2, "--others", rng)
        elif kind == "added_covers":
            under = _beyond(library, built_in, 1, "--library", rng)
            return covered_heap(world, built_in, rng, under), []
        elif kind == "stranger_covers":
            under = _beyond(others, library, 2, "--others", rng)
            return covered_heap(world, library, rng, under), []
        *_, heap = grow_heap(world, [models[i] for i in rng.permutation(len(models))], rng)
        return heap, world.fixtures


def _beyond(
    source: Library | None, usual: Library, count: int, flag: str, rng: np.random.Generator
) -> list[ObjectModel]:
    if not (extra := Library(model for model in source or () if model.name not in usual)):
        raise InputError(f"this kind of frame needs further objects; give their folder as {flag}")
    return random_models(extra, count, rng)
