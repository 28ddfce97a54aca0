from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hidden_support_ros import Scene, SceneObject
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.judges import Judge, open_judge
from hidden_support_ros.evaluation.matching import matched, surface_distance
from hidden_support_ros.evaluation.measures import estimate, measure
from hidden_support_ros.evaluation.tally import Comparison
from hidden_support_ros.evaluation.truth import TrueFixture, Truth
from hidden_support_ros.geometry.poses import invert, make_pose, random_rotations
from hidden_support_ros.objects.box import box_model
from hidden_support_ros.objects.model import Body

seeded = settings(derandomize=True, deadline=None, max_examples=20, database=None)
seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def score(view, truth, library, perfect):
    def measures(*objects, judge=None, truth=truth, tolerance=0.005, world=None):
        scene = replace(perfect, objects=objects).moved(np.eye(4) if world is None else world)
        return measure([Comparison(view.frame, truth, scene, library, tolerance).tally(judge)])

    return measures


@pytest.fixture(scope="module", params=["mujoco", "pybullet"])
def judge(request):
    if request.param == "mujoco":
        pytest.importorskip("mujoco")
    with open_judge(request.param) as opened:
        yield opened


def shifted(item, x=0.0, z=0.0):
    pose = make_pose(translation=[x, 0, z]) @ item.world_from_object
    return replace(item, world_from_object=pose)


def box_around(item, library, fixed=False):
    low, high = library[item.class_name].bounds
    pose = item.world_from_object @ make_pose(translation=(low + high) / 2)
    size = tuple((high - low).tolist())
    return SceneObject("unknown_1", "unknown", "unknown", pose, 1.0, size=size, fixed=fixed)


@seeded
@given(seeds)
def test_the_truth_scores_perfectly_in_any_world(score, perfect, seed):
    rng = np.random.default_rng(seed)
    world = make_pose(random_rotations(rng, 1)[0], rng.normal(size=3))
    ones = ["pose_recall", "hidden_count_ratio", "supports_found", "hidden_precision"]
    ones += ["add_s_auc", "clear_recall", "with_physics"]
    zeros = ["ghosts", "depth_error_mm", "mislabelled", "exposed", "needless_unknown"]
    zeros += ["sure_recall", "uncovered", "boxed_in", "wrong_gravity"]
    expected = dict.fromkeys(ones, 1) | dict.fromkeys(zeros, 0) | {"calibration_gap": 0.25}
    assert score(*perfect.objects, world=world) == pytest.approx(expected, abs=2e-3)


@seeded
@given(seeds, st.integers(0, 4), st.integers(0, 4))
def test_matching_finds_as_many_pairs_as_brute_force(seed, rows, spare):
    distances = np.random.default_rng(seed).random((rows, rows + spare))
    most = max(
        sum(distances[row, column] < 0.3 for row, column in enumerate(columns))
        for columns in permutations(range(rows + spare), rows)
    )
    assert matched(distances, 0.3).sum() == matched(distances.T, 0.3).sum() == most


def test_surface_distance_forgives_symmetry_but_not_offset(library):
    can = library["002_master_chef_can"]
    here = Body(can, np.eye(4))
    assert max(surface_distance(here, Body(can, turn)) for turn in can.symmetries) < 0.003
    assert 0.005 < surface_distance(here, Body(can, make_pose(translation=[0.02, 0, 0]))) < 0.02


def test_a_pose_is_right_only_within_the_tolerance(score, perfect):
    can, plate, box = perfect.objects
    raised = (can, shifted(plate, z=0.01), box)
    assert score(*raised)["pose_recall"] == 0.5
    assert score(*raised, tolerance=0.01)["pose_recall"] == 1
    assert score(*raised)["ghosts"] == 0


def test_a_duplicate_or_a_wrong_class_is_a_ghost(score, perfect):
    _, plate, box = perfect.objects
    assert score(plate, plate, box)["ghosts"] == pytest.approx(1 / 3)
    wrong = score(plate, replace(box, class_name="009_gelatin_box"))
    assert (wrong["ghosts"], wrong["pose_recall"]) == (0.5, 0.5)


def test_only_sure_poses_count_as_sure_and_only_half_visible_objects_as_clear(
    score, perfect, truth
):
    can, plate, box = (replace(item, probability=0.9) for item in perfect.objects)
    names = ("clear_recall", "sure_recall", "sure_and_wrong")

    def found(*objects, truth=truth):
        return [score(*objects, truth=truth).get(name) for name in names]

    assert found(shifted(can, x=0.1), plate, box) == [1, 1, 0]
    assert found(plate, replace(box, probability=0.89)) == [1, 0.5, 0]
    assert found(shifted(plate, z=0.01), box) == [0.5, 0.5, 0.5]
    assert found(box, box) == [0.5, 0.5, 0.5]
    assert found() == [0, 0, None]
    covered = truth.objects[1].model_copy(update={"visible_fraction": 0.49})
    partly = truth.model_copy(update={"objects": (covered, truth.objects[2])})
    assert found(box, truth=partly) == found(plate, box, truth=partly) == [1, 1, 0]


