"""Sharing work among cores. Kernels release the GIL, so threads are enough."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import numba

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# More would only queue for the GIL between kernels.
THREADS: int = min(numba.config.NUMBA_NUM_THREADS, 4)  # type: ignore[attr-defined]
_HELPERS = ThreadPoolExecutor(max(THREADS - 1, 1), "hidden_support")


def parallel_map(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Like `map`. The caller works too, and waits only for helpers that began, so calls nest."""
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def work() -> None:
        for index in waiting:
            results[index] = function(items[index])

    helpers = [_HELPERS.submit(work) for _ in range(min(THREADS, len(items)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


class lazy(Generic[_Result]):
    """`cached_property`, which before Python 3.12 lets only one thread at a time into a class."""

    def __init__(self, function: Callable[[Any], _Result]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: Any, owner: type) -> _Result:
        instance.__dict__[self._function.__name__] = result = self._function(instance)
        return result
