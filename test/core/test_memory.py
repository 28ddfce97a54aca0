from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import CAMERA, CRACKERS, PUDDING, SOUP, block, codes, gaps, resting, view_of

from hidden_support_ros import Config
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.geometry.poses import (
    about_z,
    invert,
    is_rigid,
    look_at,
    make_pose,
    transform,
    turn_between,
)
from hidden_support_ros.memory import Memory
from hidden_support_ros.objects.box import Box
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.still_life import photograph
from hidden_support_ros.simulation.totes import Tote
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


# What is out of view.

STATION = block((0.8, 1.2, 0.15), x=1.2)
REGION = Box(make_pose(translation=[0, 0, 0.15]), np.array([0.8, 0.8, 0.34]))


def at_the_station(library, bodies=()):
    return view_of(library, bodies, [STATION], eye=(1.1, 0, 0.7), target=(1.2, 0, 0.15)).frame


def with_a_stranger(frame):
    names = {key: name.replace("banana", "other") for key, name in frame.label_names.items()}
    return replace(frame, label_names=names)


@pytest.mark.parametrize("region", [None, REGION])
def test_a_look_at_a_higher_place_station_forgets_nothing(look, demo, library, region):
    heap = replace(with_a_stranger(demo.frame), region=region)
    first = look(heap)
    placed = resting(library[SOUP], x=1.2, z=0.15)
    away = look(replace(at_the_station(library, [placed]), region=region))
    assert first.unknown
    assert poses(first).items() <= poses(away).items()
    for item in first.objects:
        assert away[item.id].kind == item.kind
        assert away[item.id].origin == ("imagined" if item.kind == "hidden" else "remembered")
    assert away.pick_order[-len(first.pick_order) :] == first.pick_order
    assert len(away.objects) == len(first.objects) + (region is None)
    back = look(heap)
    assert {i.id for i in back.objects if i.origin == "seen"} == set(first.pick_order)


@pytest.mark.parametrize("region", [None, REGION])
def test_a_picked_object_is_forgotten_although_its_place_is_out_of_view(
    pipeline, demo, library, region
):
    memory, away = Memory(), replace(at_the_station(library), region=region)
    first = pipeline.imagine(replace(demo.frame, region=region), memory)
    memory.forget(["mug_1"])
    for _ in range(2):
        scene = pipeline.imagine(away, memory)
        assert poses(scene).keys() == poses(first).keys() - {"mug_1"}
        assert "mug_1" not in scene.to_json()


def test_a_memory_that_is_reset_knows_nothing_and_gives_new_ids(pipeline, demo, library):
    memory, frame = Memory(), photograph(demo.bodies[5:6], library).frame
    pipeline.imagine(frame, memory)
    memory = Memory(ids_after=memory)
    assert pipeline.imagine(at_the_station(library), memory).objects == ()
    assert list(poses(pipeline.imagine(frame, memory))) == ["mug_2"]


# Errors of the camera's pose.


@pytest.mark.parametrize(("metres", "degrees"), [(0, 0), (0.005, 0), (0.02, 1.5)])
def test_a_hand_eye_error_adds_no_object_and_is_reported(look, demo, library, metres, degrees):
    error = make_pose(translation=[metres, 0, 0]) @ about_z(np.radians(degrees))
    frames = (from_around(demo.bodies, library, side).frame for side in (0, 70, 140, 210))
    first, *later = (
        look(replace(f, world_from_camera=f.world_from_camera @ error)) for f in frames
    )
    for scene in later:
        assert poses(scene).keys() == poses(first).keys()
        assert np.abs(centres(scene, library) - centres(first, library)).max() < 0.003
    assert ("calibration" in codes(later[-1])) == bool(metres)


def test_poses_stay_rigid_when_the_cameras_pose_is_rounded(library):
    pipeline, memory = Pipeline(Config(method="visible")), Memory()
    bodies = [resting(library[PUDDING], x=-0.08), resting(library[SOUP], x=0.08)]
    small = CAMERA.every(4)
    for number in range(40):
        eye = transform(about_z(0.05 * number), np.array([0.0, -0.3, 0.4]))
        frame = take_view(bodies, library, small, look_at(eye, np.zeros(3))).frame
        rounded = replace(frame, world_from_camera=frame.world_from_camera.round(3))
        scene = pipeline.imagine(rounded, memory)
    assert len(scene.objects) == 2
    assert all(is_rigid(item.world_from_object, 1e-6) for item in scene.objects)