def test_masked_pixels_are_covered_by_objects_or_boxes_and_boxed_in_by_lids(
    score, perfect, view, library
):
    _, plate, box = perfect.objects
    share = view.visible_pixels[2] / view.visible_pixels.sum()
    assert score(plate)["uncovered"] == pytest.approx(share)
    assert score()["uncovered"] == 1
    assert score(plate, box_around(box, library))["uncovered"] == 0

    def under_lid(gap):
        """A sheet 1 cm thick, this far over the box."""
        top = np.ptp(library[box.class_name].bounds[:, 2])
        pose = make_pose(translation=[0.3, 0, top + gap + 0.005])
        lid = SceneObject("lid", "unknown", "unknown", pose, 1.0, size=(0.25, 0.25, 0.01))
        found = score(plate, lid)
        return np.array([found["uncovered"], found["boxed_in"]]) / share

    assert under_lid(0.05) == pytest.approx([1, 1])
    assert under_lid(0.005) == pytest.approx([0, 0], abs=0.25)  # its sides show too


def test_masks_come_from_the_truth_if_the_frame_has_none(view, truth, perfect, library):
    bare = Inputs("none").of(view.frame, truth, library)
    scene = replace(perfect, objects=perfect.objects[:2])
    counts = Comparison(bare, truth, scene, library, 0.005).tally(None)
    assert counts["masked_pixels"] == view.visible_pixels.sum()
    assert counts["uncovered_pixels"] == view.visible_pixels[2]


@pytest.mark.parametrize(("degrees", "wrong"), [(9, 0), (11, 1), (90, 1)])
def test_gravity_is_wrong_only_where_physics_is_reported(
    view, truth, perfect, library, degrees, wrong
):
    floor = make_pose(Rotation.from_euler("x", degrees, degrees=True).as_matrix())
    can, plate, _ = perfect.objects
    for objects, has_physics in [((can,), 1), ((replace(plate, disturbs=0.0),), 1), ((plate,), 0)]:
        scene = replace(perfect, objects=objects, world_from_table=floor)
        found = measure([Comparison(view.frame, truth, scene, library, 0.005).gravity()])
        assert found == {"with_physics": has_physics, "wrong_gravity": wrong * has_physics}


def test_an_answer_with_no_floor_is_scored(view, truth, perfect, library, judge):
    scene = Scene.from_json(Scene(perfect.world_from_camera, perfect.visible).to_json())
    for own in (truth, truth.model_copy(update={"table_from_camera": None})):
        found = measure([Comparison(view.frame, own, scene, library, 0.005).tally(judge)])
        assert (found["pose_recall"], found["with_physics"]) == (1, 0)
        assert found["depth_error_mm"] < 0.01


def test_a_true_fixture_bears_objects_and_needs_its_fixed_box(
    score, perfect, truth, view, library, judge
):
    can, plate, box = perfect.objects
    stand = box_around(can, library, fixed=True)
    pose = invert(view.table_from_camera) @ stand.world_from_object
    fixtures = (TrueFixture(size=stand.size, camera_from_object=pose),)
    fixed = truth.model_copy(update={"objects": truth.objects[1:], "fixtures": fixtures})
    found = score(plate, box, stand, judge=judge, truth=fixed)
    assert (found["holds"], found["needless_unknown"]) == (1, 0)
    assert found["shift_mm"] < 3


def test_a_hidden_box_counts_as_a_hidden_support(score, perfect, library, judge):
    can, plate, box = perfect.objects
    found = score(replace(box_around(can, library), kind="hidden"), plate, box, judge=judge)
    assert (found["holds"], found["supports_found"], found["hidden_precision"]) == (1, 1, 1)


def test_a_parcel_needs_no_class_or_library(score, perfect, truth, view, library):
    parcel = box_around(perfect.objects[2], library)
    entry = truth.objects[2].model_dump(exclude={"class_name"}) | {"size": parcel.size}
    entry["camera_from_object"] = invert(view.table_from_camera) @ parcel.world_from_object
    parcels = Truth.model_validate({"objects": [entry]})
    assert score(parcel, truth=parcels)["unknown_covered"] == 1
    assert score(truth=parcels)["unknown_covered"] == 0


def test_a_missing_object_costs_its_pixels(score, perfect, view):
    can, plate, _ = perfect.objects
    found = score(can, plate)
    assert found["mislabelled"] == pytest.approx(view.visible_pixels[2] / view.visible_pixels.sum())
    assert 1 < found["depth_error_mm"] < 10


