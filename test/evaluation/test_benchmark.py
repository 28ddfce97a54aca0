from dataclasses import replace

import numpy as np
import pytest

from hidden_support_ros import InputError
from hidden_support_ros.evaluation.benchmark import (
    Latency,
    Timing,
    format_comparison,
    time_system,
    with_perfect_masks,
)
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.truth import truth_of
from hidden_support_ros.evaluation.workloads import parts_in_view, streams
from hidden_support_ros.objects.library import Library
from hidden_support_ros.simulation.parts import part


def test_stages_are_summarised_without_the_warm_up(view, truth, perfect, library):
    timings = [{"fit": 900.0}, {"fit": 1.0}, {"fit": 2.0, "parse": 6.0}, {"fit": 9.0, "total": 9.0}]
    scenes = (replace(perfect, timing_ms=timing) for timing in timings)
    cases = [(view.frame, truth), (view.frame, None), (view.frame, None)]
    timing = time_system("ours", lambda _: next(scenes), cases, library)
    assert list(timing.stages) == ["fit", "parse"]
    assert timing.stages["fit"] == pytest.approx((2, 4, 8.3))
    assert timing.stages["parse"].mean == 2
    assert timing.pose_recall == 1


def test_frames_without_truth_have_no_recall(view, perfect, library):
    assert time_system("ours", lambda _: perfect, [(view.frame, None)], library).pose_recall is None


def test_the_speed_ratio_is_the_baselines_time_over_ours():
    ours = Timing("ours", {}, Latency(10, 20, 100), 1.0)
    baseline = Timing("theirs", {}, Latency(40, 40, 50), None)
    assert format_comparison(ours, baseline).split()[-3:] == ["4.00x", "2.00x", "0.50x"]


def test_the_baseline_gets_perfect_masks_when_the_pipeline_gets_none(view, truth, library):
    bare = Inputs("none").of(view.frame, truth, library)
    frame, _ = with_perfect_masks((bare, truth), library)
    assert np.array_equal(frame.labels, view.frame.labels)
    assert frame.label_names.items() < view.frame.label_names.items()
    with pytest.raises(InputError, match="Open3D needs class masks"):
        with_perfect_masks((bare, None), library)
    [stream] = streams([(bare, truth)], library, inputs=Inputs("none"))
    assert not any(frame.has_labels or frame.instances is not None for frame in stream)


def test_nearly_all_of_100_parts_are_in_view():
    library = Library([part("bracket_medium"), part("bushing_medium")])
    truth = truth_of(parts_in_view(100, library, np.random.default_rng(0)), [])
    assert sum(item.seen for item in truth.objects) >= 97


def test_a_stream_shows_one_heap_twice_and_then_without_its_top(view, truth, library):
    [(first, unchanged, picked)] = streams([(view.frame, truth), (view.frame, None)], library, 360)
    assert first.depth.shape == (360, 640)
    assert not np.array_equal(first.depth, unchanged.depth)
    assert set(first.labels.flat) == set(unchanged.labels.flat) != set(picked.labels.flat)
