from dataclasses import replace

import numpy as np
import pytest

from hidden_support_ros import Scene, SceneObject
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.judges import displacements, open_judge
from hidden_support_ros.evaluation.measures import measure
from hidden_support_ros.evaluation.picks import Clearing
from hidden_support_ros.evaluation.quick_lifts import QuickLifts
from hidden_support_ros.evaluation.tally import Comparison
from hidden_support_ros.evaluation.truth import truth_of
from hidden_support_ros.geometry.poses import LEVEL, make_pose, unit
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.lift import MOVED
from hidden_support_ros.planning.picks import SAFE, plan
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


@pytest.mark.parametrize("engine", ["mujoco", "pybullet"])
def test_a_judge_lifts_a_plate_with_the_apple_on_it(demo, engine):
    can, plate, apple = bodies = demo.bodies[:3]
    with open_judge(engine) as judge:
        still, carried = displacements([can, apple], judge.lift(bodies, 1, LEVEL))
        assert np.abs(displacements([can, plate], judge.lift(bodies, 2, LEVEL))).max() < 0.004
    assert np.linalg.norm(still) < 0.003
    assert carried[2] == pytest.approx(0.15, abs=0.01)


def test_quick_lifts_tell_the_same(demo):
    world = QuickLifts(demo.bodies[:3], [])
    moved = [np.flatnonzero(world.lift(index, LEVEL) > MOVED).tolist() for index in (0, 1, 2, 0)]
    assert moved == [[1, 2], [2], [], [1, 2]]


def test_a_lift_is_judged_along_its_own_direction(pipeline):
    bodies = [Box(make_pose(translation=[x, 0, 0.04]), np.full(3, 0.08)).cuboid for x in (0, 0.09)]
    view = photograph(bodies, pipeline.library)
    item = SceneObject("a", "unknown", "unknown", bodies[0].pose, 1, size=(0.08,) * 3, disturbs=0.1)

    def measured(lift, order=("a",)):
        objects = (replace(item, lift=unit(np.array(lift, float))),)
        scene = Scene(view.table_from_camera, objects, np.eye(4), pick_order=order)
        comparison = Comparison(view.frame, truth_of(view, []), scene, pipeline.library, 0.005)
        with open_judge("mujoco") as judge:
            found = measure([Clearing(comparison, judge).tally()])
        return [found[name] for name in ("false_safe", "first_pick_disturbs", "disturbs_accuracy")]

    assert measured([0, 0, 1]) == [0, 0, 0.5]  # the object that the answer lacks is misjudged
    assert measured([1, 0, 1]) == [1, 1, 0]
    assert measured([0, 0, 1], order=()) == [0, 1, 0.5]


def test_risks_agree_with_mujoco_on_heaps_that_are_known(heaps, library):
    verdicts = []
    for heap in heaps:
        world = QuickLifts(heap, [])
        objects = (
            SceneObject(str(index), "visible", model.name, pose, 1.0)
            for index, (model, pose) in enumerate(world.bodies)
        )
        scene = plan(Scene(np.eye(4), tuple(objects), np.eye(4)), library)
        disturbs = {o.id: world.lift(int(o.id), o.lift).max() > MOVED for o in scene.objects}
        assert not disturbs[scene.pick_order[0]]
        verdicts += [(item.disturbs >= SAFE, disturbs[item.id]) for item in scene.objects]
    called, true = np.transpose(verdicts)
    assert 0.2 < true.mean() < 0.8
    assert (called == true).mean() > 0.85
    assert true[~called].mean() < 0.15
