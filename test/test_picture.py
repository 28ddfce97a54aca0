from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import maximum_filter

from hidden_support_ros import Alternative, Notice, Occupancy, Scene, SceneObject
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import (
    invert,
    look_at,
    make_pose,
    random_rotations,
    transform,
)
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.picture import draw_overlay, draw_picture, instance_image
from hidden_support_ros.picture.paint import TEAL
from hidden_support_ros.simulation.views import take_view

LIBRARY = Library.load()
TABLE_FROM_CAMERA = look_at(np.array([0.1, 0, 0.8]), np.zeros(3))
CAN = SceneObject("hidden_1", "hidden", "007_tuna_fish_can", np.eye(4), 0.9)
PLATE = SceneObject("plate_1", "visible", "029_plate", make_pose(translation=[0, 0, 0.035]), 1.0)
SCENE = Scene(TABLE_FROM_CAMERA, (PLATE, CAN), np.eye(4))


def view_of(width=320, height=240):
    bodies = [Body(LIBRARY[item.class_name], item.world_from_object) for item in SCENE.objects]
    focal = float(max(width, height))
    camera = Camera(focal, focal, width / 2, height / 2, width, height)
    return take_view(bodies, LIBRARY, camera, TABLE_FROM_CAMERA)


def warm(image):
    red, _, blue = np.moveaxis(image.astype(int), 2, 0)
    return red - blue > 50


def test_the_overlay_marks_the_hidden_object_where_it_is():
    view = view_of()
    can_alone = take_view(view.bodies[1:], LIBRARY, view.frame.camera, TABLE_FROM_CAMERA)
    on_can = can_alone.instances == 0
    assert warm(draw_overlay(view.frame, SCENE, LIBRARY))[on_can].mean() > 0.8
    assert not warm(draw_overlay(view.frame, replace(SCENE, objects=(PLATE,)), LIBRARY)).any()


@pytest.mark.parametrize("size", [(1, 1), (32, 24), (240, 427)])
@pytest.mark.parametrize("color", [None, np.full((50, 70, 3), 90, np.uint8)], ids=["grey", "rgb"])
def test_the_overlay_has_the_resolution_of_the_depth(size, color):
    overlay = draw_overlay(replace(view_of(*size).frame, color=color), SCENE, LIBRARY)
    assert (overlay.shape, overlay.dtype) == ((size[1], size[0], 3), np.uint8)


def test_an_empty_scene_leaves_the_image_alone_and_still_has_a_picture():
    frame, empty = view_of().in_color().frame, Scene(np.eye(4), ())
    assert np.array_equal(draw_overlay(frame, empty, LIBRARY), frame.color)
    assert not warm(draw_picture(frame, empty, LIBRARY)).any()


def test_occupancy_and_alternatives_show_in_violet():
    def violet(scene):
        red, green, blue = np.moveaxis(
            draw_picture(view_of().frame, scene, LIBRARY).astype(int), 2, 0
        )
        return ((blue - green > 30) & (red > green)).sum()

    aside = CAN.moved(make_pose(translation=[0.06, 0.06, 0]))
    grid = Occupancy(
        np.eye(4), 0.0135, 0.0135 * np.indices((3, 3, 3)).reshape(3, -1).T + 0.05, np.ones(27)
    )
    plain = violet(SCENE)
    assert violet(replace(SCENE, alternatives=(Alternative(0.3, (PLATE, aside)),))) > plain + 100
    assert violet(replace(SCENE, hidden_occupancy=grid)) > plain + 100


