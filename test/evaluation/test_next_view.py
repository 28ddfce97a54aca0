import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hidden_support_ros import Config, InputError
from hidden_support_ros.config import NextViewConfig
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.next_views import revealed, second_look
from hidden_support_ros.evaluation.tally import Comparison
from hidden_support_ros.evaluation.truth import truth_of
from hidden_support_ros.geometry.poses import is_rigid, look_at, make_pose
from hidden_support_ros.objects.box import Box
from hidden_support_ros.planning.next_view import next_view
from hidden_support_ros.scene import NextView, Scene
from hidden_support_ros.simulation.still_life import photograph


@pytest.fixture(scope="module")
def covered(pipeline, library, demo):
    """The demo: a plate over a can."""
    scene = pipeline.imagine(demo.frame)
    return Comparison(demo.frame, truth_of(demo, [0]), scene, library, 0.005)


def looking_from(comparison, *eye):
    view = NextView(look_at(np.array(eye), np.zeros(3)), 1.0) if eye else None
    return replace(comparison, scene=replace(comparison.scene, next_view=view))


def test_only_a_view_that_is_far_and_steep_enough_and_shows_the_support_counts(library, demo):
    can, plate = demo.bodies[:2]
    raised = plate.moved(make_pose(translation=[0, 0, 0.05]))
    view = photograph([can, raised], library)
    truth = truth_of(view, [0])
    truth = truth.model_copy(
        update={"objects": (truth.objects[0].model_copy(update={"hidden": True}), truth.objects[1])}
    )
    comparison = Comparison(view.frame, truth, Scene(view.table_from_camera, ()), library, 0.005)
    eyes = [(0.5, 0, 0.28), (0.25, 0, 0.14), (0.5, 0, 0.1), (0.01, 0, 0.6), ()]
    counts = [revealed(looking_from(comparison, *eye))["supporters_revealed"] for eye in eyes]
    assert counts == [1, 0, 0, 0, 0]


def test_the_next_view_shows_the_support_and_a_second_look_finds_it(covered, pipeline):
    assert revealed(covered) == {"supporters_sought": 1, "supporters_revealed": 1}
    assert second_look(covered, pipeline, Inputs())["supporters_found_after_two"] == 1


def test_with_no_doubt_there_is_no_next_view(pipeline, library, demo):
    scene = pipeline.imagine(photograph(demo.bodies[3:], library).frame)
    assert scene.next_view is None
    assert "next_view" not in json.loads(scene.to_json())


@given(st.floats(0.3, 1.0), st.floats(0, 0.5), st.floats(0, 26), st.floats(0, 60))
def test_the_view_keeps_to_the_settings(covered, library, near, more, low, higher):
    config = NextViewConfig(
        min_range=near, max_range=near + more, min_elevation=low, max_elevation=low + higher
    )
    scene = covered.scene
    pose = next_view(scene, (), [scene.world_from_camera], library, config).world_from_camera
    assert is_rigid(pose, 1e-9)
    assert low - 1e-6 <= np.degrees(np.arcsin(-pose[2, 2])) <= low + higher + 1e-6
    distance = np.linalg.norm(pose[:3, 3] - scene.hidden[0].body(library).centre)
    assert near - 0.03 < distance < near + more + 0.03


def test_the_view_avoids_walls_and_where_the_camera_has_been(covered, library):
    scene, config = covered.scene, NextViewConfig()
    taken = [scene.world_from_camera]
    best = next_view(scene, (), taken, library, config).world_from_camera
    wall = Box(best @ make_pose(translation=[0, 0, 0.2]), np.array([0.3, 0.3, 0.005]))
    for fixtures, poses in (([wall], taken), ((), [*taken, best])):
        other = next_view(scene, fixtures, poses, library, config).world_from_camera
        assert other[:3, 2] @ best[:3, 2] < np.cos(np.radians(12))


def test_settings_that_leave_no_view_are_refused():
    with pytest.raises(InputError, match="min_range"):
        Config.from_flat({"next_view.min_range": 1.0})
