"""Array type names, and the one way that kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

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


def kernel(function: _Function) -> _Function:
    """Compile on first use, and release the GIL while running.

    Numba caches beside the source, or in the user's cache folder if that is read-only.
    """
    # Numba notices edits to a kernel's own file only, but the name of its cache is ours to change.
    function.__qualname__ += f"_{_imported_kernels_digest(function):08x}"
    return cast(_Function, numba.njit(cache=True, nogil=True, **_MATH)(function))


def inline_kernel(function: _Function) -> _Function:
    """Part of the inner loop of other kernels. Python cannot call it."""
    return cast(_Function, numba.njit(**_INLINE, **_MATH)(function))


def _imported_kernels_digest(function: Callable[..., Any]) -> int:
    """Changes with the source of any kernel that the function's module imports, at any depth."""
    digest = 0
    for value in function.__globals__.values():
        if is_jitted(value) and value.__module__ != function.__module__:
            source = Path(value.py_func.__code__.co_filename).read_bytes()
            digest = zlib.crc32(source + value.py_func.__qualname__.encode(), digest)
    return digest
