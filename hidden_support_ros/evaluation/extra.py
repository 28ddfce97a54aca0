"""The optional packages of evaluation."""

from collections.abc import Iterator
from contextlib import contextmanager

from hidden_support_ros.errors import InputError


@contextmanager
def needing_extra(purpose: str) -> Iterator[None]:
    """Turn a failed import into one line that says what to install."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{error}; pip install 'hidden_support_ros[evaluate]' for {purpose}"
        ) from error
