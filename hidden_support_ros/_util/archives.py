"""Versioned `.npz` files of plain arrays: the format of objects and data sets."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np

from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.errors import InputError, reading


def write_archive(path: Path, version: int, **arrays: Any) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, format=version, **arrays)
    write_atomically(path, content.getvalue())


@contextmanager
def open_archive(path: Path, version: int) -> Iterator[Mapping[str, Any]]:
    """The arrays of a file. Whatever is wrong with it becomes an `InputError`."""
    broken = (KeyError, EOFError, zipfile.BadZipFile, zlib.error)
    with reading(path, *broken), path.open("rb") as file:
        arrays = np.lib.npyio.NpzFile(cast(Any, file), allow_pickle=False)
        if arrays["format"] != version:
            raise InputError(f"has format {arrays['format']}; this release reads {version}")
        yield arrays
