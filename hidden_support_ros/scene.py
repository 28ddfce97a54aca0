"""The answer for one frame, and its `scene.json` form."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from hidden_support_ros.arrays import Floats
from hidden_support_ros.errors import InputError

FORMAT = 1


@dataclass(frozen=True, eq=False)
class SceneObject:
    id: str
    kind: Literal["visible", "hidden"]
    class_name: str
    world_from_object: Floats  # the object's frame is its source mesh's own
    probability: float


@dataclass(frozen=True, eq=False)
class Scene:
    """The one best complete scene, in a world whose z is up."""

    world_from_camera: Floats
    objects: tuple[SceneObject, ...]
    world_from_table: Floats | None = None  # z = 0 is the table top; None if none was found
    timing_ms: Mapping[str, float] = field(default_factory=dict)

    @property
    def visible(self) -> tuple[SceneObject, ...]:
        return tuple(item for item in self.objects if item.kind == "visible")

    @property
    def hidden(self) -> tuple[SceneObject, ...]:
        return tuple(item for item in self.objects if item.kind == "hidden")

    def moved(self, new_from_world: Floats) -> "Scene":
        """The same scene, expressed in another frame."""
        table = self.world_from_table
        return Scene(
            new_from_world @ self.world_from_camera,
            tuple(
                replace(item, world_from_object=new_from_world @ item.world_from_object)
                for item in self.objects
            ),
            None if table is None else new_from_world @ table,
            self.timing_ms,
        )

    def to_json(self) -> str:
        document: dict[str, Any] = {
            "format": FORMAT,
            "world_from_camera": self.world_from_camera.tolist(),
            "objects": [
                {
                    "id": item.id,
                    "kind": item.kind,
                    "class": item.class_name,
                    "world_from_object": item.world_from_object.round(7).tolist(),
                    "probability": round(item.probability, 4),
                }
                for item in self.objects
            ],
            "timing_ms": {stage: round(ms, 2) for stage, ms in self.timing_ms.items()},
        }
        if self.world_from_table is not None:
            document["world_from_table"] = self.world_from_table.round(7).tolist()
        return json.dumps(document, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Scene":
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise InputError(f"the scene has format {document['format']}; expected {FORMAT}")
        objects = tuple(
            SceneObject(
                entry["id"],
                entry["kind"],
                entry["class"],
                np.array(entry["world_from_object"], dtype=float),
                entry["probability"],
            )
            for entry in document["objects"]
        )
        table = document.get("world_from_table")
        return cls(
            np.array(document["world_from_camera"], dtype=float),
            objects,
            None if table is None else np.array(table, dtype=float),
            document.get("timing_ms", {}),
        )
