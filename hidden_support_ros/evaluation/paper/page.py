"""The report's files: `report.md`, `report.json` and a picture per figure."""

import json
from pathlib import Path

from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.config import Config
from hidden_support_ros.evaluation.measures import CONFIDENCE, estimate
from hidden_support_ros.evaluation.paper import charts, galleries
from hidden_support_ros.evaluation.paper.contenders import Contenders
from hidden_support_ros.evaluation.paper.study import Tallies, run_study
from hidden_support_ros.evaluation.report import format_estimate
from hidden_support_ros.evaluation.tally import Tally
from hidden_support_ros.training.shards import Split

FORMAT = 1
_LOOKS = ("pose_recall", "depth_error_mm", "mislabelled", "hidden_count_ratio")
_PHYSICS = ("shift_mm", "vertical_shift_mm", "holds")
_ABLATED = ("holds", "shift_mm", "supports_found", "hidden_precision")


def write_report(data: Path, split: Split, count: int, config: Config, out: Path) -> str:
    """Returns the text of `report.md`."""
    contenders = Contenders(config)
    study = run_study(data, split, count, contenders)
    # Scenes of middling size show their hidden objects best.
    shown = sorted(study.hard_cases, key=lambda case: abs(len(case[1].objects) - 9))
    figures = {
        2: ("Stability scores", charts.stability_scores(study.scores, contenders.library.names)),
        3: ("Agreement with the image, on all heaps", charts.visual_consistency(study)),
        4: ("Hidden objects by the size of the heap", charts.hidden_by_size(study)),
        5: ("Instability on hard heaps", charts.instability(study)),
        6: ("The paper's generator, with one input varied", galleries.sweeps(shown[0], contenders)),
        7: ("Hard heaps, from behind", galleries.gallery(shown, contenders)),
        8: ("Reliability of the probabilities of `full`", charts.reliability(study)),
    }
    scorer, heaps, hard = study.scores.summary(), len(study.heap_cases), len(study.hard_cases)
    near, near_centre = study.peak_hits
    parts = [
        "# The paper's experiments",
        f"On the {split} split. Brackets hold {CONFIDENCE:.0%} intervals over frames.",
        f"The scorer's AUC on {scorer['scenes']} scenes is {scorer['auc']:.3f}, and "
        f"{scorer['auc_at_equal_count']:.3f} among scenes of equal object count. The `full` "
        f"generator peaks within 5 cm of a hidden object in {near:.0%} of hard heaps, and "
        f"within 5 cm of its centre in {near_centre:.0%}.",
        _table(f"{heaps} heaps", study.heaps, (*_LOOKS, "false_alarm")),
        _table(f"{hard} hard heaps", study.hard["mujoco"], (*_LOOKS, "supports_found")),
        *(_table(f"Hard heaps in {name}", own, _PHYSICS) for name, own in study.hard.items()),
        _table("Ablation, on hard heaps in MuJoCo", study.ablations, _ABLATED),
        "Mean milliseconds a frame: "
        + ", ".join(f"{name} {_mean_ms(own):.0f}" for name, own in study.ablations.items())
        + ".",
    ]
    for number, (title, figure) in figures.items():
        figure.savefig(out / f"figure_{number}.png", dpi=100)
        parts.append(f"## Figure {number}: {title}\n\n![{title}](figure_{number}.png)")
    document = {
        "format": FORMAT,
        "settings": {"data": str(data), "split": split, "config": config.model_dump()},
        "scorer": scorer,
        "peak_hits": near_centre,
        "peak_hits_object": near,
        "ablations": _estimates(study.ablations),
        "heaps": _estimates(study.heaps),
        "hard": {engine: _estimates(tallies) for engine, tallies in study.hard.items()},
    }
    text = "\n\n".join(parts) + "\n"
    write_atomically(out / "report.json", json.dumps(document, indent=1).encode())
    write_atomically(out / "report.md", text.encode())
    return text


def _mean_ms(tallies: list[Tally]) -> float:
    return sum(tally["ms"] for tally in tallies) / len(tallies)


def _estimates(tallies: Tallies) -> dict[str, object]:
    return {
        name: {measure: found._asdict() for measure, found in estimate(own).items()}
        for name, own in tallies.items()
    }


def _table(title: str, tallies: Tallies, measures: tuple[str, ...]) -> str:
    rows = [["", *(f"`{measure}`" for measure in measures)], ["---"] * (len(measures) + 1)]
    for name, own in tallies.items():
        estimates = estimate(own)
        rows.append([name, *(format_estimate(m, estimates.get(m)) for m in measures)])
    return f"## {title}\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows)
