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
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}


def kernel(function: _Function) -> _Function:
    """Compile on first use, and release the GIL while running.

    Numba caches beside the source, or in the user's cache folder if that is read-only.
    """
    # Numba notices edits to a kernel's own file only, but the name of its cache is ours to change.
    function.__qualname__ += f"_{_imported_kernels_digest(function):08x}"
    compiler = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(_Function, compiler(function))


def inline_kernel(function: _Function) -> _Function:
    """Part of the inner loop of other kernels. Python cannot call it."""
    # With no reference counting, which would be most of the work. So these cannot allocate.
    compiler = numba.njit(
        forceinline=True,
        _nrt=False,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        fastmath=_FAST_MATH,
        error_model="numpy",
    )
    return cast(_Function, compiler(function))


def _imported_kernels_digest(function: Callable[..., Any]) -> int:
    """Changes with the source of any kernel that the function's module imports, at any depth."""
    digest = 0
    for value in function.__globals__.values():
        if is_jitted(value) and value.__module__ != function.__module__:
            source = Path(value.py_func.__code__.co_filename).read_bytes()
            digest = zlib.crc32(source + value.py_func.__qualname__.encode(), digest)
    return digest