def test_the_cutaway_shows_the_hidden_object_whatever_the_frame_of_reference():
    frame = view_of(240, 427).frame
    picture = draw_picture(frame, SCENE, LIBRARY)
    assert warm(picture[:, picture.shape[1] // 2 :]).mean() > 0.02
    elsewhere = make_pose(random_rotations(np.random.default_rng(0), 1)[0], [3, -2, 1])
    moved = draw_picture(frame, SCENE.moved(elsewhere), LIBRARY)
    assert np.abs(moved.astype(int) - picture).mean() < 0.05


def changed_by(**changes):
    frame, plain = view_of().frame, replace(SCENE, objects=(), world_from_table=None)
    before, after = (draw_overlay(frame, s, LIBRARY) for s in (plain, replace(plain, **changes)))
    return frame.camera, np.abs(after.astype(int) - before).max(axis=2) > 40


def at(camera, image, points):
    pixels = camera.project(transform(invert(TABLE_FROM_CAMERA), np.array(points)))
    columns, rows = np.rint(pixels).astype(int).T
    return maximum_filter(image, 3)[rows, columns].tolist()


def test_the_floor_is_ruled_except_behind_objects():
    points = [[0.15, 0.15, 0], [0.175, 0.175, 0], [0, 0, 0]]
    assert at(*changed_by(world_from_table=np.eye(4)), points) == [True, False, False]


@pytest.mark.parametrize("height", [0.2, 4.0], ids=["below the camera", "around it"])
def test_the_region_is_drawn_by_its_edges(height):
    region = Box(make_pose(translation=[0, 0, height / 2]), np.array([0.3, 0.4, height]))
    points = [[0.15, 0.2, 0.1], [0, -0.2, 0], [0, 0, 0]]
    assert at(*changed_by(region=region), points) == [True, True, False]


def test_warnings_show_and_leave_most_of_the_view():
    warnings = (Notice("no_gravity", "no floor shows " * 30),) * 9
    _, changed = changed_by(warnings=warnings)
    assert changed[160:].mean() > 0.5
    assert not changed[:160].any()
    frame = view_of().frame
    plain = draw_picture(frame, SCENE, LIBRARY)
    warned = draw_picture(frame, replace(SCENE, warnings=warnings[:1]), LIBRARY)
    assert np.array_equal(warned[: len(plain)], plain)
    assert warned[len(plain) :].min() < 100


@pytest.mark.parametrize("pose", [None, TABLE_FROM_CAMERA], ids=["no pose", "pose"])
def test_objects_with_no_floor_still_show_from_the_side(pose):
    frame = replace(view_of().frame, world_from_camera=pose)
    picture = draw_picture(frame, Scene(TABLE_FROM_CAMERA, (PLATE,)), LIBRARY)
    side = picture[60:520, picture.shape[1] // 2 + 20 : -30]
    assert (side.min(axis=2) < 220).mean() > 0.05


def test_the_instance_image_names_the_object_at_each_pixel(demo):
    objects = [
        SceneObject(str(n), "hidden" if hidden else "visible", model.name, pose, 1.0)
        for n, ((model, pose), hidden) in enumerate(zip(demo.bodies, demo.hidden, strict=True))
    ]
    off = make_pose(translation=[0.003, 0.002, 0])
    scene = Scene(demo.table_from_camera, tuple(item.moved(off) for item in objects), np.eye(4))
    image, true = instance_image(demo.frame, scene, LIBRARY), demo.instances + 1
    assert image.dtype == np.uint16
    assert (image != true).sum() < 0.02 * (true > 0).sum()

    holed = demo.frame.depth * (np.arange(640) % 2).astype(np.float32)
    arm = np.broadcast_to(np.arange(640) > 400, true.shape)
    image = instance_image(replace(demo.frame, depth=holed, robot=arm), scene, LIBRARY)
    assert not image[arm].any()
    assert (image != true)[~arm].sum() < 0.1 * (true[~arm] > 0).sum()


def test_a_box_takes_the_pixels_of_what_it_bounds_and_a_fixture_none():
    view, box = view_of(), Box(make_pose(translation=[0, 0, 0.04]), np.array([0.3, 0.3, 0.06]))
    bound = SceneObject("unknown_1", "unknown", "unknown", box.pose, 1.0, size=(0.3, 0.3, 0.06))
    image = instance_image(view.frame, replace(SCENE, objects=(CAN, bound)), LIBRARY)
    assert np.array_equal(image == 2, view.instances == 0)
    walled = replace(view.frame, fixtures=(box,))
    assert not instance_image(walled, replace(SCENE, objects=()), LIBRARY).any()


def test_the_picture_names_each_object_and_marks_the_first_picks():
    def drawn(plate, *order):
        scene = replace(SCENE, objects=(plate, CAN), pick_order=order)
        return draw_picture(view_of().frame, scene, LIBRARY).astype(int)

    def teal(picture):
        return (np.abs(picture - 255 * np.array(TEAL)).max(axis=2) < 4).sum()

    plain, tagged = drawn(PLATE), drawn(PLATE, "plate_1")
    assert (plain != drawn(replace(PLATE, id="dish_1"))).any(axis=2).sum() > 100
    assert teal(plain) == 0 < teal(tagged)
    assert teal(drawn(replace(PLATE, lift=np.array([0.8, 0, 0.6])), "plate_1")) > teal(tagged) + 100
