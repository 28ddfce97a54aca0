from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import resting

from hidden_support_ros import Alternative, Scene, SceneObject
from hidden_support_ros.cli.main import main
from hidden_support_ros.geometry.poses import LEVEL, about_z, make_pose, unit
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.lift import MAX_TILT
from hidden_support_ros.planning.freeing import picks_to_free
from hidden_support_ros.planning.picks import SAFE, plan
from hidden_support_ros.planning.risk import probability
from hidden_support_ros.planning.sweeps import CLEAR, DEEP, DEPTH, OVERLAP, Sweeper


def box(size, centre):
    return Box(make_pose(translation=centre), np.array(size, float)).body


def wall(size, centre):
    return SceneObject(
        "wall", "unknown", "unknown", box(size, centre).pose, 1, size=size, fixed=True
    )


def can_at(library, x=0.0, z=0.0):
    model = library["007_tuna_fish_can"]
    upright = model.resting_poses[model.resting_poses[:, 2, 2].argmax()]
    return Body(model, make_pose(translation=[x, 0, z]) @ upright)


def sweep(library, bodies, direction):
    """Of the first body, against the second."""
    library = library.serving(bodies)
    return Sweeper(Layout.of(bodies, library), library)(0, np.array([direction]))[0, 1]


def scene_of(bodies, names=None):
    names = names or [str(index) for index in range(len(bodies))]
    objects = (
        SceneObject(name, "visible", model.name, pose, 1.0)
        for name, (model, pose) in zip(names, bodies, strict=True)
    )
    return Scene(np.eye(4), tuple(objects), np.eye(4))


@pytest.fixture(scope="module")
def stack(demo):
    return scene_of(demo.bodies[:4], ["can", "plate", "apple", "box"])


def test_a_stack_is_taken_from_the_top(stack, library):
    scene = plan(stack, library)
    assert [name for name in scene.pick_order if name != "box"] == ["apple", "plate", "can"]
    assert {link[:2] for link in scene.supports} == {("can", "plate"), ("plate", "apple")}
    assert [item.disturbs > SAFE for item in scene.objects] == [True, True, False, False]
    assert set(scene["plate"].would_move) == {"apple"}
    assert scene["apple"].lift == pytest.approx(LEVEL)
    assert set(scene["can"].would_move) == {"plate", "apple"}
    assert scene["can"].picks_to_free == ("apple", "plate", "can")
    assert scene["box"].picks_to_free == ("box",)


def test_an_alternative_counts_by_its_weight(stack, library):
    _, plate, *_ = stack.objects
    aside = stack.objects[0].moved(np.eye(4) + 0.5 * np.eye(4, k=3))
    best = replace(
        stack, objects=stack.objects[:2], alternatives=(Alternative(0.3, (aside, plate)),)
    )
    scene = plan(best, library)
    assert scene["can"].disturbs == pytest.approx(0.7, abs=0.07)
    assert scene.supports[0].probability == pytest.approx(0.7, abs=0.05)


def test_what_the_robot_holds_is_not_disturbed(stack, library):
    can = plan(stack, library, held=["plate", "apple"])["can"]
    assert (can.disturbs < 0.2, can.would_move) == (True, {})


@given(st.floats(-0.01, 0.02), st.floats(0.001, 0.14), st.floats(0, 6))
def test_a_sweep_measures_how_far_an_overhang_reaches_into_the_way(library, reach, above, turn):
    cube, slab = box([0.06] * 3, [0, 0, 0]), box([0.1] * 3, [0.08 - reach, 0.01, 0.08 + above])
    found = sweep(library, [body.moved(about_z(turn)) for body in (cube, slab)], LEVEL)
    if above < 0.12:
        assert found[DEPTH] == pytest.approx(np.clip(reach, -CLEAR, DEEP), abs=0.003)
    assert found[OVERLAP] > 0 if reach > 0.001 else found[OVERLAP] == 0 or reach >= 0


def test_a_sweep_ignores_what_is_beneath_or_out_of_reach_and_finds_a_thin_shell(demo, library):
    can, plate, apple = demo.bodies[:3]
    assert sweep(library, [apple, plate], LEVEL)[OVERLAP] == 0
    assert sweep(library, [plate, can], LEVEL)[OVERLAP] == 0
    assert sweep(library, [can, plate], LEVEL)[OVERLAP] > 0.03
    far = plate.moved(make_pose(translation=[0, 0, 0.17]))
    assert sweep(library, [can, far], LEVEL)[DEPTH] == -CLEAR


