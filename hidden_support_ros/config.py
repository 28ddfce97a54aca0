"""Every setting, declared once. ROS parameters, YAML files and flags derive from it."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from hidden_support_ros.errors import InputError, describe_invalid, reading
from hidden_support_ros.objects.documents import checked_box
from hidden_support_ros.objects.fixtures import checked_fixtures

_Group = TypeVar("_Group", bound="Group")


def setting(
    default: Any,
    description: str,
    unit: str = "",
    within: tuple[float, float] | None = None,
    is_document: bool = False,
) -> Any:
    """Declare one setting; `within` is its closed range."""
    low, high = within or (None, None)
    extra: dict[str, Any] = {"unit": unit, "within": within, "is_document": is_document}
    return Field(default, description=description, ge=low, le=high, json_schema_extra=extra)


@dataclass(frozen=True)
class Setting:
    """What a front end needs to offer one setting."""

    name: str  # dotted, as in "fit.starts"
    default: Any
    description: str
    unit: str
    within: tuple[float, float] | None
    choices: tuple[str, ...]
    is_document: bool  # it may be null or nested, so flags and ROS give it as YAML text


class Group(BaseModel):
    """Settings that belong together. Groups nest."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def settings(cls, prefix: str = "") -> Iterator[Setting]:
        for name, field in cls.model_fields.items():
            if isinstance(field.default, Group):
                yield from field.default.settings(f"{prefix}{name}.")
                continue
            extra: Any = field.json_schema_extra
            choices = tuple(arg for arg in get_args(field.annotation) if isinstance(arg, str))
            yield Setting(
                prefix + name, field.default, field.description or "", **extra, choices=choices
            )

    @classmethod
    def gathered(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """With the keys of a document, such as `region.size`, put back under its one name."""
        documents = {entry.name for entry in cls.settings() if entry.is_document}
        whole: dict[str, Any] = {}
        parts: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            document, _, key = name.partition(".")
            if key and document in documents:
                parts.setdefault(document, {})[key] = value
            else:
                whole[name] = value
        return whole | parts

    @classmethod
    def from_flat(cls: type[_Group], values: Mapping[str, Any]) -> _Group:
        """Build from dotted names. Settings left out keep their defaults."""
        known = [entry.name for entry in cls.settings()]
        nested: dict[str, Any] = {}
        for name, value in cls.gathered(values).items():
            if name not in known:
                closest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
                raise InputError(f"unknown setting {name!r}; did you mean {closest!r}?")
            *groups, leaf = name.split(".")
            group = nested
            for part in groups:
                group = group.setdefault(part, {})
            group[leaf] = value
        try:
            return cls.model_validate(nested)
        except ValidationError as error:
            raise InputError(describe_invalid(error)) from error


class FitConfig(Group):
    starts: int = setting(600, "Poses first tried for each visible object", within=(50, 50_000))
    max_objects: int = setting(250, "Most visible objects in one frame", within=(1, 500))


class UnknownConfig(Group):
    range: float = setting(
        0.45, "How far from the heap unlabelled geometry is reported; 0 for none", "m", (0.0, 3.0)
    )


class GeneratorConfig(Group):
    weights: str = setting("", "A weights file to use instead of the shipped one")
    stability: float = setting(
        0.8, "The stability asked of the generator", "standard deviations", (-5.0, 5.0)
    )
    samples: int = setting(1, "Latent vectors whose outputs are averaged", within=(1, 64))


class HiddenConfig(Group):
    min_probability: float = setting(
        0.05, "Hidden objects less likely than this are left out", within=(0.0, 1.0)
    )
    calibration: str = setting("", "A calibration file to use instead of the shipped one")
    shape: Literal["any", "box"] = setting(
        "any", "What a guess may be: a class of the library or a box, or always a box"
    )


class NextViewConfig(Group):
    min_range: float = setting(0.45, "The nearest that the camera may be", "m", (0.1, 5.0))
    max_range: float = setting(0.8, "The farthest that the camera may be", "m", (0.1, 5.0))
    min_elevation: float = setting(26.0, "The least that it may look down", "degrees", (0.0, 90.0))
    max_elevation: float = setting(90.0, "The most that it may look down", "degrees", (0.0, 90.0))

    @model_validator(mode="after")
    def _has_room(self) -> "NextViewConfig":
        if self.min_range > self.max_range or self.min_elevation > self.max_elevation:
            raise InputError("min_range and min_elevation must not be above their max")
        return self


class SearchConfig(Group):
    rounds: int = setting(10, "Most changes tried in one search", within=(0, 200))
    attempts: int = setting(
        2, "Most searches of a heap that falls despite its guesses", within=(1, 20)
    )
    deadline: float = setting(
        0.0, "No round of the search begins later than this; 0 is no limit", "s", (0.0, 600.0)
    )


class Config(Group):
    """Everything that decides an answer."""

    method: Literal["full", "paper", "wgan", "regression", "visible"] = setting(
        "full", "Our best, the paper's system, its two baselines, or visible objects only"
    )
    library: str = setting(
        "", "A folder of objects that extends the built-in ones, or none for no objects"
    )
    classes: str = setting("", "The only classes in the cell, with commas between; empty for all")
    seed: int = setting(0, "The same seed and frame give the same answer", within=(0, 2**31 - 1))
    device: str = setting("auto", "auto, cpu, cuda or cuda:N; auto takes a GPU that works")
    floor_height: float | None = setting(
        None, "The world's z of the surface that the heap stands on", "m", is_document=True
    )
    region: dict[str, Any] | None = setting(
        None, "A box in the world; objects are sought only inside it", is_document=True
    )
    fixtures: tuple[dict[str, Any], ...] = setting(
        (), "A list of boxes or meshes in the world that never move", is_document=True
    )
    fit: FitConfig = FitConfig()
    unknown: UnknownConfig = UnknownConfig()
    generator: GeneratorConfig = GeneratorConfig()
    search: SearchConfig = SearchConfig()
    hidden: HiddenConfig = HiddenConfig()
    next_view: NextViewConfig = NextViewConfig()

    @field_validator("classes", mode="before")
    @classmethod
    def _takes_a_list_too(cls, given: Any) -> Any:
        return ",".join(map(str, given)) if isinstance(given, list | tuple) else given

    @field_validator("floor_height", mode="before")
    @classmethod
    def _reads_a_height(cls, given: Any) -> Any:
        if isinstance(height := _document(given), bool):
            raise InputError("expected a number of metres")
        return height

    @field_validator("region", mode="before")
    @classmethod
    def _reads_a_box(cls, given: Any) -> Any:
        box = _document(given)
        return None if box is None else checked_box(box, "the box").to_document()

    @field_validator("fixtures", mode="before")
    @classmethod
    def _reads_fixtures(cls, given: Any) -> Any:
        listed = _document(given)
        entries = map(_document, listed if isinstance(listed, list | tuple) else [listed])
        return checked_fixtures(entry for entry in entries if entry is not None)

    @property
    def class_names(self) -> list[str]:
        return [name.strip() for name in self.classes.split(",") if name.strip()]


def _document(given: Any) -> Any:
    """Text is YAML, or JSON. Empty text is None."""
    try:
        return yaml.safe_load(given) if isinstance(given, str) else given
    except yaml.YAMLError as error:
        raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from error


def flatten(nested: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one mapping with dotted names."""
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def read_settings(path: Path, group: type[Config] = Config) -> dict[str, Any]:
    """The checked settings of a YAML file, by dotted name."""
    with reading(path, yaml.YAMLError):
        document = yaml.safe_load(path.read_bytes()) or {}
        if not isinstance(document, Mapping):
            raise InputError("expected lines of 'setting: value'")
        values = group.gathered(flatten(document))
        group.from_flat(values)
    return values
