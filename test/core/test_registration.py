"""Touching, small, thin and mismeasured parts, with any masks or none."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scenes import CRACKERS, SOUP, block, codes, gaps, resting, view_of
from scipy.ndimage import gaussian_filter

from hidden_support_ros import Config, Scene
from hidden_support_ros._util import threads
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.matching import matched, surface_distances
from hidden_support_ros.geometry.poses import invert
from hidden_support_ros.objects.model import Body, save_model
from hidden_support_ros.objects.prepare import prepare
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.registration.choice import choose
from hidden_support_ros.registration.climbing import DRAWS, climb
from hidden_support_ros.registration.scoring import Scorer, Shape
from hidden_support_ros.simulation.parts import part

MASKS = ["classes", "instances", "both", "none"]


def all_posed(bodies, scene, library, tolerance):
    found = [item.body(library) for item in scene.visible]
    return (
        len(found) == len(bodies)
        and matched(surface_distances(bodies, found, 0.03), tolerance).all()
    )


@given(st.integers(0, 10_000))
def test_the_choice_is_nearly_the_best_of_all_sets(seed):
    rng = np.random.default_rng(seed)
    scores = rng.random(9)
    couplings = np.triu(2 * rng.random((9, 9)) * (rng.random((9, 9)) < 0.4), 1)
    couplings += couplings.T
    allowed = rng.random(9) < 0.9
    chosen, value = choose(scores, couplings, rng.random(9) < 0.5, allowed)
    sets = np.array(list(product((0, 1), repeat=9))) * allowed
    best = (sets @ scores - np.einsum("ni,ij,nj->n", sets, couplings, sets) / 2).max()
    assert value == pytest.approx(chosen @ scores - chosen @ couplings @ chosen / 2)
    assert not (chosen & ~allowed).any()
    assert value > 0.9 * best


@pytest.mark.parametrize("masks", MASKS)
def test_the_demo_is_answered_from_any_evidence(pipeline, demo, library, masks):
    scene = pipeline.imagine(Inputs(masks).of_view(demo, library))
    assert all_posed(demo.bodies[1:], scene, library, 0.005)
    assert len(scene.hidden) == 1
    assert not scene.unknown
    assert not scene.warnings


@pytest.mark.parametrize("masks", MASKS)
def test_cans_that_touch_are_posed_one_by_one(pipeline, library, masks):
    cans = [resting(library[SOUP], 0.068 * x - 0.07, 0.068 * y, up=2) for x, y in np.ndindex(3, 2)]
    scene = pipeline.imagine(Inputs(masks, color=False).of_view(view_of(library, cans), library))
    assert all_posed(cans, scene, library, 0.005)


@pytest.mark.parametrize("masks", MASKS)
def test_seams_in_the_colour_separate_flush_cartons(knowing, masks):
    pipeline, library, carton = knowing(part("carton_large"))
    sides = np.ptp(resting(carton).model.mesh.vertices @ resting(carton).pose[:3, :3].T, axis=0)
    cartons = [
        resting(carton, *((np.array(place) - 1) * (sides[:2] + 0.0005)))
        for place in np.ndindex(3, 3)
    ]
    scene = pipeline.imagine(Inputs(masks).of_view(view_of(library, cartons), library))
    assert all_posed(cartons, scene, library, 0.005)


@pytest.mark.parametrize(
    ("mesh", "height"),
    [
        (trimesh.creation.annulus(0.0014, 0.003, 0.0025, sections=6), 0.22),
        (trimesh.creation.annulus(0.005, 0.0098, 0.008, sections=6), 0.45),
        (trimesh.creation.box((0.1, 0.07, 0.002)), 0.5),
    ],
    ids=["6 mm nuts", "20 mm nuts", "2 mm sheets"],
)
def test_small_and_thin_parts_side_by_side_are_posed(knowing, mesh, height):
    pipeline, library, model = knowing(prepare(mesh, "part", 0.01))
    pitch = 2.05 * model.radius
    parts = [resting(model, pitch * (x - 1), pitch * y, turn=x + y) for x, y in np.ndindex(3, 2)]
    view = view_of(library, parts, eye=(0, -0.4 * height, height), target=(0, 0, 0))
    assert all_posed(parts, pipeline.imagine(view.frame), library, min(0.003, model.radius / 3))


def test_a_small_pocket_decides_which_way_round_a_block_is(knowing):
    pipeline, library, model = knowing(part("block_large"))
    blocks = [
        resting(model, 0.13 * x - 0.13, 0.13 * y, turn=1.3 * x + 2 * y, up=2)
        for x, y in np.ndindex(3, 2)
    ]
    scene = pipeline.imagine(view_of(library, blocks, eye=(0, -0.15, 0.55)).frame)
    for body in blocks:
        item = min(scene.visible, key=lambda item: gaps([body], [item], library)[0])
        assert np.trace(item.world_from_object[:3, :3].T @ body.pose[:3, :3]) > 2.97  # 10 degrees


@pytest.mark.parametrize("scale", [0.95, 0.97, 1.05, 1.1])
def test_a_frame_that_is_off_in_scale_gives_the_demo_where_it_was_measured(
    pipeline, demo, library, scale
):
    scene = pipeline.imagine(demo.frame.scaled(scale))
    assert gaps(demo.bodies[1:], scene.scaled(1 / scale, library).visible, library).max() < 0.01
    assert [item.kind for item in scene.objects].count("hidden") == len(scene.objects) - 6 == 1
    assert scene["plate_1"].world_from_object[2, 2] > 0.99
    assert "scale" in codes(scene) or abs(scale - 1) < 0.04


def test_blended_edges_make_no_ghosts(pipeline, demo, library):
    scene = pipeline.imagine(replace(demo.frame, depth=gaussian_filter(demo.frame.depth, 1.5)))
    assert all_posed(demo.bodies[1:], scene, library, 0.005)
    assert len(scene.hidden) == 1


def test_a_label_is_overruled_with_a_warning(pipeline, demo, library):
    names = {k: SOUP if "mustard" in name else name for k, name in demo.frame.label_names.items()}
    scene = pipeline.imagine(replace(demo.frame, label_names=names))
    assert all_posed(demo.bodies[1:], scene, library, 0.005)
    assert codes(scene) == {"overruled"}


def test_an_object_that_the_instances_miss_is_still_found(pipeline, demo, library):
    frame = Inputs("instances").of_view(demo, library)
    scene = pipeline.imagine(replace(frame, instances=frame.instances * (demo.instances != 4)))
    assert all_posed(demo.bodies[1:], scene, library, 0.005)


@pytest.mark.parametrize("size", [(0.3, 0.15, 0.1), (0.2, 0.2, 0.06), (0.12, 0.12, 0.12)])
def test_an_unknown_object_is_not_explained_as_known_ones(pipeline, library, size):
    view = view_of(library, [resting(library[SOUP], 0.25, up=2)], [block(size, turn=0.5)])
    scene = pipeline.imagine(Inputs("none").of_view(view, library))
    assert [item.class_name for item in scene.visible] == [SOUP]
    assert scene.unknown


def test_the_symmetries_are_published_and_leave_each_object_in_its_place(pipeline, demo, library):
    scene = Scene.from_json(pipeline.imagine(demo.frame).to_json())
    assert set(scene.symmetries) == {item.class_name for item in scene.objects}
    assert len(scene.symmetries[CRACKERS]) == 4
    for body in (item.body(library) for item in scene.visible):
        turned = [
            body._replace(pose=body.pose @ turn) for turn in scene.symmetries[body.model.name]
        ]
        assert surface_distances([body], turned, 0.03).max() < 0.005


def test_the_poses_do_not_depend_on_the_number_of_threads(pipeline, demo, library, monkeypatch):
    frame = Inputs("none").of_view(demo, library)
    first = replace(pipeline.imagine(frame), timing_ms={})
    monkeypatch.setattr(threads, "THREADS", 1)
    assert replace(pipeline.imagine(frame), timing_ms={}).to_json() == first.to_json()


def test_packed_cartons_are_posed_by_their_narrow_ends(knowing):
    """The widest face covers two or three ends, and has only the seams against it."""
    pipeline, library, carton = knowing(part("carton_large"))
    upright = resting(carton, up=0)
    sides = np.ptp(carton.mesh.vertices @ upright.pose[:3, :3].T, axis=0)[:2] + 0.001
    cartons = [resting(carton, *(np.array(at) - 1.5) * sides, up=0) for at in np.ndindex(4, 4)]
    view = view_of(library, cartons, eye=(0, -0.2, 0.9))
    assert all_posed(cartons, pipeline.imagine(Inputs().of_view(view, library)), library, 0.005)


@pytest.mark.parametrize("seed", range(4))
def test_climbing_slides_a_flat_face_home_and_keeps_it_in_its_plane(knowing, seed):
    _, library, sheet = knowing(part("sheet_large"))
    rng, true = np.random.default_rng(seed), resting(sheet, z=0.02)
    view = view_of(library, [true], eye=(0, -0.1, 0.4))
    scorer = Scorer(replace(observe(view.frame, library, rng), play=0.0005), library)
    camera_from_table = invert(view.table_from_camera)
    start = resting(sheet, *rng.choice([-0.008, 0.008], 2), z=0.02, turn=rng.uniform(-0.2, 0.2))
    pose, mask = camera_from_table @ start.pose, scorer.seen.surfaces.ids.min()
    terms, draws = scorer.terms(sheet, int(mask), 0), rng.random((150, DRAWS))
    climb(scorer.evidence, Shape.of(sheet), pose, terms, draws, *scorer.alone)
    error = Body(sheet, view.table_from_camera @ pose).centre - true.centre
    assert np.linalg.norm(error) < 0.004
    assert abs(error[2]) < 0.0002


def test_the_users_own_parts_are_sought_before_built_in_ones_of_like_size(tmp_path):
    soap = prepare(trimesh.creation.box((0.095, 0.068, 0.036)), "soap", 0.1)
    save_model(soap, tmp_path / "soap.npz")
    pipeline = Pipeline(Config(method="visible", library=str(tmp_path)))
    library, soap = pipeline.library, pipeline.library["soap"]
    flat = resting(soap)
    sides = np.ptp(soap.mesh.vertices @ flat.pose[:3, :3].T, axis=0)[:2] + 0.001
    bars = [resting(soap, *(np.array(at) - 1) * sides) for at in np.ndindex(3, 3)]
    scene = pipeline.imagine(Inputs("none").of_view(view_of(library, bars), library))
    assert all_posed(bars, scene, library, 0.005)
