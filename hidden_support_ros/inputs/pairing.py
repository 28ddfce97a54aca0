"""Pairing depth with its segmentation by stamp.

`message_filters` evicts the smallest stamp, so it drops every frame after a bag loops.
"""

from collections import deque
from typing import Generic, TypeVar

from hidden_support_ros.inputs import Message

_Item = TypeVar("_Item")
_Depth = TypeVar("_Depth")
_Labels = TypeVar("_Labels")

MAX_ITEMS = 300  # bounds memory however slowly the stamps advance


def seconds_of(stamp: Message) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


class Recent(Generic[_Item]):
    """The last `span` seconds of a stream. A stamp replaces all that are not before it."""

    def __init__(self, span: float) -> None:
        self._span = span
        self._entries: deque[tuple[float, _Item]] = deque(maxlen=MAX_ITEMS)
        self.last_stamp: float | None = None

    def goes_back(self, stamp: float) -> bool:
        return self.last_stamp is not None and stamp < self.last_stamp

    def add(self, stamp: float, item: _Item) -> None:
        while self._entries and self._entries[-1][0] >= stamp:
            self._entries.pop()
        self._entries.append((stamp, item))
        self.last_stamp = stamp
        self.drop_through(stamp - self._span)

    def nearest(self, stamp: float) -> tuple[float, _Item] | None:
        return min(self._entries, key=lambda entry: abs(entry[0] - stamp), default=None)

    def at(self, stamp: float, tolerance: float) -> _Item | None:
        nearest = self.nearest(stamp)
        return nearest[1] if nearest and abs(nearest[0] - stamp) <= tolerance else None

    def newest_first(self) -> list[tuple[float, _Item]]:
        return list(reversed(self._entries))

    def drop_through(self, stamp: float) -> None:
        while self._entries and self._entries[0][0] <= stamp:
            self._entries.popleft()


class Pairing(Generic[_Depth, _Labels]):
    """Either half may come first. Each is used once, and `pairs` has the depth's stamps.

    The labels are whichever mask is waited for. With none, each depth image is a pair at once.
    """

    def __init__(self, tolerance: float, max_delay: float, needs_labels: bool = True) -> None:
        self._tolerance, self._needs_labels = tolerance, needs_labels
        self.depth: Recent[_Depth] = Recent(max_delay)
        self.labels: Recent[_Labels] = Recent(max_delay)
        self.pairs: Recent[tuple[_Depth, _Labels | None]] = Recent(max_delay)

    def add_depth(self, stamp: float, depth: _Depth) -> None:
        self.depth.add(stamp, depth)
        self._join(
            (stamp, depth), self.labels.nearest(stamp) if self._needs_labels else (stamp, None)
        )

    def add_labels(self, stamp: float, labels: _Labels) -> None:
        self.labels.add(stamp, labels)
        self._join(self.depth.nearest(stamp), (stamp, labels))

    def _join(
        self, depth: tuple[float, _Depth] | None, labels: tuple[float, _Labels | None] | None
    ) -> None:
        if depth and labels and abs(depth[0] - labels[0]) <= self._tolerance:
            self.pairs.add(depth[0], (depth[1], labels[1]))
            self.depth.drop_through(depth[0])
            self.labels.drop_through(labels[0])
