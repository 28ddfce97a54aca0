"""Floors on the accuracy of the whole pipeline. docs/developing.md says how they are set."""

from pathlib import Path

import numpy as np
import pytest

from hidden_support_ros.evaluation.judges import open_judge
from hidden_support_ros.evaluation.measures import measure
from hidden_support_ros.evaluation.simulated import as_sensed
from hidden_support_ros.evaluation.tally import Comparison, tolerance_for
from hidden_support_ros.evaluation.truth import truth_of
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.still_life import photograph
from hidden_support_ros.simulation.views import random_view
from hidden_support_ros.training.shards import finished_heaps, read_scenes

pytest.importorskip("mujoco")

DATA = Path(__file__).parents[2] / "data"
# Validation heaps of 6 to 11 objects that stand in MuJoCo, with a view in which two or more
# supporters show no pixel. They are the first that were found, whatever the pipeline makes of them.
HEAPS = [  # the heap's number, the view's seed, and the hidden supporters
    (288, 2, (1, 4)),
    (328, 0, (0, 1)),
    (838, 0, (0, 3)),
    (848, 0, (0, 1)),
    (868, 16, (0, 2)),
    (878, 14, (2, 4)),
    (918, 5, (2, 5)),
    (928, 8, (0, 1, 4)),
    (1018, 7, (2, 3)),
    (1218, 17, (0, 2)),
    (1268, 9, (0, 2, 5)),
    (1548, 2, (1, 2)),
    (1918, 2, (1, 2)),
    (2028, 19, (0, 3)),
    (2048, 0, (1, 3)),
    (2258, 6, (0, 2)),
    (2288, 7, (0, 3)),
    (2318, 23, (2, 6)),
    (2328, 6, (3, 6)),
    (2408, 0, (0, 1, 2)),
]
# Measured over 4 or 5 seeds. One heap is 0.05 of holds, and one supporter 0.023 of its measure.
#                   pose_recall   holds          supports_found
# clean             0.98 to 1     0.75 to 0.80   0.47 to 0.58
# noisy             0.99 to 1     0.65 to 0.85   0.42 to 0.56
# crippled, clean   0.99 to 1     0.50 to 0.55   0.40 to 0.44
# crippled, noisy   1             0.40 to 0.60   0.35 to 0.42
FLOORS = {
    "clean": {"pose_recall": 0.96, "holds": 0.65, "supports_found": 0.45},
    "noisy": {"pose_recall": 0.96, "holds": 0.55, "supports_found": 0.34},
}


@pytest.fixture(scope="module")
def hard(library):
    """Frames with their truth, by the keys of FLOORS."""
    stored = finished_heaps(read_scenes(DATA, "heaps", "validation", library))
    heaps, cases = {scene.heap: scene for scene in stored}, {"clean": [], "noisy": []}
    for number, seed, supporters in HEAPS:
        rng = np.random.default_rng([number, seed])
        view = random_view(heaps[number].bodies, library, rng)
        assert all(view.hidden[index] for index in supporters), "the data or the views changed"
        truth = truth_of(view, supporters)
        for kind, own in cases.items():
            own.append((as_sensed(view, kind == "noisy", rng), truth))
    return cases


@pytest.fixture(scope="module")
def two_supports(demo, library):
    """Two plates, each on a can that it hides, too far apart for one object to bear both."""
    shifts = [make_pose(translation=[x, 0, 0]) for x in (-0.15, 0.15)]
    view = photograph([body.moved(shift) for shift in shifts for body in demo.bodies[:2]], library)
    assert view.hidden == [True, False, True, False]
    return [(view.frame, truth_of(view, supporters=[0, 2]))]


def measured(pipeline, cases):
    with open_judge("mujoco") as judge:
        return measure(
            [
                Comparison(
                    frame, truth, pipeline.imagine(frame), pipeline.library, tolerance_for(frame)
                ).tally(judge)
                for frame, truth in cases
            ]
        )


def below(floors, found):
    return {name: found[name] for name, floor in floors.items() if found[name] < floor}


@pytest.mark.parametrize("kind", FLOORS)
def test_hard_heaps_reach_the_floors(pipeline, hard, kind):
    assert below(FLOORS[kind], measured(pipeline, hard[kind])) == {}


def test_two_supports_are_both_found(pipeline, two_supports):
    found = measured(pipeline, two_supports)
    assert (found["pose_recall"], found["holds"], found["supports_found"]) == (1, 1, 1)


# The floors must be able to fail. Only what follows knows the inside of the search.


@pytest.fixture
def crippled(monkeypatch):
    """A search with no PyBullet, without three of its five moves, and with one guess at most."""
    from hidden_support_ros.imagination import explainer, moves, search

    monkeypatch.setattr(search, "_MAX_GUESSES", 1)
    for move in ("reposed", "steadied", "settled"):
        monkeypatch.setattr(moves.Moves, move, lambda *_, **__: iter(()))
    return Pipeline(parts=explainer.Parts(simulation=False))


def test_a_crippled_search_fails_the_floors(crippled, hard):
    """On the clean frames: with noise, seeds differ too much for it to fail with every one."""
    failed = below(FLOORS["clean"], measured(crippled, hard["clean"]))
    assert set(failed) == {"holds", "supports_found"}


def test_a_crippled_search_finds_one_support_of_two(crippled, two_supports):
    found = measured(crippled, two_supports)
    assert (found["holds"], found["supports_found"]) == (0, 0.5)