# Objects that move.


def centres(scene, library):
    return np.array([scene[name].body(library).centre for name in sorted(poses(scene))])


def slid(bodies, x):
    return [body.moved(make_pose(translation=[x, 0, 0])) for body in bodies]


def test_a_box_that_slides_keeps_its_id_and_its_turn(look, library):
    box = resting(library[CRACKERS], turn=0.4)
    scenes = [look(photograph(slid([box], 0.03 * n), library).frame) for n in range(-3, 3)]
    assert all(list(poses(scene)) == ["cracker_box_1"] for scene in scenes)
    steps = pairwise(scene.objects[0].world_from_object for scene in scenes)
    assert max(np.linalg.norm(turn_between(*step)) for step in steps) < np.radians(3)


@pytest.mark.parametrize(("count", "step"), [(2, 0.03), (7, 0.03), (7, 0.002)])
def test_a_guess_goes_with_its_heap_on_a_conveyor(look, demo, library, count, step):
    views = (photograph(slid(demo.bodies[:count], step * n), library) for n in range(4))
    first, *_, last = (look(view.frame) for view in views)
    assert len(first.hidden) == 1
    assert poses(last).keys() == poses(first).keys()
    moves = centres(last, library) - centres(first, library)
    assert np.abs(moves - [3 * step, 0, 0]).max() < 0.004


def test_a_new_can_does_not_take_the_id_of_a_covered_one(look, demo, library):
    can, plate, *_ = demo.bodies
    look(photograph([can], library).frame)
    scene = look(photograph([can, plate, *slid([can], 0.14)], library).frame)
    assert [item.id for item in scene.hidden] == ["tuna_fish_can_1"]
    assert {item.id for item in scene.visible} == {"plate_1", "tuna_fish_can_2"}


def test_one_that_slid_keeps_its_id_while_its_twins_come_and_go(look, library):
    def ids_at(*places):
        scene = look(photograph([resting(library[SOUP], x) for x in places], library).frame)
        return [i.id for i in sorted(scene.objects, key=lambda i: i.body(library).centre[0])]

    leaving, sliding = ids_at(-0.3, 0.0)
    slid, new = ids_at(-0.08, 0.25)
    assert slid == sliding
    assert new not in (leaving, sliding)


# When an answer is reused.


def test_a_plate_that_the_gripper_lets_go_of_gets_its_support(look, demo, library):
    frame = photograph(demo.bodies[:2], library).frame
    rows, columns = np.nonzero(frame.labels)
    fingers = np.zeros(frame.depth.shape, bool)
    fingers[rows.min() : rows.min() + 8, columns[0] - 8 : columns[0] + 8] = True
    assert not look(replace(frame, robot=fingers)).hidden
    assert len(look(frame).hidden) == 1


def test_an_answer_that_the_deadline_cut_short_is_finished_later(demo):
    hurried, memory = Pipeline(Config.from_flat({"search.deadline": 1e-6})), Memory()
    scene = hurried.imagine(demo.frame, memory)
    assert "unfinished" in codes(scene)
    assert not scene.hidden
    *_, scene = (hurried.imagine(demo.frame, memory) for _ in range(4))
    assert "unfinished" not in codes(scene)
    assert len(scene.hidden) == 1


def test_a_still_noisy_heap_of_many_is_searched_once(library, heaps):
    look = partial(Pipeline(Config.from_flat({"search.rounds": 1})).imagine, memory=Memory())
    bodies = [*slid(heaps[0], -0.3), *heaps[1], *slid(heaps[2][:7], 0.3)]
    frame = view_of(library, bodies, eye=(0, -0.5, 1.0)).frame
    scenes = [look(SensorNoise().apply(frame, np.random.default_rng(s))) for s in range(7)]
    assert ["picks" in scene.timing_ms for scene in scenes] == [True] + 6 * [False]


# Views add up.


def test_poses_improve_with_each_view(library):
    pipeline, memory = Pipeline(Config(method="visible")), Memory()
    names, errors = (PUDDING, SOUP, CRACKERS, "006_mustard_bottle"), []
    bodies = [resting(library[name], 0.16 * n - 0.24, turn=n) for n, name in enumerate(names)]
    for side in range(0, 360, 72):
        noise = SensorNoise(warp=0.002)
        frame = noise.apply(from_around(bodies, library, side).frame, np.random.default_rng(side))
        scenes = pipeline.imagine(frame), pipeline.imagine(frame, memory)
        errors.append([gaps(bodies, scene.objects, library).mean() for scene in scenes])
    alone, together = np.transpose(errors)
    assert together[-1] < 0.8 * alone.mean()


