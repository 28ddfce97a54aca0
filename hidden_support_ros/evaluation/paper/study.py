"""The numbers behind the report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from hidden_support_ros._util.arrays import Flags, Floats, Ints
from hidden_support_ros.evaluation.judges import Judge, open_judge
from hidden_support_ros.evaluation.paper.contenders import Answerer, Contenders
from hidden_support_ros.evaluation.simulated import Selection, write_frames
from hidden_support_ros.evaluation.tally import Comparison, Tally, tolerance_for
from hidden_support_ros.evaluation.truth import Truth, read_truth
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.imagination.calibration import HIDDEN_DISTANCE
from hidden_support_ros.inputs.frame_folder import read_frame
from hidden_support_ros.networks.weights import shipped_weights
from hidden_support_ros.objects.library import Library
from hidden_support_ros.training.scoring import (
    area_under_curve,
    load_scorer,
    score_scenes,
    subsample,
)
from hidden_support_ros.training.shards import Split, read_scenes

ENGINES = ("mujoco", "pybullet")
_SCORED_PER_FRAME = 30

Case = tuple[Frame, Truth]
Tallies = dict[str, list[Tally]]  # by contender, one per case


@dataclass(frozen=True, eq=False)
class Scores:
    """The stability scorer on held-out scenes."""

    values: Floats
    stable: Flags
    counts: Ints  # a row per scene of how many objects of each class it has

    @property
    def sizes(self) -> Ints:
        return np.asarray(self.counts.sum(axis=1))

    def summary(self) -> dict[str, float]:
        return {
            "scenes": len(self.values),
            "auc": area_under_curve(self.values, self.stable),
            "auc_at_equal_count": area_under_curve(self.values, self.stable, self.sizes),
        }


@dataclass(frozen=True, eq=False)
class Study:
    heap_cases: list[Case]
    hard_cases: list[Case]
    heaps: Tallies  # without physics
    hard: dict[str, Tallies]  # by engine
    scores: Scores
    ablations: Tallies  # on the hard heaps, in MuJoCo
    # The shares of hard heaps where the full generator peaks near a hidden object, and its centre.
    peak_hits: tuple[float, float]


def run_study(data: Path, split: Split, count: int, contenders: Contenders) -> Study:
    library, seed = contenders.library, contenders.config.seed
    with ExitStack() as stack:
        judges = {engine: stack.enter_context(open_judge(engine)) for engine in ENGINES}
        heap_cases, hard_cases = (
            _stored_cases(selection, count, library, judges["mujoco"])
            for selection in (
                Selection(data, "heaps", split, seed=seed),
                Selection(data, "hard", split, seed=seed),
            )
        )
        heaps = _tallies(heap_cases, contenders.answerers, library, {"none": None})["none"]
        hard = _tallies(hard_cases, contenders.answerers, library, judges)
        ablated = _tallies(hard_cases, contenders.ablations(), library, {"": judges["mujoco"]})[""]
    ablations = {"full": hard["mujoco"]["full"], **ablated}
    peaks = np.mean([_peak_hits(case, contenders) for case in hard_cases], axis=0).tolist()
    scores = _scores(data, split, _SCORED_PER_FRAME * count, library)
    return Study(heap_cases, hard_cases, heaps, hard, scores, ablations, tuple(peaks))


def _stored_cases(selection: Selection, count: int, library: Library, judge: Judge) -> list[Case]:
    """Through frame folders, like `--simulate`: they round the depth, which changes answers."""
    with TemporaryDirectory() as parent:
        folders = write_frames(selection, count, library, judge, Path(parent))
        return [(read_frame(folder), read_truth(folder)) for folder in folders.values()]


def _tallies(
    cases: Sequence[Case],
    answerers: Mapping[str, Answerer],
    library: Library,
    judges: Mapping[str, Judge | None],
) -> dict[str, Tallies]:
    found: dict[str, Tallies] = {engine: defaultdict(list) for engine in judges}
    for frame, truth in tqdm(cases, "compare", unit="frame", disable=None):
        for name, answer in answerers.items():
            scene = answer(frame, truth)
            comparison = Comparison(frame, truth, scene, library, tolerance_for(frame))
            static = comparison.tally(None) | {"ms": scene.timing_ms.get("total", 0.0)}
            for engine, judge in judges.items():
                found[engine][name].append(static | (comparison.physics(judge) if judge else {}))
    return found


def _peak_hits(case: Case, contenders: Contenders) -> tuple[bool, bool]:
    frame, truth = case
    seen = contenders.observe(frame)
    peak = contenders.peak(seen)
    hidden = [
        body.moved(seen.table_from_camera)
        for body, item in zip(truth.bodies(contenders.library), truth.objects, strict=True)
        if item.hidden
    ]
    to_object = min(signed_distances(model.field, pose, peak[None])[0] for model, pose in hidden)
    to_centre = min(float(np.linalg.norm(body.centre - peak)) for body in hidden)
    return to_object < HIDDEN_DISTANCE, to_centre < HIDDEN_DISTANCE


def _scores(data: Path, split: Split, count: int, library: Library) -> Scores:
    card, scorer = load_scorer(shipped_weights("scorer"))
    scenes = subsample(read_scenes(data, "stability", split, library), count)
    counts = [[scene.models.count(model) for model in library] for scene in scenes]
    stable = np.array([scene.stable for scene in scenes])
    return Scores(score_scenes(scorer, card, scenes, library), stable, np.array(counts))
