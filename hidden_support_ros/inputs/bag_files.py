"""The messages in the files of a ROS 2 bag, whether or not its recorder finished them."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from hidden_support_ros.errors import InputError
from hidden_support_ros.inputs import Message
from hidden_support_ros.inputs.layouts import BAG_METADATA, BAG_SUFFIXES, bag_files
from hidden_support_ros.inputs.salvage import Record, is_finished, salvaged

# rosbags does not know these, and bags from before Iron hold no definitions.
_VISION_MESSAGES = {
    "VisionClass": "uint16 class_id\nstring class_name",
    "LabelInfo": "std_msgs/Header header\nVisionClass[] class_map\nfloat32 threshold",
}


class Bag:
    """An open bag: its finished files by their indices, and the others up to their damage."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        """`stack` closes the files."""
        self.kinds: dict[str, str] = {}  # the type of each topic that has messages
        self._parts: list[Callable[[Collection[str]], Iterator[Record]]] = []
        self._types, self._stack = message_types(), stack
        files = sorted(bag_files(path), key=_split_order)
        self.cut = [f for f in files if f.suffix in BAG_SUFFIXES and not is_finished(f)]
        is_listed = (path / BAG_METADATA).is_file() and not self.cut
        for part in [path] if is_listed else files:
            if part in self.cut:
                self._add_cut(part)
            else:
                self._add_finished(part)

    def messages(self, *topics: str) -> Iterator[tuple[str, Message]]:
        if wanted := self.kinds.keys() & topics:
            with _as_damage():
                for part in self._parts:
                    for topic, kind, data in part(wanted):
                        yield topic, self._types.deserialize_cdr(data, kind)

    def _add_finished(self, path: Path) -> None:
        def records(topics: Collection[str]) -> Iterator[Record]:
            if connections := [entry for entry in reader.connections if entry.topic in topics]:
                for connection, _, data in reader.messages(connections):
                    yield Record(connection.topic, connection.msgtype, data)

        with _as_damage():
            reader = self._stack.enter_context(Reader(path))
        self.kinds |= {c.topic: c.msgtype for c in reader.connections if c.msgcount}
        self._parts.append(records)

    def _add_cut(self, file: Path) -> None:
        records = self._stack.enter_context(salvaged(file))
        self.kinds |= {record.topic: record.kind for record in records()}
        self._parts.append(lambda topics: (each for each in records() if each.topic in topics))


def message_types() -> Typestore:
    types = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in _VISION_MESSAGES.items():
        types.register(get_types_from_msg(fields, f"vision_msgs/msg/{name}"))
    return types


def _split_order(file: Path) -> list[int]:
    """A recorder numbers its files, and run_10 comes after run_9."""
    return [int(number) for number in re.findall(r"\d+", file.name)]


@contextmanager
def _as_damage() -> Iterator[None]:
    """The storage plugins fail on a broken file with whatever error they meet first."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise InputError(f"a damaged bag: {error}") from error
