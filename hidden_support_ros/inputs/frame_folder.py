"""Frame folders: `depth.png`, `labels.png`, `frame.json` and two optional images."""

import json
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from hidden_support_ros._util.arrays import DepthImage, IdImage, Ints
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
IMAGE_ERRORS = (Image.DecompressionBombError, SyntaxError)  # Pillow's word for a broken chunk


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
    with reading(folder / "depth.png", *IMAGE_ERRORS):
        depth = checked_depth(
            decode_depth(read_image(folder / "depth.png"), description.depth_scale)
        )
    with reading(folder / "labels.png", *IMAGE_ERRORS):
        labels = checked_labels(read_image(folder / "labels.png"), depth.shape)
    with reading(folder / "frame.json"):
        camera = checked_camera(description.K, depth.shape)
        given = description.world_from_camera
        world_from_camera = None if given is None else checked_pose(given)
    color = None
    if (folder / "color.png").exists():
        with reading(folder / "color.png", *IMAGE_ERRORS):
            color = read_image(folder / "color.png", "RGB").astype(np.uint8)
    robot = None
    if (folder / "robot.png").exists():
        with reading(folder / "robot.png", *IMAGE_ERRORS):
            robot = checked_labels(read_image(folder / "robot.png"), depth.shape) != 0
    return Frame(depth, labels, description.labels, camera, world_from_camera, color, robot)


def write_frame(frame: Frame, folder: Path) -> None:
    """Write a frame folder, with depth in millimetres, or in tenths if that loses less."""
    folder.mkdir(parents=True, exist_ok=True)
    is_whole = np.allclose(np.rint(frame.depth * 1000), frame.depth * 1000, rtol=0, atol=0.01)
    units = 10_000 if not is_whole and frame.depth.max() < _SATURATED / 10_000 else 1000
    depth = np.rint(frame.depth * units).clip(0, _SATURATED)
    Image.fromarray(depth.astype(np.uint16)).save(folder / "depth.png")
    labels, names = _in_16_bits(frame)
    Image.fromarray(labels).save(folder / "labels.png")
    if frame.robot is not None:
        Image.fromarray(frame.robot * np.uint8(255)).save(folder / "robot.png")
    if frame.color is not None:
        Image.fromarray(frame.color).save(folder / "color.png")
    pose = frame.world_from_camera
    description = _Description(
        K=frame.camera.K.tolist(),
        depth_scale=1 / units,
        labels=names,
        world_from_camera=None if pose is None else pose.tolist(),
    )
    (folder / "frame.json").write_text(description.model_dump_json(exclude_none=True), "utf-8")


def read_image(file: Path | BinaryIO, mode: str | None = None) -> Ints:
    with Image.open(file) as image:
        check_image_size(*image.size)
        return np.asarray(image.convert(mode) if mode else image)


def _in_16_bits(frame: Frame) -> tuple[Ints, dict[int, str]]:
    """The labels and their names, numbered anew if a PNG cannot hold the ids."""
    ids, names = frame.labels, dict(frame.label_names)
    if not 0 <= ids.min() <= ids.max() <= _SATURATED:
        old, ids = np.unique(ids, return_inverse=True)
        names = {new: names[label] for new, label in enumerate(old.tolist()) if label in names}
    return ids.astype(np.uint16).reshape(frame.labels.shape), names


def decode_depth(units: IdImage, depth_scale: float) -> DepthImage:
    if units.dtype.itemsize == 1:
        raise InputError("depth has 8 bits, too few to be of use; save it as a 16-bit grey PNG")
    metres = np.divide(units, 1 / depth_scale, dtype=np.float32)
    metres[units == _SATURATED] = 0
    return metres
