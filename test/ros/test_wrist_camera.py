"""A Panda clears a tote through the node, with a badly calibrated camera on its wrist.

`TOTE_PARTS=30 python -m pytest -s test/ros/test_wrist_camera.py` clears a full tote.
"""

import json
import os
from collections import Counter

import numpy as np
import pytest
from harness import Imagine
from moveit_msgs.msg import PlanningScene
from scene_server import SceneServer, at, collision_object
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from hidden_support_ros import Scene
from hidden_support_ros.geometry.poses import about_z, invert, look_at, make_pose, transform
from hidden_support_ros.memory.motion import gap
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body, save_model
from hidden_support_ros.physics.lift import MOVED
from hidden_support_ros.ros.messages import image_message, pose_message, transforms_message
from hidden_support_ros.ros.simulated_camera import LATCHED, stream_messages
from hidden_support_ros.simulation.parts import part, solid_part
from hidden_support_ros.simulation.picking import lift_nearest
from hidden_support_ros.simulation.totes import Tote, pour
from hidden_support_ros.simulation.wrist import URDF, WristCamera, share_of

PARTS, PART, OURS = int(os.getenv("TOTE_PARTS", "3")), "bracket_medium", "hidden_support/"
TOTE = Tote(np.array([0.3, 0.21, 0.12]), 0.01)
REGION = at(0, 0, 0.12, size=(0.36, 0.27, 0.26))
AROUND_TOTE = at(0, 0, 0.06, size=(0.36, 0.27, 0.2))
STATION = at(-0.35, -0.5, 0.075, size=(0.2, 0.2, 0.15))
OVER_STATION = look_at(np.array([-0.37, -0.42, 0.5]), np.array([-0.35, -0.52, 0.15]))
HAND_EYE_ERROR = make_pose(translation=[0.008, -0.006, 0])
HAND, IN_HAND = "panda_hand", make_pose(translation=[0, 0, 0.11])


def over_tote(turn):
    return about_z(0.6 * np.sin(turn)) @ look_at(np.array([-0.12, 0, 0.5]), np.zeros(3))


class Cell:
    """The arm, its camera and MoveIt, around a node that is told only of the region."""

    def __init__(self, graph, folder):
        self.graph, self.library = graph, Library([part(PART)])
        save_model(part(PART), folder / "part.npz")
        self.arm = WristCamera(make_pose(translation=[-0.55, 0, 0]), HAND_EYE_ERROR)
        self.moveit = SceneServer(graph)
        self.moveit.world["tote"] = collision_object("tote", list(map(Box.of, TOTE.fixtures)))
        graph.node.create_publisher(String, "robot_description", LATCHED).publish(
            String(data=URDF.read_text())
        )
        self.updates = graph.node.create_publisher(PlanningScene, "monitored_planning_scene", 10)
        self.tf = graph.node.create_publisher(TFMessage, "/tf", 10)
        self.texts = graph.record(String, "imagine/scene")
        self.header, self.messages, self.publishers = Header(frame_id="camera"), {}, {}
        graph.node.create_timer(0.3, self._film)
        self.node = Imagine(
            graph,
            f"library:={folder}",
            f"classes:={PART}",
            f"labels.names:=['', {PART}]",
            f'region:="{REGION.to_document()}"',
            "masks:=instances",
            "max_rate:=0.01",  # so that only calls are answered
            "request_timeout:=600.0",
            "planning_scene.timeout:=60.0",
        )
        self.node.says("nothing publishes")

    def look(self, pose, heap, holding=False):
        """The answer of `~/imagine` with the camera there."""
        fixtures = [*TOTE.fixtures, STATION.body]
        if holding:
            hand = self.arm.look(pose, [], self.library).world_from_link[HAND]
            heap = [*heap, Body(part(PART), hand @ IN_HAND)]
        self.shot = self.arm.look(pose, heap, self.library, fixtures)
        frame = self.shot.view.with_instances().frame
        self.messages = stream_messages(self.header, frame)
        self.messages["instances/image"] = image_message(self.header, frame.instances, "mono16")
        reply = self.node.ask("imagine")
        assert reply.success, reply.message
        stamp = [int(digits) for digits in reply.message.split()[-1].split(".")]

        def answers():
            return [t.data for t in self.texts if [*json.loads(t.data)["stamp"].values()] == stamp]

        scene = Scene.from_json(self.graph.until(answers)[0])
        self.texts.clear()
        return scene

    def grasp(self, name):
        self.moveit.attach(name, HAND, pose_message(IN_HAND))
        update = PlanningScene(is_diff=True)
        update.robot_state.attached_collision_objects = [self.moveit.attached[name]]
        self.updates.publish(update)

    def release(self, name):
        self.moveit.links[HAND] = self.shot.world_from_link[HAND]
        self.moveit.detach(name)

    @property
    def obstacles(self):
        return {
            name.removeprefix(OURS).rstrip("+")
            for name in self.moveit.world
            if name.startswith(OURS)
        }

    def _film(self):
        if self.messages:
            self.header.stamp = self.graph.node.get_clock().now().to_msg()
            frames = self.shot.world_from_link | {"camera": self.shot.view.frame.world_from_camera}
            world = Header(stamp=self.header.stamp, frame_id="world")
            self.tf.publish(transforms_message(world, frames))
        for topic, message in self.messages.items():
            if topic not in self.publishers:
                self.publishers[topic] = self.graph.node.create_publisher(type(message), topic, 5)
            self.publishers[topic].publish(message)


