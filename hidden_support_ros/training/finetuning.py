"""Teaching the `full` generator a user's objects: simulate heaps of them, and train on."""

from collections.abc import Sequence
from pathlib import Path

import torch

from hidden_support_ros.config import Config
from hidden_support_ros.errors import InputError
from hidden_support_ros.networks.devices import choose_device
from hidden_support_ros.networks.weights import open_weights, shipped_weights
from hidden_support_ros.objects.library import Library
from hidden_support_ros.training.generation import Recipe, generate
from hidden_support_ros.training.generator_task import GeneratorTask
from hidden_support_ros.training.loop import run_task
from hidden_support_ros.training.presets import TrainConfig
from hidden_support_ros.training.workers import Workers

MAX_CLASSES = 255  # examples hold a class in a byte
_HEAPS_PER_SHARD = 10  # the fewest that give each split one


def finetune(
    config: Config, out: Path, heaps: int, steps: int, workers: Workers, command: str
) -> Path:
    """The new weights. The same call goes on from where an interrupted one stopped.

    It is supervised only, because the stability scorer knows just the built-in classes.
    """
    library = Library.load(config.library).only(config.class_names)
    if len(library) > MAX_CLASSES:
        raise InputError(f"the limit is {MAX_CLASSES} classes; name fewer with --classes")
    given = config.generator.weights
    with open_weights(
        Path(given).expanduser() if given else shipped_weights("full"), "full"
    ) as start:
        card, tensors = start
    _simulate(config, library.names, out / "data", heaps, workers)
    training = TrainConfig(
        supervised_steps=steps,
        width=card.width,
        learning_rate=4e-4,
        plain_share=0.15,
        seed=config.seed,
    )
    torch.manual_seed(config.seed)
    own = card.model_copy(update={"classes": library.names, "commands": (*card.commands, command)})
    task = GeneratorTask(own, training, out / "data", library, choose_device(config.device), None)
    task.generator.adopt(card, tensors)
    weights = run_task(task, out, float("inf"))
    assert weights is not None  # it had no time limit
    return weights


def _simulate(
    config: Config, classes: Sequence[str], folder: Path, heaps: int, workers: Workers
) -> None:
    recipe = Recipe(config.library, config.seed, _HEAPS_PER_SHARD, tuple(classes))
    shards = -(-heaps // _HEAPS_PER_SHARD)
    generate(folder, recipe, "heaps", shards, workers)
    generate(folder, recipe, "covers", shards, workers)
