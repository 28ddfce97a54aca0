import numpy as np
import pytest

from hidden_support_ros._util import threads
from hidden_support_ros.imagination import moves
from hidden_support_ros.simulation.views import random_view


def test_nested_work_keeps_its_order():
    table = threads.parallel_map(
        lambda row: threads.parallel_map(lambda x: row * x, range(9)), range(9)
    )
    assert np.array_equal(table, np.outer(range(9), range(9)))


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.parallel_map(lambda x: 1 / x, [3, 2, 1, 0])


def test_the_answer_does_not_depend_on_the_threads(pipeline, library, heaps, demo, monkeypatch):
    frames = [demo.frame, random_view(heaps[0], library, np.random.default_rng(0)).frame]

    def poses_with(count):
        for module in (threads, moves):
            monkeypatch.setattr(module, "THREADS", count)
        return [o.world_from_object for frame in frames for o in pipeline.imagine(frame).objects]

    assert np.array_equal(poses_with(1), poses_with(3))
