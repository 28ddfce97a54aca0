"""All that a run needs to go on exactly where it stopped, in one safetensors file."""

from collections import defaultdict
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from torch import Tensor

from hidden_support_ros.errors import InputError
from hidden_support_ros.networks.card import Card
from hidden_support_ros.networks.weights import open_tensors, write_tensors
from hidden_support_ros.training.presets import TrainConfig
from hidden_support_ros.training.task import Task


class Progress(BaseModel):
    format: Literal[1] = 1
    step: int  # the next to take
    card: Card
    config: TrainConfig


def save_checkpoint(path: Path, task: Task, step: int) -> None:
    tensors = {
        f"network/{name}/{key}": value
        for name, network in task.networks.items()
        for key, value in network.state_dict().items()
    } | {
        f"optimiser/{name}/{index}/{key}": value
        for name, optimiser in task.optimisers.items()
        for index, state in optimiser.state_dict()["state"].items()
        for key, value in state.items()
    }
    progress = Progress(step=step, card=task.card, config=task.config)
    write_tensors(path, tensors, {"progress": progress.model_dump_json()})


def load_checkpoint(path: Path, task: Task) -> int:
    """Restore the task, and return the next step."""
    with open_tensors(path) as (tensors, metadata):
        progress = Progress.model_validate_json(metadata["progress"])
        before = progress.config.model_dump() | {"model": progress.card.model}
        now = task.config.model_dump() | {"model": task.card.model}
        if changed := [name for name in now if name != "workers" and before[name] != now[name]]:
            name = changed[0]
            raise InputError(f"this run has {name}={before[name]}; keep that or use a new folder")
        for name, network in task.networks.items():
            network.load_state_dict(_under(f"network/{name}/", tensors))
        for name, optimiser in task.optimisers.items():
            parameters = optimiser.param_groups[0]["params"]
            state: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for place, value in _under(f"optimiser/{name}/", tensors).items():
                index, key = place.split("/")
                # Fused Adam needs its moments laid out in memory as the parameter is.
                like = parameters[int(index)].detach().clone() if value.ndim else value
                state[int(index)][key] = like.copy_(value)
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    task.card = progress.card
    return progress.step


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}
