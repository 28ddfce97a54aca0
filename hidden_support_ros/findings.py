"""What the stages find, and the scene that users get from it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from hidden_support_ros.arrays import Floats
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.objects.model import Body
from hidden_support_ros.scene import Scene, SceneObject


class Finding(NamedTuple):
    kind: Literal["visible", "hidden"]
    body: Body  # in the table's frame
    probability: float


def compose_scene(findings: Sequence[Finding], frame: Frame, table_from_camera: Floats) -> Scene:
    counts: Counter[str] = Counter()
    objects = []
    for kind, (model, pose), probability in findings:
        stem = "hidden" if kind == "hidden" else re.sub(r"^\d+_", "", model.name)
        counts[stem] += 1
        objects.append(SceneObject(f"{stem}_{counts[stem]}", kind, model.name, pose, probability))
    scene = Scene(table_from_camera, tuple(objects), world_from_table=np.eye(4))
    if frame.world_from_camera is None:
        return scene
    moved = scene.moved(frame.world_from_camera @ invert(table_from_camera))
    return replace(moved, world_from_camera=frame.world_from_camera)


def empty_scene(frame: Frame) -> Scene:
    """With no heap there is no table to find, so without a given pose the world is the camera's."""
    given = frame.world_from_camera
    return Scene(np.eye(4) if given is None else given, ())
