"""Batches for each step, which depend only on the seed, the rank and the step."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

from hidden_support_ros.training.task import Batch, Task


class _Draws(Dataset[list[Batch]]):
    def __init__(self, task: Task, rank: int) -> None:
        self.task, self.rank = task, rank

    def __getitem__(self, key: tuple[int, int]) -> list[Batch]:
        step, draw = key
        return self.task.draw(step, rng_for(self.task, self.rank, step, draw))


def rng_for(task: Task, rank: int, step: int, draw: int = 0) -> np.random.Generator:
    return np.random.default_rng([task.config.seed, rank, step, draw])


def batches_by_step(task: Task, rank: int, start: int) -> Iterator[list[Batch]]:
    """Each worker keeps at most one draw ready, because what waits fills shared memory."""
    steps, workers = range(start, task.steps), task.config.workers
    keys = ((step, draw) for step in steps for draw in range(task.draws(step)))
    # Forked workers share the scenes and the networks, which any other way would have to pickle.
    more: dict[str, Any] = {"prefetch_factor": 1, "multiprocessing_context": "fork"}
    loader = DataLoader(
        _Draws(task, rank), None, sampler=keys, num_workers=workers, **more if workers else {}
    )
    draws = iter(loader)
    for step in steps:
        yield [batch for _ in range(task.draws(step)) for batch in next(draws)]
