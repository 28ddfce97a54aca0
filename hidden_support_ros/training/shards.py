"""Data-set files: scenes stored as classes and poses, from which all else is rendered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy.spatial.transform import Rotation

from hidden_support_ros._util.archives import open_archive
from hidden_support_ros._util.arrays import Ints
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import make_pose, quaternion_of
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, ObjectModel

FORMAT = 1
# 60 shards are the paper's 3,900 heaps and 79,800 stability scenes.
PAPER_SHARDS = 60
HEAPS_PER_SHARD = 65

Arrays = Mapping[str, Any]
Kind = Literal["heaps", "covers", "stability"]
Split = Literal["train", "validation", "test"]

# A pose is seven 16-bit numbers: a position in steps of 0.05 mm, and a quaternion.
_LIMIT = 32767
_STEPS = np.array([20_000] * 3 + [_LIMIT] * 4)


@dataclass(frozen=True, eq=False)
class StoredScene:
    heap: int  # the heap that it comes from, which alone decides its split
    stable: bool
    models: Sequence[ObjectModel]
    packed_poses: Ints

    @classmethod
    def of(cls, heap: int, bodies: Sequence[Body], stable: bool = True) -> "StoredScene":
        poses = np.array([[*body.pose[:3, 3], *quaternion_of(body.pose)] for body in bodies])
        packed = np.rint(poses * _STEPS).clip(-_LIMIT, _LIMIT).astype(np.int16)
        return cls(heap, stable, [body.model for body in bodies], packed)

    @property
    def bodies(self) -> list[Body]:
        """In the table's frame."""
        poses = self.packed_poses / _STEPS
        rotations = Rotation.from_quat(poses[:, 3:]).as_matrix()
        return [
            Body(model, make_pose(rotation, pose[:3]))
            for model, rotation, pose in zip(self.models, rotations, poses, strict=True)
        ]

    @property
    def split(self) -> Split:
        place = self.heap % 10
        return "train" if place < 8 else "validation" if place == 8 else "test"


def shard_path(folder: Path, kind: Kind, index: int) -> Path:
    return folder / f"{kind}_{index:04d}.npz"


def pack(scenes: Sequence[StoredScene]) -> Arrays:
    names, classes = np.unique(
        [model.name for scene in scenes for model in scene.models], return_inverse=True
    )
    return {
        "names": names,
        "heaps": np.array([scene.heap for scene in scenes]),
        "stable": np.array([scene.stable for scene in scenes]),
        "sizes": np.array([len(scene.models) for scene in scenes]),
        "classes": classes.astype(np.uint16),
        "poses": np.concatenate([scene.packed_poses for scene in scenes]),
    }


def unpack(arrays: Arrays, library: Library) -> list[StoredScene]:
    if missing := [name for name in arrays["names"].tolist() if name not in library]:
        raise InputError(f"its scenes hold {missing[0]!r}, which the library lacks")
    known = [library[name] for name in arrays["names"].tolist()]
    models = [known[index] for index in arrays["classes"].tolist()]
    poses, ends = arrays["poses"], np.cumsum(arrays["sizes"]).tolist()
    heaps, stable = arrays["heaps"].tolist(), arrays["stable"].tolist()
    return [
        StoredScene(heap, stands, models[start:end], poses[start:end])
        for heap, stands, start, end in zip(heaps, stable, [0, *ends], ends, strict=False)
    ]


def read_shard(path: Path, library: Library) -> list[StoredScene]:
    with open_archive(path, FORMAT) as arrays:
        return unpack(arrays, library)


def read_scenes(folder: Path, kind: Kind, split: Split, library: Library) -> list[StoredScene]:
    """A heap is stored after each of its drops, in order."""
    paths = sorted(folder.glob(f"{kind}_*.npz"))
    scenes = [scene for path in paths for scene in read_shard(path, library)]
    if not (chosen := [scene for scene in scenes if scene.split == split]):
        raise InputError(f"{folder}: no {split} scenes of {kind}; run `hidden-support dataset`")
    return chosen


def finished_heaps(scenes: Sequence[StoredScene]) -> list[StoredScene]:
    """Each heap after its last drop: the paper's scenes."""
    return list({scene.heap: scene for scene in scenes}.values())
