"""Floors on the visible poses in totes, and in heaps with no class masks."""

from functools import cache
from pathlib import Path

import pytest

from hidden_support_ros import Config
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.judges import open_judge
from hidden_support_ros.evaluation.measures import measure
from hidden_support_ros.evaluation.simulated import Selection, simulate_frames, write_parts
from hidden_support_ros.evaluation.tally import Comparison, tolerance_for
from hidden_support_ros.objects.library import Library
from hidden_support_ros.pipeline import Pipeline

DATA = Path(__file__).parents[2] / "data"
COUNTS = {"totes": 5, "packed": 6, "heaps": 12}
# The least pose_recall and sure_recall, and the most ghosts and sure_and_wrong.
BOUNDS = {
    ("totes", "classes"): (0.86, 0.88, 0.05, 0.08),
    ("totes", "none"): (0.85, 0.88, 0.05, 0.04),
    ("packed", "classes"): (0.9, 0.88, 0.05, 0.05),
    ("packed", "instances"): (0.92, 0.75, 0.03, 0.03),
    ("heaps", "instances"): (0.92, 0.95, 0.05, 0.03),
    ("heaps", "none"): (0.9, 0.9, 0.04, 0.03),
}


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    @cache
    def simulate(kind):
        folder = "" if kind == "heaps" else tmp_path_factory.mktemp(kind)
        if folder:
            write_parts(kind, folder)
        selection = Selection(DATA, kind, "validation", seed=7, inputs=Inputs("both"))
        with open_judge("pybullet") as judge:
            library = Library.load(str(folder))
            return str(folder), list(simulate_frames(selection, COUNTS[kind], library, judge))

    return simulate


@pytest.mark.parametrize(("kind", "masks"), BOUNDS)
def test_poses_reach_the_floors(simulated, kind, masks):
    folder, cases = simulated(kind)
    tallies = []
    for frame, truth in cases:
        present = ",".join({item.class_name for item in truth.objects}) if folder else ""
        pipeline = Pipeline(Config(method="visible", library=folder, classes=present))
        scene = pipeline.imagine(Inputs(masks).of(frame, truth, pipeline.library))
        tolerance = tolerance_for(frame, truth)
        tallies.append(Comparison(frame, truth, scene, pipeline.library, tolerance).poses())
    found = measure(tallies)
    recall, sure, ghosts, wrong = BOUNDS[kind, masks]
    assert found["pose_recall"] >= recall
    assert found["sure_recall"] >= sure
    assert found["ghosts"] <= ghosts
    assert found["sure_and_wrong"] <= wrong
