"""Timing two systems on the same frames in the same run."""

import platform
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from tqdm import tqdm

from hidden_support_ros._util.arrays import Values
from hidden_support_ros.errors import InputError
from hidden_support_ros.evaluation.inputs import with_true_masks
from hidden_support_ros.evaluation.measures import measure
from hidden_support_ros.evaluation.tables import format_table
from hidden_support_ros.evaluation.tally import Comparison, tolerance_for
from hidden_support_ros.evaluation.truth import Truth
from hidden_support_ros.frame import Frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.scene import Scene

FORMAT = 1

Case = tuple[Frame, Truth | None]


class Latency(NamedTuple):
    """Milliseconds a frame."""

    median: float
    mean: float
    p95: float

    @classmethod
    def of(cls, times: Sequence[float] | Values) -> "Latency":
        return cls(float(np.median(times)), float(np.mean(times)), float(np.percentile(times, 95)))


@dataclass(frozen=True)
class Timing:
    name: str
    stages: dict[str, Latency]
    total: Latency
    pose_recall: float | None

    def to_document(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "stages_ms": {stage: latency._asdict() for stage, latency in self.stages.items()},
            "total_ms": self.total._asdict(),
            "pose_recall": self.pose_recall,
        }


def with_perfect_masks(case: Case, library: Library) -> Case:
    """For the baseline, whatever the pipeline gets. With no truth, the frame's own must do."""
    frame, truth = case
    if truth is None and not frame.has_labels:
        raise InputError("Open3D needs class masks: give each frame a labels.png or a truth.json")
    return case if truth is None else (with_true_masks(frame, truth, library), truth)


def time_system(
    name: str, imagine: Callable[[Frame], Scene], cases: Sequence[Case], library: Library
) -> Timing:
    """The total is by the wall clock around each call, after one call that is not counted."""
    imagine(cases[0][0])
    scenes, totals = [], []
    for frame, _ in tqdm(cases, name, unit="frame", disable=None):
        start = time.perf_counter()
        scenes.append(imagine(frame))
        totals.append(1000 * (time.perf_counter() - start))
    stages = {
        stage: Latency.of([scene.timing_ms.get(stage, 0.0) for scene in scenes])
        for stage in dict.fromkeys(stage for scene in scenes for stage in scene.timing_ms)
        if stage != "total"
    }
    tallies = [
        Comparison(frame, truth, scene, library, tolerance_for(frame, truth)).poses()
        for (frame, truth), scene in zip(cases, scenes, strict=True)
        if truth is not None
    ]
    return Timing(name, stages, Latency.of(totals), measure(tallies).get("pose_recall"))


def format_comparison(ours: Timing, baseline: Timing) -> str:
    rows = [["ms a frame", "median", "mean", "95%", "pose_recall"]]
    for timing in (ours, baseline):
        recall = "-" if timing.pose_recall is None else f"{timing.pose_recall:.3f}"
        rows.append([timing.name, *(f"{ms:.1f}" for ms in timing.total), recall])
        for stage, latency in timing.stages.items():
            rows.append([f"  {stage}", *(f"{ms:.1f}" for ms in latency), ""])
    ratios = np.divide(baseline.total, ours.total)
    rows.append(["speed ratio", *(f"{ratio:.2f}x" for ratio in ratios), ""])
    return format_table(rows)


def format_workloads(latencies: Mapping[str, Latency], baseline: Latency | None = None) -> str:
    """With a baseline, each time is followed by how many times faster it is."""
    rows = [["ms a frame", "median", "mean", "95%"]]
    for name, latency in latencies.items():
        ratios = (
            [f" ({ratio:.2f}x)" for ratio in np.divide(baseline, latency)] if baseline else [""] * 3
        )
        rows.append(
            [name, *(f"{ms:.1f}{ratio}" for ms, ratio in zip(latency, ratios, strict=True))]
        )
    return format_table(rows)


def describe_hardware(device: str) -> str:
    """`device` is the pipeline's setting of that name."""
    cpuinfo = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else []
    parts = [
        names[0] if names else platform.machine(),
        f"cores: {numba.config.NUMBA_DEFAULT_NUM_THREADS}",  # type: ignore[attr-defined]
        f"PyTorch threads: {torch.get_num_threads()}",
    ]
    if device != "cpu" and torch.cuda.is_initialized():
        parts.append(torch.cuda.get_device_name(None if device == "auto" else device))
    return ", ".join(parts)
