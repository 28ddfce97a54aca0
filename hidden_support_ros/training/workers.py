"""Places to run independent jobs: this machine's processes, or a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any

from hidden_support_ros.errors import needs_extra

# Applies a function to every job, and yields the results as they come.
Workers = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]


@contextmanager
def on_processes(count: int) -> Iterator[Workers]:
    with get_context("spawn").Pool(count) as pool:
        yield pool.imap_unordered


@contextmanager
def on_ray(address: str) -> Iterator[Workers]:
    """`address` is as for `ray.init`. Every machine needs this package and the library folder."""
    with needs_extra("cluster"):
        import ray

    def run(function: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterator[Any]:
        remote = ray.remote(function)
        pending = [remote.remote(job) for job in jobs]
        while pending:
            (ready,), pending = ray.wait(pending)
            yield ray.get(ready)

    with ray.init(address, include_dashboard=False):
        yield run
