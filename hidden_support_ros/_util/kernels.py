"""The one way that kernels are compiled, and cached."""

import inspect
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Not "nnan" or "ninf": kernels use infinity for "nothing there".
_MATH: dict[str, Any] = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy"}
# No reference counting, which would be two thirds of the work. So these cannot allocate.
_INLINE: dict[str, Any] = {
    "forceinline": True,
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_OPTIONS = repr([sorted(_MATH["fastmath"]), _INLINE, bool(numba.config.BOUNDSCHECK)])  # type: ignore[attr-defined]


def kernel(function: _Function) -> _Function:
    """Compile on first use, and release the GIL while running.

    Numba caches in `NUMBA_CACHE_DIR`, else beside the source, else in the user's cache folder.
    """
    # Numba notices edits to a kernel's own file only, but the name of its cache is ours to change.
    digest = zlib.crc32(_OPTIONS.encode())
    for part in _compiled_in(function.__globals__, set()):
        digest = zlib.crc32(part, digest)
    function.__qualname__ += f"_{digest:08x}"
    try:
        return cast(_Function, numba.njit(cache=True, nogil=True, **_MATH)(function))
    except RuntimeError:  # none is writable, and a cache is code, so a shared folder will not do
        return cast(_Function, numba.njit(nogil=True, **_MATH)(function))


def inline_kernel(function: _Function) -> _Function:
    """Part of the inner loop of other kernels. Python cannot call it."""
    return cast(_Function, numba.njit(**_INLINE, **_MATH)(function))


def _compiled_in(module: Mapping[str, Any], visited: set[str]) -> Iterator[bytes]:
    """All that a module's kernels can take from other files: constants, tuples and kernels."""
    visited.add(module["__name__"])
    for name, value in module.items():
        if is_jitted(value):
            if value.__module__ not in visited:
                yield _source(value.py_func.__code__.co_filename)
                yield from _compiled_in(value.py_func.__globals__, visited)
        elif inspect.isclass(value) and issubclass(value, tuple):
            yield repr(getattr(value, "_fields", ())).encode()
        elif not name.startswith("__"):
            yield from _constants(value)


def _constants(value: Any) -> Iterator[bytes]:
    if isinstance(value, tuple):
        for part in value:
            yield from _constants(part)
    elif isinstance(value, int | float | np.number | np.ndarray):
        yield np.asarray(value).tobytes()


@cache
def _source(path: str) -> bytes:
    return Path(path).read_bytes()
