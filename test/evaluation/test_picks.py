from dataclasses import replace

import pytest

from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.judges import open_judge
from hidden_support_ros.evaluation.measures import measure
from hidden_support_ros.evaluation.picks import Clearing
from hidden_support_ros.evaluation.tally import Comparison
from hidden_support_ros.evaluation.truth import truth_of
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.model import Body
from hidden_support_ros.simulation.still_life import photograph


@pytest.fixture(scope="module")
def clearing(pipeline):
    """For the answer to a small box on a large one, with changes."""
    large, small = pipeline.library["003_cracker_box"], pipeline.library["008_pudding_box"]
    below = Body(large, large.resting_poses[0])
    above = Body(small, make_pose(translation=[0, 0, 2 * below.centre[2]]) @ small.resting_poses[0])
    view = photograph([below, above], pipeline.library)
    scene, truth = pipeline.imagine(view.frame), truth_of(view, [])
    with open_judge("pybullet") as judge:
        yield lambda change=lambda scene: scene: Clearing(
            Comparison(view.frame, truth, change(scene), pipeline.library, 0.005), judge
        )


def test_a_right_answer_disturbs_nothing_with_one_look_or_many(clearing, pipeline):
    tally = clearing().tally() | clearing().closed_loop(pipeline, Inputs())
    assert measure([tally])["disturbs_accuracy"] == 1
    assert tally["disturbing_picks"] == tally["disturbing_closed_loop"] == 0


def test_a_wrong_order_and_a_wrong_risk_are_counted(clearing):
    def reckless(scene):
        objects = tuple(replace(item, disturbs=0.0) for item in scene.objects)
        return replace(scene, objects=objects, pick_order=scene.pick_order[::-1])

    tally = clearing(reckless).tally()
    assert (tally["disturbing_picks"], tally["disturbing_highest_first"]) == (1, 0)
    assert measure([tally])["disturbs_accuracy"] == 0.5
