"""Finding frame folders, and sorting them into groups."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hidden_support_ros.errors import InputError


def find_frames(roots: Iterable[Path], holding: str) -> dict[str, Path]:
    """The folders at or under the roots that hold a file of this name, each under a name.

    Names are the folders' own, or paths from their common parent if two would be the same.
    """
    folders: dict[Path, None] = {}
    for root in roots:
        if not (files := sorted(root.resolve().rglob(holding))):
            cause = f"no {holding} in or under it" if root.is_dir() else "not a folder"
            raise InputError(f"{root}: {cause}")
        folders |= dict.fromkeys(file.parent for file in files)
    if len({folder.name for folder in folders}) == len(folders):
        return {folder.name: folder for folder in folders}
    parent = os.path.commonpath(list(folders))
    return {folder.relative_to(parent).as_posix(): folder for folder in folders}


def group_of(folder: Path) -> str:
    """`hard_noisy_03` is in `hard_noisy`; `real/0002_000001` is in `real`."""
    return re.sub(r"[\d_-]+$", "", folder.name) or folder.parent.name
