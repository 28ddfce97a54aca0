"""From a request to train a model to its weights file."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import distributed

from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.networks.card import Card, Model
from hidden_support_ros.networks.critic import StabilityScorer
from hidden_support_ros.networks.devices import choose_device
from hidden_support_ros.networks.weights import open_weights, shipped_weights
from hidden_support_ros.objects.library import Library
from hidden_support_ros.training.generator_task import GeneratorTask
from hidden_support_ros.training.loop import run_task
from hidden_support_ros.training.presets import TrainConfig
from hidden_support_ros.training.scorer_task import ScorerTask
from hidden_support_ros.training.scoring import load_scorer
from hidden_support_ros.training.task import Task


@dataclass(frozen=True)
class Request:
    model: Model
    config: TrainConfig
    data: Path
    out: Path
    start: Path | None = None  # weights to start from
    scorer: Path | None = None  # the shipped one if None
    library: str = ""
    device: str = "auto"
    seconds: float = math.inf
    command: str = ""  # recorded in the weights


def train(request: Request) -> Path | None:
    """The weights file, or None if time ran out; the same request then goes on from there."""
    if not distributed.is_torchelastic_launched():
        task = build_task(request, choose_device(request.device))
        return run_task(task, request.out, request.seconds)
    device = choose_device(request.device, int(os.environ["LOCAL_RANK"]))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        return run_task(build_task(request, device), request.out, request.seconds)
    finally:
        distributed.destroy_process_group()


def build_task(request: Request, device: torch.device) -> Task:
    config, library, grid = request.config, Library.load(request.library), Grid()
    torch.manual_seed(config.seed)  # every process starts from the same weights
    card = Card(
        model=request.model,
        classes=library.names,
        grid_shape=grid.shape,
        voxel=grid.voxel,
        width=config.width,
        commands=(request.command,),
    )
    task: Task
    if card.model == "scorer":
        task = ScorerTask(card, config, request.data, library, device)
    else:
        scorer = _frozen_scorer(request.scorer, card).to(device) if card.takes_stability else None
        task = GeneratorTask(card, config, request.data, library, device, scorer)
    if request.start:
        _start_from(request.start, task)
    return task


def _frozen_scorer(path: Path | None, generator: Card) -> StabilityScorer:
    path = path or shipped_weights("scorer")
    card, scorer = load_scorer(path)
    if (card.classes, card.grid) != (generator.classes, generator.grid):
        raise InputError(f"{path}: scores other classes or another grid; train a scorer for these")
    return scorer.requires_grad_(False)


def _start_from(path: Path, task: Task) -> None:
    """The paper's GANs may start from regression: the inputs it lacks begin with no effect."""
    model = task.card.model
    parents: list[Model] = [model, "regression"] if model in ("wgan", "paper") else [model]
    with open_weights(path, *parents) as (card, tensors):
        if (card.classes, card.grid, card.width) != (
            task.card.classes,
            task.card.grid,
            task.card.width,
        ):
            raise InputError("its classes, grid or width differ from this run's")
        next(iter(task.networks.values())).load_state_dict(tensors, strict=card.model == model)
    history = {"commands": card.commands + task.card.commands, "cpu_seconds": card.cpu_seconds}
    task.card = task.card.model_copy(update=history)