def test_hidden_objects_match_by_place_alone_and_one_to_one(score, perfect):
    can, plate, box = perfect.objects
    near = shifted(replace(can, class_name="009_gelatin_box", probability=0.9), x=0.01)
    in_the_open = shifted(replace(can, probability=0.2), x=-0.25)
    found = score(plate, box, near, in_the_open)
    assert (found["supports_found"], found["hidden_precision"], found["exposed"]) == (1, 0.5, 0.5)
    assert found["calibration_gap"] == pytest.approx(0.05)
    assert found["brier_skill"] == pytest.approx(1 - (0.1**2 + 0.2**2) / 2 / 0.25)
    assert score(can, can)["hidden_precision"] == 0.5
    assert score(in_the_open)["supports_found"] == 0


def test_a_supporter_is_found_by_any_object_or_loose_box_near_it(score, perfect, library):
    can, plate, box = perfect.objects
    for support in (can, replace(can, kind="visible"), box_around(can, library)):
        assert score(shifted(support, x=0.045), plate, box)["supports_found"] == 1
        assert score(shifted(support, x=0.055), plate, box)["supports_found"] == 0
    assert score(box_around(can, library, fixed=True), plate, box)["supports_found"] == 0


def test_a_seen_object_does_not_pass_for_its_supporter(score, perfect, truth, library):
    can, plate, _ = perfect.objects
    assert np.linalg.norm(can.body(library).centre - plate.body(library).centre) < 0.05
    for cover in (plate, shifted(plate, z=-0.015), box_around(plate, library)):
        assert score(cover)["supports_found"] == 0
        assert score(cover, can)["supports_found"] == 1
    stranger = truth.objects[1].model_copy(update={"class_name": "lid"})
    strange = truth.model_copy(update={"objects": (truth.objects[0], stranger)})
    boxes = [box_around(item, library) for item in (plate, can)]
    assert score(boxes[0], truth=strange)["supports_found"] == 0
    assert score(*boxes, truth=strange)["supports_found"] == 1


def test_only_a_loose_box_holds_an_object_up(score, perfect, library, judge):
    can, plate, box = perfect.objects
    assert score(box_around(can, library), plate, box, judge=judge)["holds"] == 1
    assert score(box_around(can, library, fixed=True), plate, box, judge=judge)["holds"] == 0


def test_the_judge_weighs_a_box_at_300_kilograms_a_cubic_metre():
    given = []
    Judge(lambda bodies, _: given.extend(bodies) or bodies)(
        [Body(box_model((0.1,) * 3), np.eye(4))]
    )
    assert given[0].model.mass == pytest.approx(0.3)
    assert given[0].model.inertia == pytest.approx(np.eye(3) * 0.3 * 0.1**2 / 6)


def test_false_alarms_count_only_where_nothing_is_unseen(score, perfect, truth):
    plain = truth.model_copy(update={"objects": truth.objects[1:]})
    assert score(*perfect.objects, truth=plain)["false_alarm"] == 1
    assert score(*perfect.visible, truth=plain)["false_alarm"] == 0
    assert "false_alarm" not in score(*perfect.objects)


def test_only_the_complete_standing_heap_holds(score, perfect, judge):
    can, plate, box = perfect.objects
    whole, unsupported = score(can, plate, box, judge=judge), score(plate, box, judge=judge)
    assert (whole["holds"], unsupported["holds"]) == (1, 0)
    assert whole["shift_mm"] < 3
    assert unsupported["vertical_shift_mm"] == pytest.approx(34 / 2, abs=3)
    collapsed = score(shifted(plate, z=-0.033), box, judge=judge)
    assert collapsed["shift_mm"] < 3
    assert collapsed["holds"] == score(box, judge=judge)["holds"] == 0
    assert score(judge=judge)["holds"] == 0


def test_strangers_are_not_recalled_and_rule_out_physics(score, perfect, truth, judge):
    stranger = truth.objects[2].model_copy(update={"class_name": "drill"})
    strange = truth.model_copy(update={"objects": (*truth.objects, stranger)})
    for unjudgeable in (strange, truth.model_copy(update={"table_from_camera": None})):
        found = score(*perfect.objects, judge=judge, truth=unjudgeable)
        assert found["pose_recall"] == 1
        assert "holds" not in found


def test_measures_pool_objects_and_intervals_resample_frames():
    assert measure([{"seen": 9, "seen_found": 9}, {"seen": 1}])["pose_recall"] == 0.9
    # 100 heaps that each succeed or fail as one: the interval is that of 100 coins, not 1,000.
    tallies = [{"seen": 10, "seen_found": 10 * (index % 2)} for index in range(100)]
    assert estimate(tallies)["pose_recall"] == pytest.approx((0.5, 0.4, 0.6), abs=0.011)
