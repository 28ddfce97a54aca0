"""Reading the `scene.json` files of an earlier run, to score them again."""

from pathlib import Path
from typing import get_args

from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.evaluation.truth import rigid_pose
from hidden_support_ros.objects.estimate import Kind
from hidden_support_ros.objects.library import Library
from hidden_support_ros.scene import Scene

FILE_NAME = "scene.json"


def read_answer(folder: Path, library: Library) -> Scene:
    """Raises `InputError` unless the scene can be compared with a truth."""
    with reading(folder / FILE_NAME, TypeError):
        try:
            scene = Scene.from_json((folder / FILE_NAME).read_bytes())
        except KeyError as error:
            raise InputError(f"the key {error} is missing") from error
        rigid_pose(scene.world_from_camera)
        if scene.world_from_table is not None:
            rigid_pose(scene.world_from_table)
        for item in scene.objects:
            rigid_pose(item.world_from_object)
            if item.size and not (len(item.size) == 3 and 0 < min(item.size) <= max(item.size) < 9):
                raise InputError(f"{item.id} must have a size of three lengths in metres")
            if item.class_name not in library and not item.size:
                raise InputError(f"the library lacks {item.class_name!r}; pass --library")
            if item.kind not in get_args(Kind) or not 0 <= item.probability <= 1:
                raise InputError(
                    f"{item.id} must be visible, hidden or unknown, with a probability"
                )
    return scene
