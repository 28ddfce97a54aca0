"""The one error that users can mend themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from pathlib import Path

from pydantic import ValidationError


class InputError(ValueError):
    """Bad input. The message is one line that names the cause."""


@contextmanager
def reading(path: Path, *errors: type[Exception]) -> Iterator[None]:
    """Turn a failure to read or understand `path` into an `InputError` that names it."""
    expected: tuple[type[Exception], ...] = (ValueError, *errors)
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{path}: {describe_invalid(error)}") from error
    except JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except expected as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from error


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of something that only an optional extra installs."""
    try:
        yield
    except ImportError as error:
        hint = f"install the extra with: pip install '.[{extra}]'"
        raise InputError(f"{error}; in the checkout, {hint}") from error


def describe_invalid(error: ValidationError) -> str:
    """The first of pydantic's complaints, on one line."""
    first = error.errors()[0]
    place = ".".join(str(part) for part in first["loc"])
    return f"{place}: {first['msg']}" if place else first["msg"]
