from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scenes import CAMERA

from hidden_support_ros import Frame, InputError
from hidden_support_ros.cell.robot import find_robot
from hidden_support_ros.cell.urdf import RobotModel
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.geometry.render import render
from hidden_support_ros.objects.box import box_model

FINGER = (0.02, 0.02, 0.3)
BOX = '<box size="0.02 0.02 0.3"/>'
BESIDE = make_pose(translation=[0.04, 0.02, 0.1])  # so the finger reaches behind the camera
WALL = np.full((CAMERA.height, CAMERA.width), 0.6, np.float32)


def link(name, geometry, tag="visual"):
    return f'<link name="{name}"><{tag}><geometry>{geometry}</geometry></{tag}></link>'


def joint(kind, parent, child):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="to_{child}" type="{kind}">{ends}</joint>'


def robot(*elements, share_of=Path):
    text = f'\n<?xml version="1.0" encoding="UTF-8"?><robot name="é">{"".join(elements)}</robot>'
    return RobotModel(text, share_of)


def photographed(pose):
    """The part of the finger that is over 7 cm away, before a wall."""
    tip = box_model((0.02, 0.02, 0.18)).mesh, pose @ make_pose(translation=[0, 0, 0.06])
    return render(CAMERA, [tip], WALL).depth


@given(st.tuples(*[st.floats(-0.012, 0.012)] * 3))
def test_the_mask_is_the_robot_and_nothing_else_despite_a_hand_eye_error(error):
    depth = photographed(make_pose(translation=error) @ BESIDE)
    mask = robot(link("finger", BOX)).mask(CAMERA, {"finger": BESIDE}, depth)
    frame = Frame.create(depth, None, None, CAMERA.K, robot=mask)
    assert find_robot(frame, np.zeros_like(mask)).pixels[depth < WALL].all()
    assert not mask[depth == WALL].any()


def test_the_cameras_own_housing_hides_nothing_and_holes_on_the_robot_are_masked():
    model = robot(link("finger", BOX, "collision"), link("housing", '<sphere radius="0.03"/>'))
    depth = photographed(BESIDE)
    on_finger = depth < WALL
    depth[on_finger & (np.arange(CAMERA.width) % 2 == 0)] = 0
    mask = model.mask(CAMERA, {"finger": BESIDE, "housing": np.eye(4)}, depth)
    assert np.array_equal(mask, on_finger)


def test_what_is_carried_is_masked_and_a_link_with_no_pose_is_not():
    model, depth = robot(link("finger", BOX)), photographed(BESIDE)
    assert not model.mask(CAMERA, {}, depth).any()
    mask = model.mask(CAMERA, {}, depth, carried=[(box_model(FINGER).mesh, BESIDE)])
    assert np.array_equal(mask, depth < WALL)


@pytest.mark.parametrize("suffix", ["STL", "obj", "dae"])
@pytest.mark.parametrize("address", ["package://hand/my%20", "file://{}/my "])
def test_meshes_are_found_and_scaled(tmp_path, suffix, address):
    data = trimesh.creation.box(1000 * np.array(FINGER)).export(file_type=suffix.lower())
    data, scale = data.encode() if isinstance(data, str) else data, "0.001 0.001 0.001"
    if suffix == "dae":
        data, scale = data.replace(b"<up_axis>", b'<unit name="mm" meter="0.001"/><up_axis>'), "1"
    (tmp_path / f"my finger.{suffix}").write_bytes(data)
    mesh = f'<mesh filename="{address.format(tmp_path)}finger.{suffix}" scale="{scale}"/>'
    model = robot(link("finger", mesh), share_of={"hand": tmp_path}.__getitem__)
    depth = photographed(BESIDE)
    assert np.array_equal(model.mask(CAMERA, {"finger": BESIDE}, depth), depth < WALL)


def test_a_table_that_is_described_with_the_robot_is_no_part_of_it():
    wide = '<cylinder radius="0.3" length="0.1"/>'
    links = [link(name, wide) for name in ("table", "base", "arm", "tool")]
    joints = [("fixed", "table", "base"), ("revolute", "base", "arm"), ("fixed", "arm", "tool")]
    assert robot(*links, *(joint(*each) for each in joints)).links == ("base", "arm", "tool")


@pytest.mark.parametrize(
    ("element", "cause"),
    [
        ("<link name='a'>", "no valid URDF"),
        ("<x:arm xmlns:x='http://www.ros.org/wiki/xacro'/>", "xacro"),
        (link("a", '<mesh filename="package://gone/a.stl"/>'), "link a.*gone is not installed"),
        (link("a", '<mesh filename="/no/such.stl"/>'), "link a.*such.stl"),
        (link("a", '<mesh filename="model://a.stl"/>'), "must be at package://"),
    ],
)
def test_a_bad_description_is_refused_with_its_cause(element, cause):
    with pytest.raises(InputError, match=cause):
        robot(element, share_of={}.__getitem__)
