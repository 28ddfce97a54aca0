"""Totes, shelves and whole cells: the floor is known or said not to be, and nothing is lost."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import CRACKERS, PUDDING, SOUP, block, codes, gaps, resting, view_of

from hidden_support_ros import Config, InputError, Scene
from hidden_support_ros.cell.sensor import mended
from hidden_support_ros.cell.survey import observe
from hidden_support_ros.evaluation.inputs import Inputs
from hidden_support_ros.geometry.poses import make_pose, transform
from hidden_support_ros.memory import Memory
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.model import Body
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.parts import part
from hidden_support_ros.simulation.totes import Tote, pack_goods
from hidden_support_ros.simulation.views import take_view

TOTE = Tote(np.array([0.3, 0.22, 0.14]), 0.02)


def in_tote(library, raised=0.0):
    floor = TOTE.floor + raised
    bodies = [
        resting(library[PUDDING], -0.07, 0.02, floor),
        resting(library[SOUP], 0.08, 0, floor, up=2),
    ]
    return view_of(
        library, bodies, [b.moved(make_pose(translation=[0, 0, raised])) for b in TOTE.fixtures]
    )


def blackened(view):
    return replace(view.frame, depth=view.frame.depth * ~view.floor_pixels)


def floor_height(scene):
    return scene.world_from_table[2, 3]


def holds(item, body, library, margin):
    corners = transform(body.pose, body.model.mesh.vertices)
    return Box.of(item.body(library)).contains(corners, margin).all()


@pytest.mark.parametrize("is_black", [False, True])
@pytest.mark.parametrize("raised", [0.0, 0.6])
def test_the_floor_is_the_totes_own_and_not_the_table(pipeline, library, is_black, raised):
    view = in_tote(library, raised)
    if raised:
        view = view_of(library, view.bodies, view.fixtures, (0, -0.3, 1.3), (0, 0, 0.64))
    scene = pipeline.imagine(blackened(view) if is_black else view.frame)
    assert floor_height(scene) == pytest.approx(TOTE.floor + raised, abs=0.004)
    assert ("floor_unseen" in codes(scene)) == is_black
    assert gaps(view.bodies, scene.visible, library).max() < 0.005
    assert not scene.hidden
    assert set(scene.pick_order) == {item.id for item in scene.visible}


@pytest.mark.parametrize("shape", ["sheet_medium", "bracket_large"])
def test_with_no_masks_flat_parts_tile_neither_a_totes_floor_nor_its_walls(knowing, shape):
    pipeline, library, model = knowing(part(shape))
    parts = [resting(model, x, x / 3, TOTE.floor, turn=5 * x) for x in (-0.07, 0.06)]
    view = view_of(library, parts, TOTE.fixtures, (0.03, -0.15, 0.6))
    scene = pipeline.imagine(Inputs("none").of_view(view, library))
    assert floor_height(scene) == pytest.approx(TOTE.floor, abs=0.002)
    assert len(scene.visible) == 2
    assert not scene.warnings
    assert gaps(parts, scene.visible, library).max() < 0.003


@pytest.mark.parametrize("masks", ["classes", "none"])
def test_a_thin_floor_is_not_mixed_up_with_the_table_around_it(library, masks):
    tote = TOTE._replace(floor=0.006)
    view = view_of(library, [resting(library[SOUP], z=tote.floor, up=2)], tote.fixtures)
    for seed in range(4):
        seen = observe(Inputs(masks).of_view(view, library), library, np.random.default_rng(seed))
        height = view.table_from_camera[2, 3] - seen.table_from_camera[2, 3]
        assert height == pytest.approx(tote.floor, abs=0.001)
        assert seen.noise < 0.0005


def test_with_no_masks_the_tops_of_packed_goods_are_no_floor(knowing):
    _, library, carton = knowing(part("carton_medium"))
    for seed in range(4):
        rng = np.random.default_rng(seed)
        goods = pack_goods(TOTE, lambda _: carton, rng)
        view = view_of(library, goods, TOTE.fixtures, (0, -0.1, 0.5))
        seen = observe(Inputs("none").of_view(view, library), library, rng)
        assert view.table_from_camera[2, 3] - seen.table_from_camera[2, 3] < TOTE.floor + 0.002


@given(length=st.floats(0.15, 0.6))
def test_a_tote_gets_no_lid_and_no_wall_is_a_pick(pipeline, library, length):
    tote, can = Tote(length * np.array([1, 0.7, 0.45]), 0.01), library["007_tuna_fish_can"]
    view = view_of(
        library, [resting(can, z=0.01)], tote.fixtures, (0.02, -0.2 * length, 0.3 + 1.3 * length)
    )
    scene = pipeline.imagine(view.frame)
    way_out = np.linspace([0, 0, 0.03], [0, 0, length], 50)
    assert scene.unknown
    assert not any(
        Box.of(item.body(library)).contains(way_out, 0.02).any() for item in scene.unknown
    )
    assert scene.pick_order == ("tuna_fish_can_1",)


def test_a_described_tote_is_not_reported_again(pipeline, library):
    view = in_tote(library)
    fixtures = tuple(map(Box.of, view.fixtures))
    scene = pipeline.imagine(replace(blackened(view), fixtures=fixtures))
    assert [item.kind for item in scene.objects] == ["visible"] * 2
    assert floor_height(scene) == pytest.approx(TOTE.floor, abs=1e-6)
    assert not scene.warnings
    assert not scene.supports


def test_a_given_floor_wins_and_calls_for_a_support(pipeline, demo):
    frame = replace(demo.frame, depth=demo.frame.depth * (demo.frame.labels > 0), floor_height=0.0)
    scene = pipeline.imagine(frame)
    assert floor_height(scene) == pytest.approx(0, abs=1e-6)
    assert not scene.warnings
    assert len(scene.hidden) == 1


def test_objects_are_sought_only_in_the_region_and_the_rest_obstructs(pipeline, demo):
    region = Box(make_pose(translation=[0, 0, 0.1]), np.array([0.3, 0.3, 0.25]))
    scene = pipeline.imagine(replace(demo.frame, region=region))
    assert set(scene.pick_order) == {"plate_1", "apple_1"}
    assert len(scene.unknown) >= 4
    assert not scene.warnings
    assert Scene.from_json(scene.to_json()).region.size.tolist() == region.size.tolist()


def shelf(library):
    boards = [block((0.5, 0.3, 0.02), z=z) for z in (0.38, 0.7)]
    boards += [
        block((0.5, 0.02, 0.7), y=0.16),
        *(block((0.02, 0.3, 0.7), x) for x in (-0.26, 0.26)),
    ]
    bodies = [
        resting(library[name], x, 0, 0.4, up=2) for name, x in ((CRACKERS, -0.1), (SOUP, 0.1))
    ]
    return view_of(library, bodies, boards, (0, -0.7, 0.66), (0, 0, 0.48))


@pytest.mark.parametrize("is_posed", [True, False])
def test_a_shelf_from_the_front_stands_on_its_board(pipeline, library, is_posed):
    view = shelf(library)
    scene = pipeline.imagine(
        view.frame if is_posed else replace(view.frame, world_from_camera=None)
    )
    floor = view.table_from_camera @ np.linalg.inv(scene.world_from_camera) @ scene.world_from_table
    assert floor[2, 2:] == pytest.approx([1, 0.4], abs=0.004)
    assert len(scene.pick_order) == len(scene.visible) == 2
    assert not scene.hidden


def test_a_cover_on_a_second_level_gets_its_support(pipeline, demo, library):
    upper = [body.moved(make_pose(translation=[0, 0.15, 0.15])) for body in demo.bodies[:2]]
    lower = resting(library[PUDDING], 0, -0.2)
    view = view_of(library, [*upper, lower], [block((0.5, 0.4, 0.15), y=0.15)], (0, -0.4, 0.95))
    scene = pipeline.imagine(view.frame)
    [guess] = scene.hidden
    assert np.linalg.norm(guess.body(library).centre - upper[0].centre) < 0.05
    assert floor_height(scene) == pytest.approx(0, abs=0.003)


def test_with_no_gravity_the_poses_are_given_and_no_physics(pipeline, demo, library):
    depth = demo.frame.depth * (demo.frame.labels > 0)
    scene = pipeline.imagine(replace(demo.frame, depth=depth, world_from_camera=None))
    assert codes(scene) == {"no_gravity"}
    assert gaps(demo.bodies[1:], scene.moved(demo.table_from_camera).visible, library).max() < 0.005
    assert scene.world_from_table is None
    assert not scene.hidden
    assert not any(key in scene.to_json() for key in ("disturbs", "pick_order"))


@pytest.mark.parametrize("apart", [0.5, 0.8, 1.2])
def test_covers_that_are_far_apart_each_get_their_support(pipeline, demo, library, apart):
    shifts = [make_pose(translation=[x * apart / 2, 0, 0]) for x in (-1, 1)]
    bodies = [body.moved(shift) for shift in shifts for body in demo.bodies[:2]]
    scene = pipeline.imagine(view_of(library, bodies, eye=(0, -0.3, 0.5 + apart)).frame)
    centres = sorted(item.body(library).centre.tolist() for item in scene.hidden)
    assert np.array(centres) == pytest.approx(np.array([b.centre for b in bodies[::2]]), abs=0.04)


def test_a_heap_larger_than_the_grid_gets_a_support_at_its_end(pipeline, demo, library):
    cover = [body.moved(make_pose(translation=[0.45, 0, 0])) for body in demo.bodies[:2]]
    row = [resting(library[CRACKERS], x) for x in (-0.55, -0.3, -0.05, 0.2)]
    scene = pipeline.imagine(view_of(library, cover + row, eye=(0, -0.3, 1.5)).frame)
    [guess] = scene.hidden
    assert np.linalg.norm(guess.body(library).centre - cover[0].centre) < 0.05


def test_a_forearm_that_reaches_in_is_no_pick(pipeline, library):
    arm = block((0.6, 0.06, 0.06), 0.42, z=0.02)
    scene = pipeline.imagine(view_of(library, [resting(library[PUDDING])], [arm]).frame)
    assert scene.unknown
    assert scene.pick_order == ("pudding_box_1",)


@pytest.mark.parametrize("mask", ["blank", "binary", "foreign"])
def test_a_useless_mask_loses_nothing(pipeline, demo, library, mask):
    frame = demo.frame
    frame = {
        "blank": replace(frame, labels=0 * frame.labels),
        "binary": replace(frame, labels=255 * np.sign(frame.labels), label_names={}),
        "foreign": replace(frame, label_names=dict.fromkeys(frame.label_names, "sock")),
    }[mask]
    scene = pipeline.imagine(frame)
    assert ("no_labels" in codes(scene)) == (mask != "binary")
    for body in demo.bodies[1:]:
        boxed = (
            Box.of(o.body(library)).contains(body.centre[None], 0.02)[0] for o in scene.unknown
        )
        assert gaps([body], scene.visible, library)[0] < 0.005 or any(boxed)


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("is_clear", [True, False])
def test_a_bottle_that_the_depth_does_not_show_is_bounded(pipeline, library, is_clear, is_named):
    bottle, box = resting(library["006_mustard_bottle"], up=2), resting(library[PUDDING], 0.2)
    view = view_of(library, [bottle, box], eye=(0, -0.55, 0.55))
    behind = view_of(library, [box], eye=(0, -0.55, 0.55)).frame.depth * is_clear
    names = {
        k: n if is_named or n == PUDDING else "flask" for k, n in view.frame.label_names.items()
    }
    frame = replace(
        view.frame, depth=np.where(view.instances == 0, behind, view.frame.depth), label_names=names
    )
    memory = Memory()
    scene = pipeline.imagine(frame, memory)
    [found] = scene.unknown
    assert codes(scene) == {"outline"}
    assert holds(found, bottle, library, 0.015 if is_named else 0.03) or (is_clear and not is_named)
    assert np.prod(found.size) < 5 * np.prod(np.ptp(bottle.model.bounds, axis=0))
    assert pipeline.imagine(frame, memory)[found.id].size == found.size


def test_a_low_thing_with_no_mask_is_not_the_table(pipeline, library):
    slab = block((0.1, 0.06, 0.004), 0.15)
    [found] = pipeline.imagine(view_of(library, [resting(library[PUDDING])], [slab]).frame).unknown
    assert holds(found, slab, library, 0.005)


@pytest.mark.parametrize("phase", [0, 1])
def test_rows_and_columns_of_holes_change_nothing(pipeline, demo, library, phase):
    depth = np.zeros_like(demo.frame.depth)
    depth[phase::2, phase::2] = demo.frame.depth[phase::2, phase::2]
    frame = demo.frame
    scene = pipeline.imagine(
        frame.create(
            depth, frame.labels, frame.label_names, frame.camera.K, frame.world_from_camera
        )
    )
    assert gaps(demo.bodies[1:], scene.visible, library).max() < 0.005
    assert len(scene.hidden) == 1


@given(st.integers(0, 1000))
def test_mending_never_bridges_an_outline(seed):
    rng = np.random.default_rng(seed)
    depth = np.where(np.arange(40) < rng.integers(10, 30), 0.8, 0.9) * np.ones((30, 1))
    depth = (depth * (rng.random(depth.shape) > 0.3)).astype(np.float32)
    assert set(np.unique(mended(depth, 600.0).round(5))) <= set(np.float32([0, 0.8, 0.9]))


def test_an_empty_scene_was_seen_to_be_empty(pipeline, library):
    frame = view_of(library, []).frame
    scene = pipeline.imagine(frame)
    assert scene.objects == scene.warnings == ()
    blind = replace(frame, depth=frame.depth * (np.arange(640) < 100))
    assert "no_readings" in codes(pipeline.imagine(blind))


@pytest.mark.parametrize("x", [0.0, 3.0], ids=["black", "out of view"])
def test_a_region_that_was_not_seen_is_not_called_empty(pipeline, library, x):
    frame = view_of(library, []).frame
    region = Box(make_pose(translation=[x, 0, 0.05]), np.array([0.15, 0.15, 0.1]))
    depth = frame.depth.copy()
    depth[120:360, 220:420] = 0
    assert "no_readings" in codes(pipeline.imagine(replace(frame, depth=depth, region=region)))
    assert x or not pipeline.imagine(replace(frame, region=region)).warnings


def test_a_floor_that_was_seen_empty_is_remembered_when_it_is_covered(pipeline, demo, library):
    memory, frame = Memory(), demo.frame
    pipeline.imagine(take_view([], library, frame.camera, frame.world_from_camera).frame, memory)
    scene = pipeline.imagine(replace(frame, depth=frame.depth * (frame.labels > 0)), memory)
    assert "floor_unseen" not in codes(scene)
    assert floor_height(scene) == pytest.approx(0, abs=0.001)


def test_objects_are_sought_even_if_no_unknown_boxes_are_wanted(demo, library):
    pipeline = Pipeline(Config.from_flat({"method": "visible", "unknown.range": 0}))
    assert len(pipeline.imagine(Inputs("none").of_view(demo, library)).visible) == 6


@pytest.fixture(scope="module")
def visible():
    return Pipeline(Config(method="visible"))


@pytest.mark.parametrize("factor", [0.4, 2.5, 4.0])
def test_a_wrong_depth_unit_is_refused_with_its_factor(visible, demo, factor):
    with pytest.raises(InputError, match=f"divided by {factor:g};"):
        visible.imagine(replace(demo.frame, depth=demo.frame.depth * np.float32(factor)))


@pytest.mark.parametrize("factor", [0.63, 1.6])
def test_a_wrong_focal_length_is_refused(visible, demo, factor):
    camera = demo.frame.camera._replace(fx=615 * factor, fy=615 * factor)
    with pytest.raises(InputError, match="calibration"):
        visible.imagine(replace(demo.frame, camera=camera, world_from_camera=None))


def test_blocks_of_packed_boxes_are_not_taken_for_a_wrong_scale(visible, library):
    bodies = []
    for model, x in ((library[PUDDING], -0.28), (library["009_gelatin_box"], 0.08)):
        flat = resting(model, up=2)
        sides = np.ptp(transform(flat.pose, model.mesh.vertices), axis=0)
        corners = np.array(list(np.ndindex(2, 2, 2))) * sides + [x, 0, 0]
        bodies += [flat.moved(make_pose(translation=corner)) for corner in corners]
    assert len(visible.imagine(view_of(library, bodies, eye=(0, -0.2, 0.9)).frame).visible) >= 6


def test_one_small_part_is_not_taken_for_a_wrong_depth_unit(knowing):
    pipeline, library, bracket = knowing(part("bracket_medium"))
    for pose in bracket.resting_poses:
        body = Body(bracket, make_pose(translation=[0, 0, TOTE.floor]) @ pose)
        view = view_of(library, [body], TOTE.fixtures, (0.02, -0.05, 0.5))
        assert len(pipeline.imagine(view.frame).visible) == 1


def test_an_empty_tote_that_is_a_fixture_is_an_empty_scene(pipeline, library):
    tote = TOTE._replace(floor=0.01)
    frame = Inputs("none").withheld(view_of(library, [], tote.fixtures, (0, -0.1, 0.6)).frame)
    scene = pipeline.imagine(replace(frame, fixtures=tuple(map(Box.of, tote.fixtures))))
    assert floor_height(scene) == pytest.approx(tote.floor, abs=0.002)
    assert not scene.objects


def test_depth_along_the_ray_is_refused(visible, demo):
    points = demo.frame.camera.back_project(*np.indices((480, 640)), demo.frame.depth)
    with pytest.raises(InputError, match="along each ray"):
        visible.imagine(
            replace(demo.frame, depth=np.linalg.norm(points, axis=2).astype(np.float32))
        )
