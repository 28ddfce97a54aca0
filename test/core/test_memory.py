from dataclasses import replace

import numpy as np
import pytest
from scenes import view_of

from hidden_support_ros.cell.survey import observe
from hidden_support_ros.geometry.poses import about_z, invert, look_at, make_pose, transform
from hidden_support_ros.memory import Memory
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.still_life import photograph
from hidden_support_ros.simulation.views import take_view


@pytest.fixture
def look(pipeline):
    memory = Memory()
    return lambda frame: pipeline.imagine(frame, memory)


def from_around(bodies, library, degrees):
    """As the demo is seen, but from another side."""
    eye = transform(about_z(np.radians(degrees)), np.array([0.0, -0.42, 0.66]))
    return view_of(library, bodies, eye=eye, target=(0.0, 0.03, 0.04))


def poses(scene):
    return {item.id: item.world_from_object.round(9).tolist() for item in scene.objects}


@pytest.mark.parametrize("is_posed", [True, False])
def test_an_unchanged_heap_gives_the_same_answer_whatever_the_noise(look, demo, is_posed):
    frame = demo.frame if is_posed else replace(demo.frame, world_from_camera=None)
    first, *later = (look(SensorNoise().apply(frame, np.random.default_rng(s))) for s in range(6))
    assert first.hidden
    assert all(poses(scene) == poses(first) for scene in later)


def test_a_moved_object_keeps_its_id_and_its_turn_and_the_guess_stays(look, demo, library):
    first, bodies = look(demo.frame), list(demo.bodies)
    slide = make_pose(translation=[0.05, 0, 0])
    bodies[4] = bodies[4].moved(slide)
    second = look(photograph(bodies, library).frame)
    assert poses(second).keys() == poses(first).keys()
    bottle = "mustard_bottle_1"
    expected = slide @ first[bottle].world_from_object
    assert second[bottle].world_from_object == pytest.approx(expected, abs=0.03)
    assert second["hidden_1"].world_from_object == pytest.approx(
        first["hidden_1"].world_from_object, abs=1e-6
    )


def test_an_object_that_is_covered_is_remembered_until_its_place_is_seen_empty(look, demo, library):
    can, plate, *_ = demo.bodies
    [seen] = look(photograph([can], library).frame).objects
    [covered] = look(photograph([can, plate], library).frame).hidden
    assert (covered.id, covered.class_name) == (seen.id, seen.class_name)
    assert covered.world_from_object == pytest.approx(seen.world_from_object, abs=1e-6)
    assert covered.probability > 0.9
    assert [item.id for item in look(photograph([can], library).frame).visible] == [seen.id]
    assert look(photograph([], library).frame).objects == ()


def test_a_frame_that_lost_its_labels_forgets_nothing(look, demo):
    first = look(demo.frame)
    assert poses(look(replace(demo.frame, label_names={}))).keys() == poses(first).keys()
    assert {item.id for item in look(demo.frame).visible} == {item.id for item in first.visible}


def test_a_new_viewpoint_replaces_a_guess_by_what_is_there(look, demo, library):
    first = look(demo.frame)
    low = look_at(np.array([0.0, -0.7, 0.07]), np.array([0.0, 0.0, 0.03]))
    second = look(take_view(demo.bodies, library, demo.frame.camera, low).frame)
    assert not second.hidden
    assert poses(second).keys() == poses(first).keys() - {"hidden_1"} | {"tuna_fish_can_1"}


def test_nothing_is_expected_in_space_that_any_view_saw_empty(look, demo, library):
    look(demo.frame)
    frame = from_around(demo.bodies, library, 180).frame
    grid = look(frame).hidden_occupancy
    assert len(grid.centres)
    for each in (demo.frame, frame):
        seen = observe(each, library, np.random.default_rng(0))
        table_from_world = seen.table_from_camera @ invert(each.world_from_camera)
        assert seen.shows_empty(transform(table_from_world, grid.positions)).mean() < 0.03


def test_an_id_is_never_given_twice(look, demo, library):
    mug = demo.bodies[5]
    frames = [photograph(bodies, library).frame for bodies in ([mug], [], [mug])]
    assert [list(poses(look(frame))) for frame in frames] == [["mug_1"], [], ["mug_2"]]
