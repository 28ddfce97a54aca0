"""Array type names, and the one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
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
    compiler = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(_Function, compiler(function))


def inline_kernel(function: _Function) -> _Function:
    """A few lines for the inner loop of other kernels, where a call would cost too much."""
    compiler = numba.njit(forceinline=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(_Function, compiler(function))
