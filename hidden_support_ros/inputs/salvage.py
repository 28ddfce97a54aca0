"""The whole messages of a bag's file that was cut short, as when its recorder was killed."""

import io
import os
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mcap.reader import NonSeekingReader

_MCAP_MAGIC = b"\x89MCAP0\r\n"  # at both ends of a finished file
_SQLITE_HEADER = struct.Struct(">16xH10xI")  # the size of a page, and their count


class Record(NamedTuple):
    topic: str
    kind: str  # as in sensor_msgs/msg/Image
    data: bytes


def is_finished(file: Path) -> bool:
    """Whether an `.mcap` or `.db3` file ends where its format says that it must."""
    size = file.stat().st_size
    if file.suffix == ".db3":
        page, count = _pages(file)
        log = _write_ahead_log(file)
        return size == page * count > 0 and not (log.exists() and log.stat().st_size)
    with file.open("rb") as stream:
        stream.seek(max(size - len(_MCAP_MAGIC), 1))
        return stream.read() == _MCAP_MAGIC


@contextmanager
def salvaged(file: Path) -> Iterator[Callable[[], Iterator[Record]]]:
    """A way to read the file's records up to the damage. The file is left as it is."""
    if file.suffix == ".mcap":
        yield partial(_mcap_records, file)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copyfile(file, Path(folder, "copy.db3")))
        if _write_ahead_log(file).exists():
            shutil.copyfile(_write_ahead_log(file), _write_ahead_log(copy))
        size, (page, _) = copy.stat().st_size, _pages(copy)
        os.truncate(copy, size - size % page)  # SQLite would fill half a page up with zeros
        yield partial(_sqlite_records, copy)


class _ExactReader(io.BufferedReader):
    """`mcap` would take the half of a record that it gets for the whole."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if len(data) < (size or 0):
            raise EOFError
        return data


def _mcap_records(file: Path) -> Iterator[Record]:
    # The parser and its decompressors meet the cut with errors of many kinds.
    with _ExactReader(io.FileIO(file)) as stream, suppress(Exception):
        reader = NonSeekingReader(stream, validate_crcs=True)
        for schema, channel, message in reader.iter_messages(log_time_order=False):
            yield Record(channel.topic, schema.name if schema else "", message.data)


def _sqlite_records(file: Path) -> Iterator[Record]:
    with closing(sqlite3.connect(file)) as database, suppress(sqlite3.DatabaseError):
        database.execute("PRAGMA writable_schema = ON")  # or it refuses a file that is too short
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        # One row to a query: a cursor reads ahead, and would lose the row before the damage.
        query = "SELECT id, topic_id, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        last = 0
        while row := database.execute(query, [last]).fetchone():
            last, topic, data = row
            name, kind = topics[topic]
            yield Record(name, kind, data)


def _pages(file: Path) -> tuple[int, int]:
    with file.open("rb") as stream:
        header = stream.read(_SQLITE_HEADER.size).ljust(_SQLITE_HEADER.size, b"\0")
    page, count = _SQLITE_HEADER.unpack(header)
    return page if page > 1 else 65536, count  # the largest size is stored as 1


def _write_ahead_log(file: Path) -> Path:
    return file.with_name(f"{file.name}-wal")