@pytest.fixture
def cell(graph, tmp_path, monkeypatch):
    """The description's meshes are found as a package is."""
    index = tmp_path / "share/ament_index/resource_index/packages"
    index.mkdir(parents=True)
    (index / "meshes").touch()
    (tmp_path / "share/meshes").symlink_to(share_of("meshes"))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path), prepend=os.pathsep)
    return Cell(graph, tmp_path)


def test_a_tote_is_cleared_with_steady_ids_and_the_arm_is_never_an_obstacle(cell):
    heap = pour(TOTE, [solid_part(PART)], PARTS, np.random.default_rng(0))
    ids, counts = [None] * len(heap), Counter()  # the id of each part, since a lift last moved it

    def look(pose, holding=False):
        scene = cell.look(pose, heap, holding)
        assert cell.shot.arm.any()
        centres = [scene[name].body(cell.library).centre for name in cell.obstacles]
        is_in_tote = AROUND_TOTE.contains(np.reshape(centres, (-1, 3)), 0)
        counts.update({"looks": 1, "obstacles outside the tote": int((~is_in_tote).sum())})
        return scene

    scene = look(over_tote(0))
    # The answers stay in the world of the first view, which is off by the error.
    view = cell.shot.view
    true_from_ours = view.table_from_camera @ invert(view.frame.world_from_camera)
    for turn in range(len(heap)):
        truth = scene.moved(true_from_ours)
        centres = {item.id: item.body(cell.library).centre for item in truth.objects}
        for index, body in enumerate(heap):
            gaps = {o.id: np.linalg.norm(centres[o.id] - body.centre) for o in truth.visible}
            if gaps and gaps[name := min(gaps, key=gaps.get)] < 0.003:
                counts.update(
                    {"seen again": bool(ids[index]), "new ids": ids[index] not in (None, name)}
                )
                ids[index] = name
        pick = truth[scene.pick_order[0]]
        index = np.argmin([np.linalg.norm(centres[pick.id] - body.centre) for body in heap])
        grasp = transform(heap[index].pose, heap[index].model.bounds.mean(axis=0))
        view, report = lift_nearest(cell.shot.view, grasp, pick.lift, cell.library)
        del heap[index], ids[index]
        moves = [gap(before, after) for before, after in zip(heap, view.bodies, strict=True)]
        heap, ids = view.bodies, [i if m < MOVED else None for i, m in zip(ids, moves, strict=True)]
        print(f"{pick.id}: {report}; so far {dict(counts)}")

        cell.grasp(OURS + pick.id)
        if heap:  # or the part in the hand leaves too little in view to call the tote empty
            look(over_tote(turn), holding=True)
        rest = cell.obstacles
        assert all(item.origin != "seen" for item in look(OVER_STATION, holding=True).objects)
        counts["lost at the station"] += len(rest - cell.obstacles)
        cell.release(OURS + pick.id)
        scene = look(over_tote(turn + 1))

    print(dict(counts), "left in MoveIt:", cell.obstacles, cell.node.says("", about="calibration"))
    assert counts["seen again"] > 0
    assert counts["new ids"] == counts["obstacles outside the tote"] == 0
    assert counts["lost at the station"] == 0
    assert all(scene[name].fixed for name in cell.obstacles)
    assert cell.node.says("", about="robot").message.startswith("11 links")
