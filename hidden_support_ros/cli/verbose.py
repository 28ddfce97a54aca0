"""Showing the core's debug log, which says why each object was accepted or dropped."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tqdm import tqdm

if TYPE_CHECKING:
    from hidden_support_ros.pipeline import Pipeline

_CORE = logging.getLogger("hidden_support_ros")  # not the root: Numba's debug log is vast


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        part = record.name.removeprefix(f"{_CORE.name}.")
        tqdm.write(f"{part}: {record.getMessage()}", file=sys.stderr)


@contextmanager
def showing_log() -> Iterator[None]:
    handler = _AboveProgressBars()
    _CORE.addHandler(handler)
    try:
        with _at_level(logging.DEBUG):
            yield
    finally:
        _CORE.removeHandler(handler)


def warm_up_quietly(pipeline: "Pipeline") -> None:
    """The objects of the warm-up scene would pass for the user's."""
    with _at_level(logging.WARNING):
        pipeline.warm_up()


@contextmanager
def _at_level(level: int) -> Iterator[None]:
    before = _CORE.level
    _CORE.setLevel(level)
    try:
        yield
    finally:
        _CORE.setLevel(before)