def test_a_doubtful_pose_is_no_surer_for_being_seen_again(library):
    pipeline, memory = Pipeline(Config(method="visible")), Memory()
    glimpse = view_of(library, [resting(library[CRACKERS], x=0.48)]).frame
    first, *later = (pipeline.imagine(glimpse, memory).objects[0].probability for _ in range(3))
    assert first < 0.9
    assert later == [first, first]


def test_a_glimpse_does_not_spoil_a_pose_and_a_good_view_mends_one(library):
    pipeline, memory = Pipeline(Config(method="visible")), Memory()
    box = resting(library[CRACKERS], x=0.48)
    glimpse, whole = (view_of(library, [box], (), (x, -0.3, 0.7), (x, 0, 0.04)) for x in (0, 0.4))
    pipeline.imagine(glimpse.frame, memory)
    for view in (whole, glimpse):
        [item] = pipeline.imagine(view.frame, memory).objects
        assert (item.id, item.origin) == ("cracker_box_1", "seen")
        assert gaps([box], [item], library)[0] < 0.002
        assert item.probability > 0.9


def test_a_parcel_keeps_its_id_and_takes_its_true_size_once_it_shows_whole(look, library):
    def parcel(size, y):
        return Box(make_pose(translation=[0, y, size[2] / 2]), np.array(size)).cuboid

    def answer(*bodies):
        frame = view_of(library, bodies, eye=(0.1, -0.6, 0.5)).with_instances().frame
        return look(replace(frame, labels=0 * frame.labels, label_names={}))

    front, back = parcel((0.3, 0.05, 0.17), -0.09), parcel((0.2, 0.25, 0.09), 0.09)
    first = max(answer(front, back).unknown, key=lambda item: item.world_from_object[1, 3])
    assert sorted(first.size) != pytest.approx(sorted(back.model.box), abs=0.004)
    [whole] = answer(back).objects
    assert whole.id == first.id
    assert sorted(whole.size) == pytest.approx(sorted(back.model.box), abs=0.004)


def test_a_tote_whose_walls_hide_much_of_the_region_can_be_seen_empty(pipeline, library):
    tote = Tote(np.array([0.3, 0.2, 0.2]), 0.01)
    frame = replace(
        view_of(library, [], tote.fixtures, eye=(0, -0.4, 0.45)).frame,
        region=Box(make_pose(translation=[0, 0, 0.11]), tote.inside),
        fixtures=tuple(map(Box.of, tote.fixtures)),
    )
    assert not codes(pipeline.imagine(frame))


@given(st.lists(st.tuples(st.floats(0, 360), st.floats(-0.6, 0.6)), min_size=2, max_size=4))
def test_no_path_of_the_camera_changes_an_id_or_loses_a_still_object(library, path):
    pipeline, memory = Pipeline(Config(method="visible")), Memory()
    bodies = [resting(library[SOUP], x) for x in (-0.12, 0.12)] + [resting(library[PUDDING], y=0.2)]
    scenes = []
    for side, aim in [(0, 0), *path]:
        eye = transform(about_z(np.radians(side)), np.array([0.0, -0.25, 0.8]))
        view = take_view(bodies, library, CAMERA.every(2), look_at(eye, np.array([aim, 0, 0])))
        scenes.append(pipeline.imagine(view.frame, memory))
    assert len(scenes[0].objects) == 3
    assert poses(scenes[-1]).keys() == poses(scenes[0]).keys()
    assert centres(scenes[-1], library) == pytest.approx(centres(scenes[0], library), abs=0.004)


def test_a_floor_that_was_seen_beats_a_given_height_that_is_a_little_off(pipeline, demo, library):
    memory, frame = Memory(), replace(demo.frame, floor_height=0.009)
    empty = take_view([], library, frame.camera, frame.world_from_camera).frame
    pipeline.imagine(replace(empty, floor_height=0.009), memory)
    scene = pipeline.imagine(replace(frame, depth=frame.depth * (frame.labels > 0)), memory)
    assert scene.world_from_table[2, 3] == pytest.approx(0, abs=0.001)
