"""Weights files: safetensors in half precision, with a card as metadata."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor, nn

from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.networks.card import Card, Model
from hidden_support_ros.objects.library import MODELS


def shipped_weights(model: Model) -> Path:
    return MODELS / f"{model}.safetensors"


def save_weights(path: Path, card: Card, network: nn.Module) -> None:
    tensors = {name: value.half() for name, value in network.state_dict().items()}
    write_tensors(path, tensors, {"card": card.model_dump_json()})


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    plain = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    write_atomically(path, safetensors.torch.save(plain, metadata))


@contextmanager
def open_tensors(path: Path) -> Iterator[tuple[dict[str, Tensor], dict[str, str]]]:
    """Tensors and metadata. Weights that do not fit their network become an `InputError` too."""
    broken = (safetensors.SafetensorError, RuntimeError, KeyError)
    with reading(path, *broken), safetensors.safe_open(path, "pt") as file:
        names = file.keys()
        yield {name: file.get_tensor(name) for name in names}, file.metadata() or {}


@contextmanager
def open_weights(path: Path, *models: Model) -> Iterator[tuple[Card, dict[str, Tensor]]]:
    """A file that must hold one of `models`."""
    with open_tensors(path) as (tensors, metadata):
        if "card" not in metadata:
            raise InputError("not a weights file of `hidden-support train`")
        card = Card.model_validate_json(metadata["card"])
        if card.model not in models:
            raise InputError(f"holds the model {card.model!r}, not {' or '.join(models)}")
        yield card, tensors
