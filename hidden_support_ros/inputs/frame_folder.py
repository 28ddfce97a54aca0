"""Frame folders: `depth.png`, `frame.json`, and optional masks and colour."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from hidden_support_ros._util.arrays import ColorImage, DepthImage, IdImage, Ints
from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.frame import (
    Frame,
    check_image_size,
    checked_depth,
    checked_labels,
)

_SATURATED = 65535  # some drivers write this for no reading
IMAGE_ERRORS = (Image.DecompressionBombError, SyntaxError)  # Pillow's word for a broken chunk


class _Description(BaseModel):
    """The content of `frame.json`."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1] = 1
    K: list[Any]
    depth_scale: float = Field(gt=0)
    labels: dict[int, str] | None = None
    instances: dict[int, str | None] | None = None
    world_from_camera: list[Any] | None = None
    floor_height: float | None = None
    region: dict[str, Any] | None = None
    fixtures: list[dict[str, Any]] | None = None


def read_frame(folder: str | Path) -> Frame:
    """Read a frame folder. Raises `InputError` that names the file at fault."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder; a frame is a folder that holds frame.json")
    with reading(folder / "frame.json"):
        description = _Description.model_validate(json.loads((folder / "frame.json").read_bytes()))
    with reading(folder / "depth.png", *IMAGE_ERRORS):
        depth = checked_depth(
            decode_depth(read_image(folder / "depth.png"), description.depth_scale)
        )
    labels = _mask(folder / "labels.png", depth.shape, description.labels is not None)
    instances = _mask(folder / "instances.png", depth.shape, description.instances is not None)
    robot = _mask(folder / "robot.png", depth.shape, is_needed=False)
    color = read_color(folder / "color.png") if (folder / "color.png").exists() else None
    with reading(folder / "frame.json"):
        return Frame.create(
            depth,
            labels,
            description.labels,
            description.K,
            description.world_from_camera,
            color,
            robot,
            instances=instances,
            instance_names=description.instances,
            floor_height=description.floor_height,
            region=description.region,
            fixtures=[_found_in(folder, fixture) for fixture in description.fixtures or ()],
        )


def write_frame(frame: Frame, folder: Path) -> None:
    """Write a frame folder, with depth in millimetres, or in tenths if that loses less."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("labels", "instances", "robot", "color"):  # or an earlier frame's would be read
        (folder / f"{name}.png").unlink(missing_ok=True)
    is_whole = np.allclose(np.rint(frame.depth * 1000), frame.depth * 1000, rtol=0, atol=0.01)
    units = 10_000 if not is_whole and frame.depth.max() < _SATURATED / 10_000 else 1000
    depth = np.rint(frame.depth * units).clip(0, _SATURATED)
    Image.fromarray(depth.astype(np.uint16)).save(folder / "depth.png")
    labels = instances = None
    if frame.has_labels:
        labels = _write_mask(folder / "labels.png", frame.labels, frame.label_names)
    if frame.instances is not None:
        instances = _write_mask(folder / "instances.png", frame.instances, frame.instance_names)
    if frame.robot is not None:
        Image.fromarray(frame.robot * np.uint8(255)).save(folder / "robot.png")
    if frame.color is not None:
        Image.fromarray(frame.color).save(folder / "color.png")
    pose = frame.world_from_camera
    description = _Description(
        K=frame.camera.K.tolist(),
        depth_scale=1 / units,
        labels=labels,
        instances=None if instances is None else {**instances},
        world_from_camera=None if pose is None else pose.tolist(),
        floor_height=frame.floor_height,
        region=frame.region.to_document() if frame.region else None,
        fixtures=[fixture.to_document() for fixture in frame.fixtures] or None,
    )
    (folder / "frame.json").write_text(description.model_dump_json(exclude_none=True), "utf-8")


def read_image(file: Path | BinaryIO, mode: str | None = None) -> Ints:
    with Image.open(file) as image:
        check_image_size(*image.size)
        return np.asarray(image.convert(mode) if mode else image)


def read_color(path: Path) -> ColorImage:
    with reading(path, *IMAGE_ERRORS):
        return read_image(path, "RGB").astype(np.uint8)


def _found_in(folder: Path, fixture: dict[str, Any]) -> dict[str, Any]:
    mesh = fixture.get("mesh")
    return fixture | {"mesh": folder / mesh} if isinstance(mesh, str) else fixture


def _mask(path: Path, shape: tuple[int, ...], is_needed: bool) -> IdImage | None:
    with reading(path, *IMAGE_ERRORS):
        return checked_labels(read_image(path), shape) if is_needed or path.exists() else None


def _write_mask(path: Path, ids: IdImage, names: Mapping[int, str]) -> dict[int, str]:
    """Returns the names. Ids that a PNG cannot hold are numbered anew, with 0 for no mask."""
    if not 0 <= ids.min() <= ids.max() <= _SATURATED:
        old = [int(key) for key in np.unique(ids) if key in names or 0 < key != _SATURATED]
        ids = np.where(np.isin(ids, old), np.searchsorted(old, ids) + 1, 0)
        names = {new: names[key] for new, key in enumerate(old, start=1) if key in names}
    Image.fromarray(ids.astype(np.uint16)).save(path)
    return dict(names)


def decode_depth(units: IdImage, depth_scale: float) -> DepthImage:
    if units.dtype.itemsize == 1:
        raise InputError("depth has 8 bits, too few to be of use; save it as a 16-bit grey PNG")
    metres = np.divide(units, 1 / depth_scale, dtype=np.float32)
    metres[units == _SATURATED] = 0
    return metres
