"""The classes that the pipeline knows: the built-in ones and a user's own."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Flags, Floats, Spheres, Values
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.field import Field, field_list
from hidden_support_ros.objects.model import Body, ObjectModel, load_model

MODELS = Path(__file__).parents[1] / "models"
NONE = "none"  # in place of a folder: the cell has no library at all


class Shapes(NamedTuple):
    """What kernels need of each class besides its field."""

    outlines: Annotated[Floats, "class n 6"]
    spheres: Spheres
    masses: Values
    areas: Values
    halves: Annotated[Floats, "class 3"]  # of a box's sides; zero for a real class
    cuboids: Flags  # the boxes that are their objects' very shape


class Library:
    def __init__(self, models: Iterable[ObjectModel], boxes: Iterable[ObjectModel] = ()) -> None:
        """A later model replaces an earlier one of the same name. Only kernels see the boxes."""
        self._models = {model.name: model for model in models}
        self.names = tuple(self._models)
        self._shapes = self._models | {box.name: box for box in boxes}
        self._indices = {name: index for index, name in enumerate(self._shapes)}

    @classmethod
    def load(cls, folder: str | Path = "") -> "Library":
        """The built-in objects, extended by those in `folder` if one is given. `none` is empty."""
        if means_none(folder):
            return cls(())
        if folder == "":
            return cls(_built_in())
        return cls([*_built_in(), *_models_in(Path(folder).expanduser())])

    def only(self, labels: Sequence[str]) -> "Library":
        """These classes, or all if none is named."""
        wanted = [self.require(label) for label in labels]
        return Library(model for model in self if model in wanted) if wanted else self

    def serving(self, bodies: Iterable[Body]) -> "Library":
        """With the boxes among these bodies."""
        boxes = [body.model for body in bodies if body.model.box]
        return Library(self, boxes) if boxes else self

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
        # Numba cannot tell the type of an empty list.
        return field_list([model.field for model in self._shapes.values() or _built_in()[:1]])

    @cached_property
    def shapes(self) -> Shapes:
        models = self._shapes.values()
        return Shapes(
            np.array([model.outline for model in models], ndmin=3),
            np.reshape([model.sphere for model in models], (-1, 4)),
            np.array([model.mass for model in models]),
            np.array([model.area for model in models]),
            np.reshape([model.box or (0, 0, 0) for model in models], (-1, 3)) / 2,
            np.array([model.is_cuboid for model in models], bool),
        )

    def index(self, model: ObjectModel) -> int:
        return self._indices[model.name]

    def find(self, label: str) -> ObjectModel | None:
        """The class that a label means: `Cracker Box` finds `003_cracker_box`."""
        if label in self._models:
            return self._models[label]
        whole, short = self._spellings
        matches = whole.get(_plain(label)) or short.get(_plain(label), [])
        if len(matches) > 1:
            raise InputError(f"the label {label!r} could mean {' or '.join(matches)}")
        return self._models[matches[0]] if matches else None

    def require(self, label: str) -> ObjectModel:
        if model := self.find(label):
            return model
        if not self.names:
            raise InputError(f"the library is {NONE}, so it has no class {label!r}")
        closest = difflib.get_close_matches(label, self.names, n=1, cutoff=0)[0]
        raise InputError(f"the library has no class {label!r}; did you mean {closest!r}?")

    @cached_property
    def _spellings(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The names by their plain form, with and without their number."""
        whole: dict[str, list[str]] = {}
        short: dict[str, list[str]] = {}
        for name in self.names:
            whole.setdefault(_plain(name), []).append(name)
            short.setdefault(_plain(re.sub(r"^\d+_", "", name)), []).append(name)
        return whole, short


def means_none(folder: str | Path) -> bool:
    """A folder of that name is `./none`."""
    return isinstance(folder, str) and folder.strip().casefold() == NONE


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def object_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such library; `hidden-support objects add` makes one")
    # Names with a leading dot are the notes that macOS leaves beside copied files.
    return sorted(folder.glob("[!.]*.npz"))


def _models_in(folder: Path) -> tuple[ObjectModel, ...]:
    return tuple(map(load_model, object_files(folder)))


@cache
def _built_in() -> tuple[ObjectModel, ...]:
    return _models_in(MODELS / "objects")
