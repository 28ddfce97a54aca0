"""Where networks run."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hidden_support_ros.errors import InputError

_log = logging.getLogger(__name__)


def choose_device(name: str, index: int | None = None) -> torch.device:
    """`auto` is the GPU if PyTorch can compute on it, else the CPU. `index` says which GPU."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise InputError(f"device: {name!r} is not auto, cpu, cuda or cuda:N")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    gpu = torch.device(name.replace("auto", "cuda") if index is None else f"cuda:{index}")
    if (gpu.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device: PyTorch finds no {gpu}; use cpu, or install a CUDA build")
    try:
        _convolve_on(gpu)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        complaint = f"PyTorch {torch.__version__} cannot compute on {gpu} ({cause})"
        if name != "auto":
            raise InputError(
                f"device: {complaint}; use cpu, or install a build for this GPU"
            ) from error
        _log.warning("%s; using the CPU", complaint)
        return torch.device("cpu")
    return gpu


def _convolve_on(gpu: torch.device) -> None:
    """PyTorch calls a GPU available even if it or cuDNN has no kernels for it, so try some."""
    with enough_memory(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # many lines about the same fault
        ones = torch.ones(1, 1, 3, 3, 3, dtype=torch.half, device=gpu)
        torch.conv3d(ones, ones).item()


@contextmanager
def enough_memory(setting: str = "generator.samples") -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        remedy = f"free some, lower {setting}, or set device to cpu"
        raise InputError(f"the GPU is out of memory; {remedy}") from error
