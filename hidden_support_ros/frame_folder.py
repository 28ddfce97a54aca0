"""Frame folders: `depth.png`, `labels.png`, `frame.json` and an optional `color.png`."""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from hidden_support_ros.arrays import Floats, Ints
from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.frame import (
    Frame,
    check_image_size,
    checked_camera,
    checked_depth,
    checked_labels,
    checked_pose,
)

_SATURATED = 65535  # some drivers write this for no reading
_IMAGE_ERRORS = (Image.DecompressionBombError, SyntaxError)  # Pillow's word for a broken chunk


class _Description(BaseModel):
    """The content of `frame.json`."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1] = 1
    K: list[Any]
    depth_scale: float = Field(gt=0)
    labels: dict[int, str]
    world_from_camera: list[Any] | None = None


def read_frame(folder: str | Path) -> Frame:
    """Read a frame folder. Raises `InputError` that names the file at fault."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder; a frame is a folder that holds frame.json")
    with reading(folder / "frame.json"):
        description = _Description.model_validate(json.loads((folder / "frame.json").read_bytes()))
    with reading(folder / "depth.png", *_IMAGE_ERRORS):
        depth = _decode_depth(_read_image(folder / "depth.png"), description.depth_scale)
    with reading(folder / "labels.png", *_IMAGE_ERRORS):
        labels = checked_labels(_read_image(folder / "labels.png"), depth.shape)
    with reading(folder / "frame.json"):
        camera = checked_camera(description.K, depth.shape)
        given = description.world_from_camera
        world_from_camera = None if given is None else checked_pose(given)
    color = None
    if (folder / "color.png").exists():
        with reading(folder / "color.png", *_IMAGE_ERRORS):
            color = _read_image(folder / "color.png", "RGB").astype(np.uint8)
    return Frame(depth, labels, description.labels, camera, world_from_camera, color)


def write_frame(frame: Frame, folder: Path) -> None:
    """Write a frame folder, with depth in millimetres."""
    folder.mkdir(parents=True, exist_ok=True)
    millimetres = np.rint(frame.depth * 1000).clip(0, _SATURATED)
    Image.fromarray(millimetres.astype(np.uint16)).save(folder / "depth.png")
    Image.fromarray(frame.labels.astype(np.uint16)).save(folder / "labels.png")
    if frame.color is not None:
        Image.fromarray(frame.color).save(folder / "color.png")
    pose = frame.world_from_camera
    description = _Description(
        K=frame.camera.K.tolist(),
        depth_scale=0.001,
        labels=dict(frame.label_names),
        world_from_camera=None if pose is None else pose.tolist(),
    )
    (folder / "frame.json").write_text(description.model_dump_json(exclude_none=True), "utf-8")


def _read_image(path: Path, mode: str | None = None) -> Ints:
    with Image.open(path) as image:
        check_image_size(*image.size)
        return np.asarray(image.convert(mode) if mode else image)


def _decode_depth(units: Ints, depth_scale: float) -> Floats:
    if units.dtype.itemsize == 1:
        raise InputError("depth has 8 bits, too few to be of use; save it as a 16-bit grey PNG")
    return checked_depth(np.where(units == _SATURATED, 0, units) * np.float32(depth_scale))
