"""What a real cell adds: strangers, bins, slopes, the arm, and imperfect masks."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import CRACKERS, PUDDING, block
from scipy.spatial.transform import Rotation

from hidden_support_ros import Config, InputError, Scene
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.poses import make_pose, transform
from hidden_support_ros.memory import Memory
from hidden_support_ros.objects.box import Box, box_model
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.contacts import find_contacts
from hidden_support_ros.physics.layout import Layout
from hidden_support_ros.physics.statics import CALM, equilibrium
from hidden_support_ros.physics.world import World
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.heaps import random_bin
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.still_life import photograph


def lying(library, name, x=0.0, y=0.0, z=0.0):
    model = library[name]
    return Body(model, make_pose(translation=[x, y, z]) @ model.resting_poses[0])


def shoot(library, *bodies):
    """Boxes get ids with no name."""
    return photograph(list(bodies), library.serving(bodies))


def kinds(scene):
    return sorted(item.kind for item in scene.objects)


@given(size=st.tuples(*[st.integers(10, 400).map(lambda mm: mm / 1000)] * 3))
def test_a_box_is_as_far_from_a_point_as_its_nearest_face(size):
    model = box_model(size)
    surface = model.field.surface.astype(float)
    central = (np.abs(surface[:, :3]) < np.array(size) / 2 - 2 * model.field.cell).sum(axis=1) == 2
    points = surface[central, :3] + model.field.cell * surface[central, 3:]
    assert np.allclose(
        signed_distances(model.field, np.eye(4), points), model.field.cell, atol=1e-4
    )
    a, b, c = model.mesh.vertices[model.mesh.faces].transpose(1, 0, 2)
    assert ((np.cross(b - a, c - a) * a).sum(axis=1) > 0).all()


@given(turn=st.floats(0, np.pi), x=st.floats(0.14, 0.25), height=st.sampled_from([0.04, 0.15]))
def test_a_stranger_gets_one_tight_box(pipeline, library, turn, x, height):
    stranger = block((0.06, 0.1, height), x, turn=turn)
    scene = pipeline.imagine(shoot(library, lying(library, PUDDING), stranger).frame)
    [found] = scene.unknown
    corners = transform(stranger.pose, stranger.model.mesh.vertices)
    assert Box.of(found.body(library)).contains(corners, 0.015).all()
    assert np.prod(found.size) < 2 * np.prod(stranger.model.box)
    assert not found.fixed
    assert found.id in scene.pick_order
    assert Scene.from_json(scene.to_json())[found.id].size == found.size


def test_a_stranger_is_a_support_and_a_load(pipeline, library):
    base, middle = block((0.15, 0.13, 0.06)), lying(library, PUDDING, z=0.06)
    top = block((0.05, 0.05, 0.05), z=2 * middle.centre[2] - 0.06)
    scene = pipeline.imagine(shoot(library, base, middle, top).frame)
    assert kinds(scene) == ["unknown", "unknown", "visible"]
    low, box, high = sorted(scene.objects, key=lambda item: item.body(library).centre[2])
    assert {link[:2] for link in scene.supports} == {(low.id, box.id), (box.id, high.id)}
    assert scene.pick_order == (high.id, box.id, low.id)
    assert min(low.disturbs, box.disturbs) > 0.5 > high.disturbs


def test_a_cover_beside_a_stranger_still_gets_a_support(pipeline, library):
    stranger, plate = block((0.06, 0.06, 0.047)), library["029_plate"]
    flat = plate.resting_poses[plate.resting_poses[:, 2, 2].argmax()]
    cover = Body(plate, make_pose(translation=[0, 0, 0.047]) @ flat)
    scene = pipeline.imagine(shoot(library, stranger, cover, block((0.07,) * 3, 0.18)).frame)
    assert set(kinds(scene)) == {"hidden", "unknown", "visible"}
    assert np.linalg.norm(scene.hidden[0].body(library).centre - stranger.centre) < 0.05


def test_what_leans_on_a_bin_needs_nothing_hidden(pipeline, library):
    walls = random_bin(np.random.default_rng(3))
    model, outwards = library[CRACKERS], walls[0].pose[:3, 0]
    with World(fixtures=walls) as world:
        lean = Rotation.from_rotvec(np.radians(28) * walls[0].pose[:3, 1]).as_matrix()
        upright = model.resting_poses[model.resting_poses[:, 2, 2].argmax()]
        rotation = lean @ walls[0].pose[:3, :3] @ upright[:3, :3]
        place = walls[0].centre * [1, 1, 0] - 0.075 * outwards + [0, 0, 0.118]
        world.reset([Body(model, make_pose(rotation, place - rotation @ model.centre))])
        world.settle(2.0)
        [leaning] = world.bodies
    assert 0.6 < abs(leaning.pose[2, 2]) < 0.97
    scene = pipeline.imagine(shoot(library, leaning, *walls).frame)
    assert not scene.hidden
    assert not scene.visible[0].unexplained
    assert len(scene.unknown) >= 4
    assert all(wall.fixed and min(wall.size) < 0.04 for wall in scene.unknown)
    assert scene.pick_order == (scene.visible[0].id,)


@pytest.mark.parametrize(("degrees", "stays"), [(0, True), (15, True), (45, False)])
def test_gravity_follows_the_world_on_a_sloping_table(library, degrees, stays):
    up = Rotation.from_euler("x", degrees, degrees=True).apply([0, 0, 1.0])
    layout = Layout.of([lying(library, PUDDING)], library, up)
    statics = equilibrium(layout, library, find_contacts(layout, library), 0.001, np.ones(1, bool))
    assert (statics.moves[0] < CALM) == stays


def test_the_slope_is_read_from_the_camera_pose(pipeline, library):
    frame = shoot(library, lying(library, PUDDING)).frame
    slope = make_pose(Rotation.from_euler("y", 12, degrees=True).as_matrix())
    sloping = replace(frame, world_from_camera=slope @ frame.world_from_camera)
    assert np.degrees(np.arccos(observe(sloping, library, np.random.default_rng(0)).up[2])) == (
        pytest.approx(12, abs=0.2)
    )
    assert kinds(pipeline.imagine(sloping)) == ["visible"]


@pytest.mark.parametrize("by_label", [True, False])
def test_the_arm_is_no_obstacle_and_what_it_holds_needs_no_support(pipeline, library, by_label):
    held = lying(library, CRACKERS, z=0.04)
    arm = block((0.04, 0.04, 0.25), y=0.03, z=2 * held.centre[2] - 0.04)
    view = shoot(library, arm, held, lying(library, PUDDING, 0.2))
    mask = view.instances == 0
    names = {**view.frame.label_names, int(view.frame.labels[mask][0]): "Robot"}
    frame = replace(view.frame, **({"label_names": names} if by_label else {"robot": mask}))
    scene = pipeline.imagine(frame)
    assert kinds(scene) == ["visible", "visible"]
    assert not any(item.unexplained for item in scene.objects)
    assert not observe(frame, library, np.random.default_rng(0)).empty_until[mask].any()
    assert "hidden" in kinds(pipeline.imagine(shoot(library, held).frame))


def test_boxes_keep_their_ids_through_noise_and_go_with_their_object(pipeline, library):
    box, stays, goes = lying(library, PUDDING), block((0.08,) * 3, 0.2), block((0.06,) * 3, -0.2)
    rng, memory = np.random.default_rng(0), Memory()

    def look(*bodies):
        scene = pipeline.imagine(SensorNoise().apply(shoot(library, *bodies).frame, rng), memory)
        return {
            item.id: (item.size, item.world_from_object.round(5).tolist()) for item in scene.unknown
        }

    first = look(box, stays, goes)
    assert len(first) == 2
    assert all(look(box, stays, goes) == first for _ in range(4))
    [(name, kept)] = look(box, stays).items()
    assert first[name] == kept
    assert list(look(box, block((0.08,) * 3, 0.25))) == [name]


def wrong_class(view, rng):
    names = {
        k: "025_mug" if name == CRACKERS else name for k, name in view.frame.label_names.items()
    }
    return replace(view.frame, label_names=names)


def merged(view, rng):
    labels = view.frame.labels
    return replace(view.frame, labels=np.where(labels > 0, labels.max(), 0).astype(np.int32))


def split(view, rng):
    labels = view.frame.labels.copy()
    labels[:, 300:312], labels[:, 312:330][labels[:, 312:330] > 0] = 0, 1
    return replace(view.frame, labels=labels)


def flying_pixels(view, rng):
    depth = view.frame.depth
    mixed = depth + rng.random(depth.shape, np.float32) * (np.roll(depth, 2, (0, 1)) - depth)
    edges = np.roll(view.instances, 2, (0, 1)) != view.instances
    return replace(view.frame, depth=np.where(edges, mixed, depth))


def small_table(view, rng):
    rows, columns = np.indices(view.instances.shape)
    points = view.frame.camera.back_project(rows, columns, view.frame.depth)
    off = np.abs(transform(view.table_from_camera, points)[..., :2]).max(axis=2) > 0.27
    return replace(view.frame, depth=view.frame.depth * np.float32(1 + off), world_from_camera=None)


def half_in_view(view, rng):
    frame = view.frame
    cut = {"depth": frame.depth[:, 310:].copy(), "labels": frame.labels[:, 310:].copy()}
    return replace(frame, **cut, camera=frame.camera._replace(cx=frame.camera.cx - 310, width=330))


@pytest.mark.parametrize(
    "spoil", [wrong_class, merged, split, flying_pixels, small_table, half_in_view]
)
def test_a_spoilt_frame_gives_the_same_objects(pipeline, library, spoil):
    bodies = [lying(library, CRACKERS), lying(library, "006_mustard_bottle", 0.17, -0.1)]
    view = shoot(library, *bodies)
    scene = pipeline.imagine(spoil(view, np.random.default_rng(0)))
    scene = scene.moved(view.table_from_camera @ np.linalg.inv(scene.world_from_camera))
    found = sorted(scene.objects, key=lambda item: item.class_name)
    assert [item.class_name for item in found] == [body.model.name for body in bodies]
    for item, body in zip(found, bodies, strict=True):
        assert np.linalg.norm(item.body(library).centre - body.centre) < 0.01


def test_a_labelled_patch_that_fits_nothing_is_unknown(pipeline, library):
    frame = shoot(library, block((0.3, 0.04, 0.12))).frame
    frame = replace(frame, label_names={int(frame.labels.max()): "013_apple"})
    scene = pipeline.imagine(frame)
    assert kinds(scene) == ["unknown"]
    assert scene.pick_order == ("unknown_1",)


def test_a_heap_wider_than_the_grid_is_answered_whole(pipeline, library):
    bodies = [lying(library, PUDDING, x, 0.25) for x in (-0.42, 0.0, 0.42)]
    assert kinds(pipeline.imagine(shoot(library, *bodies).frame)) == ["visible"] * 3


def test_a_restricted_library_imagines_only_its_classes(demo):
    pipeline = Pipeline(Config(classes=["Plate", "apple", "gelatin box", "tuna_fish_can"]))
    scene = pipeline.imagine(demo.frame)
    assert {item.class_name for item in scene.visible} == {"029_plate", "013_apple"}
    assert set(scene.hidden[0].classes) == set(pipeline.library.names)
    assert len(scene.unknown) >= 4
    with pytest.raises(InputError, match="did you mean '029_plate'"):
        Pipeline(Config(classes="029_plat"))


def test_a_shelf_is_one_fixed_support(pipeline, library):
    shelf = block((0.45, 0.16, 0.02), y=0.2, z=0.12)
    bodies = [shelf, lying(library, PUDDING, y=0.2, z=0.14), lying(library, CRACKERS, y=-0.05)]
    scene = pipeline.imagine(shoot(library, *bodies).frame)
    assert kinds(scene) == ["unknown", "visible", "visible"]
    assert scene.unknown[0].fixed
    assert not any(item.unexplained for item in scene.objects)
