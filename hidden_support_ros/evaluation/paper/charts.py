"""Figures 2 to 5 of the paper, from our own runs, and a reliability diagram."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hidden_support_ros._util.arrays import Floats, Ints
from hidden_support_ros.evaluation.measures import estimate
from hidden_support_ros.evaluation.paper.contenders import METHODS, PARSED_TRUTH, VISIBLE_TRUTH
from hidden_support_ros.evaluation.paper.study import Scores, Study, Tallies
from hidden_support_ros.evaluation.tally import PROBABILITY_BINS

_COLORS = {
    PARSED_TRUTH: "#555555",
    VISIBLE_TRUTH: "#aaaaaa",
    "regression": "#56b4e9",
    "wgan": "#009e73",
    "paper": "#0072b2",
    "full": "#d55e00",
}


def stability_scores(scores: Scores, classes: Sequence[str]) -> Figure:
    figure, (by_size, by_class) = _panels(1, 2)
    for label, chosen in (("stable", scores.stable), ("unstable", ~scores.stable)):
        _curve(by_size, scores.sizes[chosen], scores.values[chosen], 2, label=label)
    by_size.set(xlabel="Objects in the scene", ylabel="Mean stability score")
    by_size.legend()
    present = [(name, held > 0) for name, held in zip(classes, scores.counts.T, strict=True)]
    means = {name: scores.values[held].mean() for name, held in present if held.any()}
    by_class.barh(list(means), list(means.values()), color=_COLORS["paper"])
    by_class.set(xlabel="Mean score of the scenes that hold the class")
    by_class.invert_yaxis()
    return figure


def visual_consistency(study: Study) -> Figure:
    figure, (depth, labels) = _panels(1, 2)
    _bars(depth, study.heaps, "depth_error_mm", "Depth error (mm)")
    _bars(labels, study.heaps, "mislabelled", "Share of pixels mislabelled")
    return figure


def hidden_by_size(study: Study) -> Figure:
    figure, (axes,) = _panels(1, 1)
    sizes = np.array([len(truth.objects) for _, truth in study.heap_cases])
    true = np.array([tally["true_hidden"] for tally in study.heaps[PARSED_TRUTH]])
    _curve(axes, sizes, true, 5, label="truth", color="black")
    for method in METHODS:
        reported = np.array([tally["reported_hidden"] for tally in study.heaps[method]])
        _curve(axes, sizes, reported, 5, label=method, color=_COLORS[method])
    axes.set(xlabel="Objects in the true scene", ylabel="Mean hidden objects")
    axes.legend()
    return figure


def instability(study: Study) -> Figure:
    figure, panels = _panels(len(study.hard), 2)
    for row, (engine, tallies) in enumerate(study.hard.items()):
        _bars(panels[2 * row], tallies, "shift_mm", f"Mean shift in {engine} (mm)")
        _bars(
            panels[2 * row + 1], tallies, "vertical_shift_mm", f"Its vertical part in {engine} (mm)"
        )
    return figure


def reliability(study: Study) -> Figure:
    """Over the hidden objects of all heaps and hard heaps, with one standard error."""
    figure, (axes,) = _panels(1, 1)
    tallies = study.heaps["full"] + study.hard["mujoco"]["full"]
    for index in range(PROBABILITY_BINS):
        count, said, real = (
            sum(tally.get(f"bin_{index}_{name}", 0) for tally in tallies)
            for name in ("guesses", "probability", "real")
        )
        if count:
            error = np.sqrt((real + 1) * (count - real + 1) / (count + 2) ** 3)
            axes.errorbar(said / count, real / count, error, fmt="o", color=_COLORS["full"])
            axes.annotate(f"  {count:.0f}", (said / count, real / count), va="top")
    axes.plot([0, 1], [0, 1], ":", color="black")
    axes.set(xlabel="Reported probability; figures count objects", ylabel="Share that are there")
    return figure


def _panels(rows: int, columns: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(5 * columns, 3.2 * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).ravel())
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _curve(axes: Axes, sizes: Ints, values: Floats, step: int, **style: Any) -> None:
    """Means over groups of `step` sizes."""
    groups = [(sizes - 1) // step == group for group in np.unique((sizes - 1) // step)]
    axes.plot([sizes[g].mean() for g in groups], [values[g].mean() for g in groups], "o-", **style)


def _bars(axes: Axes, tallies: Tallies, measure: str, label: str) -> None:
    """With confidence intervals."""
    for name, own in tallies.items():
        if found := estimate(own).get(measure):
            axes.barh(name, found.value, color=_COLORS[name])
            axes.plot([found.low, found.high], [name, name], color="black")
    axes.set(xlabel=label)
    axes.invert_yaxis()
