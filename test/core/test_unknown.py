"""Objects with no mesh: their boxes, their physics, and hidden supports of any size."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import CRACKERS, PUDDING, SOUP, resting, view_of
from scipy.spatial.transform import Rotation

from hidden_support_ros import Config, Scene
from hidden_support_ros.cli.main import main
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.evaluation.matching import shape_distances
from hidden_support_ros.geometry.poses import about_z, make_pose, transform
from hidden_support_ros.objects.box import Box, distances_to
from hidden_support_ros.objects.library import Library
from hidden_support_ros.physics.contacts import GAP, SECOND, find_contacts
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.still_life import arrange_parcels


def parcel(size, x=0.0, y=0.0, z=0.0, turn=0.0):
    pose = make_pose(translation=[x, y, z + size[2] / 2]) @ about_z(turn)
    return Box(pose, np.array(size)).cuboid


def answer(pipeline, bodies, masks="instances", noisy=False, **where):
    library = Library.load()
    frame = Inputs(masks).of_view(view_of(library, bodies, **where), library)
    return pipeline.imagine(
        SensorNoise().apply(frame, np.random.default_rng(0)) if noisy else frame
    )


def errors(bodies, objects, library):
    return shape_distances(bodies, [item.body(library) for item in objects]).min(axis=1)


@pytest.fixture(scope="module")
def meshless():
    return Pipeline(Config(library="none"))


@settings(max_examples=10)
@given(
    size=st.tuples(st.floats(0.06, 0.22), st.floats(0.05, 0.16), st.floats(0.025, 0.12)),
    turn=st.floats(0, np.pi),
    masks=st.sampled_from(["instances", "none"]),
    noisy=st.booleans(),
)
def test_a_parcel_gets_its_own_shape(meshless, size, turn, masks, noisy):
    body = parcel(size, turn=turn)
    scene = answer(meshless, [body], masks, noisy)
    assert len(scene.objects) == 1
    assert errors([body], scene.unknown, meshless.library) < 0.003
    assert not scene.warnings


@pytest.mark.parametrize("masks", ["instances", "none"])
def test_parcels_that_touch_are_told_apart_and_carry_each_other(meshless, masks):
    low, top = parcel((0.2, 0.14, 0.06)), parcel((0.12, 0.08, 0.05), 0.02, z=0.06, turn=0.5)
    bodies = [low, top, parcel((0.08, 0.14, 0.09), 0.14)]
    scene = answer(meshless, bodies, masks)
    distances = shape_distances(bodies, [item.body(meshless.library) for item in scene.objects])
    assert distances.shape == (3, 3)
    assert distances.min(axis=1).max() < 0.003
    low, top, _ = (scene.objects[index] for index in distances.argmin(axis=1))
    assert [link[:2] for link in scene.supports if top.id in link[:2]] == [(low.id, top.id)]
    assert low.disturbs > 0.5 > top.disturbs
    assert scene.pick_order.index(top.id) < scene.pick_order.index(low.id)


@pytest.mark.parametrize("noisy", [False, True])
def test_a_parcel_that_would_fall_gets_a_hidden_box(pipeline, library, noisy):
    hidden, *shown = arrange_parcels()
    scene = answer(pipeline, [hidden, *shown], noisy=noisy, eye=(0.0, -0.42, 0.66))
    assert not scene.visible
    assert errors(shown, scene.unknown, library).max() < 0.005
    [guess] = Scene.from_json(scene.to_json()).hidden
    assert guess.size
    assert not guess.classes
    assert np.linalg.norm(guess.body(library).centre - hidden.centre) < 0.05


@pytest.mark.parametrize("height", [0.063, 0.125, 0.2])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_cover_on_a_post_of_any_height_is_held_up(library, height, seed):
    post, cover = parcel((0.05, 0.05, height)), resting(library["029_plate"], z=height, up=2)
    scene = answer(Pipeline(Config(seed=seed)), [post, cover], "classes", eye=(0, -0.2, 0.9))
    [guess] = scene.hidden
    assert np.linalg.norm(guess.body(library).centre - post.centre) < 0.05
    assert not scene.visible[0].unexplained


def test_the_setting_makes_every_guess_a_box(demo, library):
    [guess] = Pipeline(Config.from_flat({"hidden.shape": "box"})).imagine(demo.frame).hidden
    assert guess.size[2] == pytest.approx(0.033, abs=0.005)
    assert np.linalg.norm(guess.body(library).centre - demo.bodies[0].centre) < 0.03


def test_known_and_unknown_objects_mix(pipeline, library):
    parcels = [parcel((0.24, 0.13, 0.08)), parcel((0.13, 0.13, 0.06), -0.22, turn=0.4)]
    known = [resting(library[PUDDING], z=0.08), resting(library[SOUP], 0.2, up=2)]
    scene = answer(pipeline, parcels + known)
    assert sorted(item.class_name for item in scene.visible) == [SOUP, PUDDING]
    assert errors(parcels, scene.unknown, library).max() < 0.003
    assert len(scene.objects) == 4


@pytest.mark.parametrize("masks", ["instances", "none"])
def test_a_poor_shape_is_covered_and_raises_no_alarm(meshless, library, masks):
    bodies = [
        resting(library["006_mustard_bottle"], -0.17, up=2),
        resting(library["011_banana"], 0, -0.13, turn=1.3),
        resting(library["025_mug"], 0.02, 0.06, up=2),
        resting(library["013_apple"], 0.19),
    ]
    view = view_of(library, bodies)
    scene = meshless.imagine(Inputs(masks).of_view(view, library))
    assert not scene.hidden
    assert masks == "none" or len(scene.unknown) == len(bodies)
    rows, columns = np.nonzero(view.instances >= 0)
    points = view.frame.camera.back_project(rows, columns, view.frame.depth[rows, columns])
    points = transform(view.table_from_camera, points)
    gaps = np.min([distances_to(item.body(library), points) for item in scene.unknown], axis=0)
    assert (gaps > 0.01).mean() < 0.01


def test_a_mask_that_spills_over_still_gives_the_cuboid(meshless, library):
    bodies = [
        parcel((0.16, 0.1, 0.05)),
        parcel((0.08, 0.1, 0.1), 0.12),
        resting(library[CRACKERS], -0.2),
    ]
    frame = Inputs("instances").of_view(view_of(library, bodies), library)
    scene = meshless.imagine(replace(frame, instances=np.roll(frame.instances, (3, 4), (0, 1))))
    assert errors(bodies[:2], scene.unknown, library).max() < 0.004


@given(turn=st.tuples(*[st.floats(-3, 3)] * 3), gap=st.floats(-0.002, 0.008))
def test_the_least_gap_between_cuboids_is_exact(library, turn, gap):
    tilted = Box(make_pose(Rotation.from_rotvec(turn).as_matrix()), np.array([0.09, 0.06, 0.03]))
    tilted = tilted.moved(make_pose(translation=[0, 0, 0.05 + gap - tilted.corners[:, 2].min()]))
    bodies = [parcel((0.2, 0.2, 0.05)), tilted.cuboid]
    served = library.serving(bodies)
    contacts = find_contacts(Layout.of(bodies, served), served)
    assert contacts[contacts[:, SECOND] == 0, GAP].min() == pytest.approx(gap, abs=2e-4)


def test_the_demo_answers_a_heap_parcels_and_a_tote(tmp_path):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    heap, parcels, tote = (
        Scene.from_json((tmp_path / name / "scene.json").read_text())
        for name in (".", "parcels", "tote")
    )
    assert (len(heap.visible), len(heap.hidden)) == (6, 1)
    assert (len(parcels.unknown), len(parcels.hidden)) == (6, 1)
    assert len(tote.visible) >= 12
    assert (tmp_path / "gallery.png").exists()
