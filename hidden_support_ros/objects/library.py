"""The classes that the pipeline knows: the built-in ones and a user's own."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hidden_support_ros.arrays import Floats
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.field import Field, field_list
from hidden_support_ros.objects.model import ObjectModel, load_model

MODELS = Path(__file__).parents[1] / "models"


class Shapes(NamedTuple):
    """What kernels need of each class besides its field."""

    outlines: Floats
    spheres: Floats  # rows of a centre and a radius
    masses: Floats


class Library:
    def __init__(self, models: Iterable[ObjectModel]) -> None:
        """A later model replaces an earlier one of the same name."""
        self._models = {model.name: model for model in models}
        self.names = tuple(self._models)

    @classmethod
    def load(cls, folder: str | Path = "") -> "Library":
        """The built-in objects, extended by those in `folder` if one is given."""
        if folder == "":
            return cls(_built_in())
        folder = Path(folder).expanduser()
        if not folder.is_dir():
            raise InputError(f"{folder}: no such library; `hidden-support objects add` makes one")
        return cls([*_built_in(), *_models_in(folder)])

    def __getitem__(self, name: str) -> ObjectModel:
        return self._models[name]

    def __contains__(self, name: object) -> bool:
        return name in self._models

    def __iter__(self) -> Iterator[ObjectModel]:
        return iter(self._models.values())

    def __len__(self) -> int:
        return len(self._models)

    @cached_property
    def fields(self) -> Sequence[Field]:
        """Every distance field, in the order of `names`, for kernels."""
        return field_list([model.field for model in self])

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(
            np.array([model.outline for model in self]),
            np.array([[*model.centre, model.radius] for model in self]),
            np.array([model.mass for model in self]),
        )

    def index(self, model: ObjectModel) -> int:
        return self.names.index(model.name)

    def find(self, label: str) -> ObjectModel | None:
        """The class that a label means: `Cracker Box` finds `003_cracker_box`."""
        if label in self._models:
            return self._models[label]
        wanted = _plain(label)
        matches = [name for name in self.names if _plain(name) == wanted] or [
            name for name in self.names if _plain(re.sub(r"^\d+_", "", name)) == wanted
        ]
        if len(matches) > 1:
            raise InputError(f"the label {label!r} could mean {' or '.join(matches)}")
        return self._models[matches[0]] if matches else None


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def _models_in(folder: Path) -> tuple[ObjectModel, ...]:
    # Names with a leading dot are the notes that macOS leaves beside copied files.
    return tuple(load_model(path) for path in sorted(folder.glob("[!.]*.npz")))


@cache
def _built_in() -> tuple[ObjectModel, ...]:
    return _models_in(MODELS / "objects")
