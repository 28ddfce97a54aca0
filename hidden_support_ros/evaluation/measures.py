"""The measures, as functions of summed tallies, with bootstrap confidence intervals."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import Floats
from hidden_support_ros.evaluation.tally import Tally

CONFIDENCE = 0.95
_RESAMPLES = 2000

Totals = Mapping[str, Floats]  # each count, summed over each of several samples of the frames
Measure = Callable[[Totals], Floats]


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def _ratio(part: str, whole: str) -> Measure:
    return lambda totals: totals[part] / totals[whole]


def _calibration_gap(totals: Totals) -> Floats:
    return np.abs(totals["probability"] - totals["real_hidden"]) / totals["reported_hidden"]


def _brier_skill(totals: Totals) -> Floats:
    rate = totals["real_hidden"] / totals["reported_hidden"]
    return 1 - totals["squared_error"] / totals["reported_hidden"] / (rate * (1 - rate))


MEASURES: dict[str, Measure] = {
    "pose_recall": _ratio("seen_found", "seen"),
    "clear_recall": _ratio("clear_found", "clear"),
    "sure_recall": _ratio("clear_found_surely", "clear"),
    "sure_and_wrong": _ratio("sure_and_wrong", "sure"),
    "add_s_auc": _ratio("accuracy_area", "seen"),
    "ghosts": _ratio("ghosts", "reported_visible"),
    "depth_error_mm": _ratio("depth_error_mm", "ranged_pixels"),
    "mislabelled": _ratio("mislabelled_pixels", "object_pixels"),
    "uncovered": _ratio("uncovered_pixels", "masked_pixels"),
    "boxed_in": _ratio("boxed_in_pixels", "masked_pixels"),
    "with_physics": _ratio("scenes_with_physics", "scenes"),
    "wrong_gravity": _ratio("scenes_with_wrong_gravity", "scenes_with_true_gravity"),
    "hidden_count_ratio": _ratio("reported_hidden", "true_hidden"),
    "shift_mm": _ratio("shift_mm", "simulated_objects"),
    "vertical_shift_mm": _ratio("vertical_shift_mm", "simulated_objects"),
    "holds": _ratio("holding_scenes", "simulated_scenes"),
    "supports_found": _ratio("supporters_found", "supporters"),
    "next_view_reveals": _ratio("supporters_revealed", "supporters_sought"),
    "supports_found_after_two": _ratio("supporters_found_after_two", "supporters_after_two"),
    "hidden_precision": _ratio("real_hidden", "reported_hidden"),
    "calibration_gap": _calibration_gap,
    "brier_skill": _brier_skill,
    "false_alarm": _ratio("false_alarms", "plain_scenes"),
    "exposed": _ratio("exposed", "reported_hidden"),
    "unknown_covered": _ratio("strangers_covered", "strangers"),
    "unknown_volume_ratio": _ratio("box_volume", "stranger_volume"),
    "box_recall": _ratio("parcels_found", "parcels"),
    "needless_unknown": _ratio("needless_boxes", "scenes_without_strangers"),
    "false_safe": _ratio("false_safe", "called_safe"),
    "first_pick_disturbs": _ratio("first_pick_disturbs", "scenes_picked"),
    "first_pick_called_safe": _ratio("first_pick_called_safe", "scenes_picked"),
    "false_safe_first_three": _ratio("first_false_safe", "first_called_safe"),
    "disturbs_accuracy": _ratio("disturbs_right", "disturbs_judged"),
    "disturbing_vs_highest_first": _ratio("disturbing_picks", "disturbing_highest_first"),
    "closed_loop_vs_highest_first": _ratio("disturbing_closed_loop", "closed_loop_highest_first"),
}


def measure(tallies: Sequence[Tally]) -> dict[str, float]:
    """The measures of some frames together. Those with nothing to count are left out."""
    values = _weighted(tallies, np.ones((1, len(tallies))))
    return {name: float(value[0]) for name, value in values.items() if np.isfinite(value[0])}


def estimate(tallies: Sequence[Tally]) -> dict[str, Interval]:
    """The same with intervals. Whole frames are resampled: a heap's objects fail together."""
    count = len(tallies)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    resampled = _weighted(tallies, weights.astype(float))
    tail = (1 - CONFIDENCE) / 2
    estimates = {}
    for name, value in measure(tallies).items():
        defined = resampled[name][np.isfinite(resampled[name])]
        estimates[name] = Interval(value, *np.quantile(defined, [tail, 1 - tail]).tolist())
    return estimates


def _weighted(tallies: Sequence[Tally], weights: Floats) -> dict[str, Floats]:
    """Each measure for each row of `weights`, which says how often every frame counts."""
    totals: dict[str, Floats] = defaultdict(lambda: np.zeros(len(weights)))
    for name in {name for tally in tallies for name in tally}:
        totals[name] = weights @ np.array([tally.get(name, 0) for tally in tallies], float)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {name: function(totals) for name, function in MEASURES.items()}
