"""What the stages find, and the scene that users get from it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from hidden_support_ros.arrays import Floats
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.objects.model import Body
from hidden_support_ros.scene import Kind, Scene, SceneObject


class Finding(NamedTuple):
    kind: Kind
    body: Body  # in the table's frame
    probability: float
    classes: Mapping[str, float] = MappingProxyType({})
    unexplained: bool = False
    id: str = ""  # if it has one from an earlier frame
    fixed: bool = False

    def named(self, object_id: str) -> SceneObject:
        model, pose = self.body
        return SceneObject(
            object_id,
            self.kind,
            "unknown" if model.box else model.name,
            pose,
            self.probability,
            dict(self.classes),
            self.unexplained,
            size=model.box,
            fixed=self.fixed,
        )


class Names:
    """Gives each id only once."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def new(self, finding: Finding) -> str:
        name = re.sub(r"^\d+_", "", finding.body.model.name)
        stem = name if finding.kind == "visible" else finding.kind
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem]}"


def scene_on_table(findings: Sequence[Finding], table_from_camera: Floats, names: Names) -> Scene:
    objects = tuple(finding.named(finding.id or names.new(finding)) for finding in findings)
    return Scene(table_from_camera, objects, world_from_table=np.eye(4))


def in_world(scene: Scene, frame: Frame) -> Scene:
    """The scene in the frame's own world, if it has one."""
    if frame.world_from_camera is None:
        return scene
    moved = scene.moved(frame.world_from_camera @ invert(scene.world_from_camera))
    return replace(moved, world_from_camera=frame.world_from_camera)


def compose_scene(findings: Sequence[Finding], frame: Frame, table_from_camera: Floats) -> Scene:
    return in_world(scene_on_table(findings, table_from_camera, Names()), frame)


def empty_scene(frame: Frame) -> Scene:
    """With no heap there is no table to find, so without a given pose the world is the camera's."""
    return in_world(Scene(np.eye(4), ()), frame)