def test_an_object_under_a_ledge_is_drawn_out_sideways_and_one_under_a_lid_not_at_all(library):
    def planned(obstacle):
        scene = scene_of([can_at(library)], ["can"])
        return plan(replace(scene, objects=(*scene.objects, obstacle)), library)

    scene = planned(ledge := wall((0.3, 0.6, 0.01), [0.15, 0, 0.09]))
    assert scene["can"].lift[0] < -0.3
    assert sweep(library, [can_at(library), ledge.body(library)], scene["can"].lift)[DEPTH] < 0
    assert (scene["can"].picks_to_free, scene.pick_order) == (("can",), ("can",))
    assert scene["wall"].lift is scene["wall"].disturbs is None
    assert planned(wall((0.6, 0.6, 0.004), [0, 0, 0.06]))["can"].picks_to_free is None


def test_a_lift_avoids_an_overhang_that_does_not_touch(library):
    post, cover = can_at(library, 0.1), library["029_plate"]
    upper = can_at(library, 0.1, 2 * post.centre[2])
    flat = cover.resting_poses[cover.resting_poses[:, 2, 2].argmax()]
    plate = Body(cover, make_pose(translation=[0.1, 0, 4 * post.centre[2]]) @ flat)
    scene = plan(scene_of([can_at(library, -0.04), post, upper, plate]), library)
    assert scene["0"].lift[0] < -0.2
    assert scene["0"].disturbs < 0.2


def test_a_doubtful_pose_is_a_riskier_pick(library):
    scene = scene_of([can_at(library), can_at(library, 0.3)])
    unsure = replace(scene.objects[0], probability=0.2)
    scene = plan(replace(scene, objects=(unsure, scene.objects[1])), library)
    assert scene["0"].disturbs > 2 * scene["1"].disturbs
    assert scene.pick_order == ("1", "0")


def test_every_object_of_a_heap_gets_a_lift_within_the_cone_around_gravity(heaps, library):
    up = unit(np.array([0.1, 0, 1]))
    for heap in heaps:
        scene = plan(scene_of(heap), library, up=up)
        assert sorted(scene.pick_order) == sorted(item.id for item in scene.objects)
        for item in scene.objects:
            assert np.linalg.norm(item.lift) == pytest.approx(1)
            assert item.lift @ up > np.cos(MAX_TILT)
            assert max(item.would_move.values(), default=0) <= item.disturbs <= 1
            assert item.picks_to_free is None or scene[item.picks_to_free[0]].disturbs < SAFE


@given(st.integers(0, 10_000))
def test_the_picks_that_free_an_object_are_safe_and_none_is_needless(seed):
    rng, count = np.random.default_rng(seed), 6
    hazards = rng.exponential(1, (count, count)) * (rng.random((count, count)) < 0.35)
    np.fill_diagonal(hazards, 0)
    risks = probability(hazards.sum(axis=1))
    freed = picks_to_free(hazards, risks, range(count), np.ones(count, bool))

    def is_safe(picks):
        left = (np.delete(hazards[pick], picks[:n]).sum() for n, pick in enumerate(picks))
        return all(probability(each) < SAFE for each in left)

    ways = (way for length in range(count) for way in permutations(range(count), length + 1))
    assert set(freed) == {way[-1] for way in ways if is_safe(list(way))}
    for target, picks in freed.items():
        assert picks[-1] == target
        assert is_safe(picks)
        assert not any(is_safe(picks[:n] + picks[n + 1 :]) for n in range(len(picks) - 1))


def test_the_command_line_says_how_to_free_an_object(tmp_path, demo, capsys):
    write_frame(demo.frame, tmp_path / "heap")
    command = ["imagine", str(tmp_path / "heap"), "--out", str(tmp_path / "out"), "--free"]
    assert main([*command, "hidden_1"]) == 0
    assert capsys.readouterr().out == "heap: apple_1 plate_1 hidden_1\n"
    assert main([*command, "spoon_1"]) == 2
    assert "there are plate_1" in capsys.readouterr().err.replace("cracker_box_1, ", "")


def test_a_doubtful_top_is_not_left_for_what_lies_half_under_it(library):
    """Its own risk stays whenever it is taken, so taking the lower can first only adds risk."""
    alone, lower, upper = can_at(library, 0.4), can_at(library), can_at(library, 0.1)
    plate = resting(library["029_plate"], 0.1, z=2 * upper.centre[2], up=2)
    scene = scene_of([alone, lower, upper, plate], ["alone", "lower", "post", "plate"])
    objects = (*scene.objects[:3], replace(scene["plate"], probability=0.1))
    assert plan(replace(scene, objects=objects), library).pick_order[:2] == ("alone", "plate")


def test_a_scrap_that_is_never_a_safe_pick_comes_last(library):
    scene = scene_of([can_at(library, x) for x in (0, 0.2, 0.4)])
    pose = make_pose(translation=[0.6, 0, 0.1])
    scrap = SceneObject("scrap", "unknown", "unknown", pose, 1.0, size=(0.015,) * 3)
    scene = plan(replace(scene, objects=(*scene.objects, scrap)), library)
    assert scene["scrap"].disturbs > SAFE
    assert scene.pick_order[-1] == "scrap"
