"""A scene of a BOP data set, with its visible masks as the instances."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter

from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.frame import Frame, checked_depth, checked_labels
from hidden_support_ros.inputs.config import RecordingConfig
from hidden_support_ros.inputs.frame_folder import (
    IMAGE_ERRORS,
    decode_depth,
    read_color,
    read_image,
)

CAMERAS, OBJECTS = "scene_camera.json", "scene_gt.json"
_YCB_VIDEO = """
002_master_chef_can 003_cracker_box 004_sugar_box 005_tomato_soup_can 006_mustard_bottle
007_tuna_fish_can 008_pudding_box 009_gelatin_box 010_potted_meat_can 011_banana 019_pitcher_base
021_bleach_cleanser 024_bowl 025_mug 035_power_drill 036_wood_block 037_scissors 040_large_marker
051_large_clamp 052_extra_large_clamp 061_foam_brick
"""


class _Camera(BaseModel):
    cam_K: list[Any]
    depth_scale: float = Field(gt=0, allow_inf_nan=False)  # millimetres per unit


class _Object(BaseModel):
    obj_id: int = Field(ge=1, le=65535)


def bop_frames(
    scene: Path, config: RecordingConfig, classes: Sequence[str]
) -> Iterator[tuple[str, Callable[[], Frame]]]:
    with reading(scene / CAMERAS):
        cameras = TypeAdapter(dict[int, _Camera]).validate_python(_json(scene / CAMERAS))
    if config.masks == "none":
        for image, camera in sorted(cameras.items()):
            yield f"{image:06d}", partial(_read, scene, image, camera)
        return
    with reading(scene / OBJECTS):
        objects = TypeAdapter(dict[int, list[_Object]]).validate_python(_json(scene / OBJECTS))
        if missing := cameras.keys() - objects.keys():
            raise InputError(f"it lacks image {min(missing)}, whose masks it must name")
    ids = {item.obj_id for image in objects.values() for item in image}
    names = config.labels.by_id or _usual_names(scene, ids, classes)
    with_labels = config.masks == "classes"
    if with_labels and not names:
        raise InputError(
            f"{scene}: nothing names its obj_ids; add its models as obj_000001 and so on, pass "
            "--labels.names or --masks instances, or keep YCB-Video under a folder called ycbv"
        )
    for image, camera in sorted(cameras.items()):
        own = [item.obj_id for item in objects[image]]
        yield f"{image:06d}", partial(_read_masked, scene, image, camera, own, names, with_labels)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _usual_names(scene: Path, ids: set[int], classes: Sequence[str]) -> dict[int, str]:
    numbered = {key: f"obj_{key:06d}" for key in ids}
    if set(numbered.values()) & set(classes):
        return numbered
    if any(part.startswith("ycbv") for part in scene.resolve().parts):
        return dict(enumerate(_YCB_VIDEO.split(), start=1))
    return {}


def _read(scene: Path, image: int, camera: _Camera) -> Frame:
    path = scene / "depth" / f"{image:06d}.png"
    with reading(path, *IMAGE_ERRORS):
        depth = checked_depth(decode_depth(read_image(path), camera.depth_scale / 1000))
    paths = (scene / "rgb" / f"{image:06d}.{suffix}" for suffix in ("png", "jpg"))
    color = next((read_color(path) for path in paths if path.exists()), None)
    with reading(scene / CAMERAS):
        return Frame.create(depth, None, None, camera.cam_K, color=color)


def _read_masked(
    scene: Path,
    image: int,
    camera: _Camera,
    obj_ids: Sequence[int],
    names: Mapping[int, str],
    with_labels: bool,
) -> Frame:
    frame = _read(scene, image, camera)
    instances = np.zeros(frame.depth.shape, np.int32)
    for index in range(len(obj_ids)):
        path = scene / "mask_visib" / f"{image:06d}_{index:06d}.png"
        with reading(path, *IMAGE_ERRORS):
            instances[checked_labels(read_image(path), instances.shape) != 0] = index + 1
    own_names = {n: names[key] for n, key in enumerate(obj_ids, start=1) if key in names}
    frame = replace(frame, instances=instances, instance_names=own_names)
    if not with_labels:
        return frame
    return replace(frame, labels=np.array([0, *obj_ids], np.int32)[instances], label_names=names)
