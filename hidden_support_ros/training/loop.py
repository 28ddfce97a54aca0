"""The training loop: resumable, timed, logged, and shared out by `torchrun` if that started it."""

import math
import time
from pathlib import Path

import torch
from torch import distributed
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from hidden_support_ros.networks.devices import enough_memory
from hidden_support_ros.networks.weights import save_weights
from hidden_support_ros.training.checkpoints import load_checkpoint, save_checkpoint
from hidden_support_ros.training.loading import batches_by_step, rng_for
from hidden_support_ros.training.task import Task

_CHECKPOINT_SECONDS = 120
_LOG_STEPS = 10


def run_task(task: Task, folder: Path, seconds: float = math.inf) -> Path | None:
    """Train from the folder's checkpoint. Returns the weights file, or None if time ran out."""
    rank = distributed.get_rank() if distributed.is_initialized() else 0
    checkpoint = folder / "checkpoint.safetensors"
    step = load_checkpoint(checkpoint, task) if checkpoint.exists() else 0
    steps, title = batches_by_step(task, rank, step), f"{task.card.model} on {task.device}"
    log = SummaryWriter(str(folder), purge_step=step) if rank == 0 else None
    started = saved = time.monotonic()
    cpu_saved = time.process_time()
    hide = True if rank else None
    for batches in tqdm(steps, title, task.steps, initial=step, disable=hide):
        torch.manual_seed(rng_for(task, rank, step).integers(2**62))
        with enough_memory("batch" if step < task.supervised_steps else "adversarial_batch"):
            numbers = task.learn(step, batches)
        batches.clear()  # or their shared memory would be held while the next step's arrive
        if log and step % _LOG_STEPS == 0:
            _log(log, "train", numbers, step)
        step += 1
        out_of_time = _anywhere(time.monotonic() - started > seconds, task.device)
        due = out_of_time or step == task.steps or time.monotonic() - saved > _CHECKPOINT_SECONDS
        if log and due:
            total = task.card.cpu_seconds + time.process_time() - cpu_saved
            task.card = task.card.model_copy(update={"cpu_seconds": round(total, 1)})
            save_checkpoint(checkpoint, task, step)
            numbers, picture = task.validate()
            _log(log, "validation", numbers, step)
            log.add_image("validation/scenes", picture, step, dataformats="HW")
            log.flush()
            saved, cpu_saved = time.monotonic(), time.process_time()
        if out_of_time:
            break
    weights = folder / f"{task.card.model}.safetensors"
    if log:
        log.close()
        if step == task.steps:
            task.finish()
            save_weights(weights, task.card, next(iter(task.networks.values())))
    return weights if step == task.steps else None


def _log(log: SummaryWriter, group: str, numbers: dict[str, float], step: int) -> None:
    for name, value in numbers.items():
        log.add_scalar(f"{group}/{name}", value, step)


def _anywhere(condition: bool, device: torch.device) -> bool:
    """True in every process if true in one, so that all stop at the same step."""
    flag = torch.tensor(int(condition), device=device)
    if distributed.is_initialized():
        distributed.all_reduce(flag)
    return bool(flag)
