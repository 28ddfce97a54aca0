from dataclasses import replace

import mujoco
import numpy as np
import pytest

from hidden_support_ros import Scene, SceneObject
from hidden_support_ros.cli.main import main
from hidden_support_ros.geometry.poses import make_pose, pose_from_quaternion
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.objects.box import Box
from hidden_support_ros.physics.export import to_mjcf

CAN = SceneObject("can", "visible", "007_tuna_fish_can", make_pose(translation=[0, 0, 0.1]), 1.0)


def moves(xml):
    """Of each named body, in a second."""
    model = mujoco.MjModel.from_xml_string(xml)
    state = mujoco.MjData(model)
    mujoco.mj_forward(model, state)
    start = state.xipos.copy()
    mujoco.mj_step(model, state, 500)
    gone = np.linalg.norm(state.xipos - start, axis=1)
    return {model.body(i).name: gone[i] for i in range(1, model.nbody) if model.body(i).name}


def test_the_exported_scene_stands_on_its_hidden_object_in_the_users_world(tmp_path, demo):
    world_from_table = pose_from_quaternion([1, -2, 0.7], [0.01, 0, 0.5, 0.8])
    frame = replace(demo.frame, world_from_camera=world_from_table @ demo.table_from_camera)
    write_frame(frame, tmp_path / "heap")
    command, answer = ["imagine", str(tmp_path / "heap"), "--out", str(tmp_path)], tmp_path / "heap"
    assert main([*command, "--export"]) == 0
    scene, path = Scene.from_json((answer / "scene.json").read_text()), answer / "scene.xml"
    moved = moves(path.read_text())
    assert list(moved) == [item.id for item in scene.objects]
    assert max(moved.values()) < 0.01

    model = mujoco.MjModel.from_xml_path(str(path))
    assert (model.neq, model.njnt) == (0, len(scene.objects))
    assert model.body("hidden_1").pos == pytest.approx(scene["hidden_1"].world_from_object[:3, 3])
    assert main([*command, "--method", "visible"]) == 0
    assert not path.exists()


def test_an_object_in_the_air_falls_unless_the_answer_says_why_not(demo, library):
    def fall(*objects, floor=True, **cell):
        scene = Scene(demo.table_from_camera, objects, np.eye(4) if floor else None)
        return moves(to_mjcf(replace(demo.frame, **cell), scene, library))["can"]

    shelf = Box(make_pose(translation=[0, 0, 0.05]), np.array([0.3, 0.3, 0.1]))
    around = SceneObject("bag", "unknown", "unknown", shelf.pose, 1.0, size=(0.2, 0.2, 0.25))
    assert fall(CAN) > 0.09
    assert fall(CAN, fixtures=(shelf,)) < 0.003
    assert fall(CAN, around) < 0.003
    assert fall(replace(CAN, unexplained=True)) < 0.003
    assert fall(CAN, floor=False) == 0


def test_names_stay_text(demo, library):
    name = 'a "<&> é'
    scene = Scene(demo.table_from_camera, (replace(CAN, id=name),), np.eye(4))
    assert list(moves(to_mjcf(demo.frame, scene, library))) == [name]
