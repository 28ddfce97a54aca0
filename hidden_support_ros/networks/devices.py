"""Where networks run."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hidden_support_ros.errors import InputError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise InputError(f"device: {name!r} is not auto, cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device: PyTorch finds no {name}; use cpu, or install a CUDA build")
    return device


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        remedy = "free some, lower generator.samples, or set device to cpu"
        raise InputError(f"the GPU is out of memory; {remedy}") from error
