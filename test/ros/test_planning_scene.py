"""The keeper against a planning-scene server, over DDS."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from moveit_msgs.msg import CollisionObject, PlanningScene
from moveit_msgs.srv import ApplyPlanningScene
from rclpy.task import Future
from scene_server import SceneServer
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from hidden_support_ros import InputError, Scene, SceneObject
from hidden_support_ros.geometry.poses import about_z, invert, make_pose
from hidden_support_ros.ros.config import PlanningSceneConfig
from hidden_support_ros.ros.messages import pose_message, pose_of
from hidden_support_ros.ros.move_group import MoveGroup
from hidden_support_ros.ros.obstacles import Obstacles
from hidden_support_ros.ros.planning_scene import PlanningSceneKeeper
from hidden_support_ros.ros.simulated_camera import LATCHED, tf_message
from hidden_support_ros.ros.transforms import Transforms

WORLD = Header(frame_id="world")
CAN = "005_tomato_soup_can"


def can(name, x, kind="visible"):
    return SceneObject(name, kind, CAN, make_pose(translation=[x, 0, 0]), 0.9)


def answer(*objects):
    return SimpleNamespace(capture=SimpleNamespace(header=WORLD), scene=Scene(np.eye(4), objects))


def ours(*names):
    return {f"hidden_support/{name}" for name in names}


class Rig:
    def __init__(self, graph, library, **settings):
        self.graph, node = graph, graph.add_node("imagine")
        self.move_group, self.transforms = MoveGroup(node), Transforms(node)
        config = PlanningSceneConfig(**settings)
        self.keeper = PlanningSceneKeeper(node, config, library, self.move_group, self.transforms)

    def serve(self, **options):
        server = SceneServer(self.graph, **options)
        self.graph.until(lambda: self.move_group.peers()[:2] == (1, 1))
        return server

    def request(self, *objects):
        self.keeper.offer(answer(*objects))
        return self.graph.run(partial(self.keeper.send, answer(*objects)))

    def reaches(self, message):
        self.graph.until(lambda: message in self.keeper.status().message)
        return self.keeper.status().level


@pytest.fixture
def rig(graph, library):
    return Rig(graph, library)


def test_the_first_answer_replaces_an_earlier_runs_objects_and_no_others(rig, library):
    server = rig.serve(others=["table", "hidden_support", *ours("stale")])
    rig.keeper.offer(answer(can("a", 0.1), can("b", 0.3, "hidden")))
    assert rig.reaches("up to date") == "OK"
    assert set(server.world) == {"table", "hidden_support", *ours("a", "b")}
    assert server.allowed_collisions == {"table", "hidden_support"}

    [diff] = server.diffs
    body = server.world["hidden_support/b"]
    assert np.allclose(pose_of(body.pose), can("b", 0.3).world_from_object)
    assert np.allclose(pose_of(body.mesh_poses[0]), np.eye(4))
    faces = [triangle.vertex_indices for triangle in body.meshes[0].triangles]
    assert np.array_equal(faces, library[CAN].coarse_mesh.faces)
    assert [entry.color.a < 1 for entry in diff.object_colors] == [False, True]


def test_later_answers_wait_for_a_request(rig):
    server = rig.serve()
    rig.request(can("a", 0.1), can("b", 0.3))
    server.allow("hidden_support/a")
    rig.keeper.offer(answer(can("a", 0.2)))
    assert rig.reaches("out of date") == "WARN"
    assert len(server.diffs) == 1

    assert rig.request(can("a", 0.2)) == (
        True,
        "MoveIt has confirmed the planning scene",
    )
    assert set(server.world) == {"table", *ours("a")}
    assert server.world["hidden_support/a"].pose.position.x == 0.2
    assert server.allowed_collisions == {"table", *ours("a")}


def test_continuous_updates_send_changes_only(graph, library):
    rig = Rig(graph, library, updates="continuous")
    server = rig.serve()
    for x, diffs in [(0.1, 1), (0.103, 1), (0.2, 2)]:
        rig.keeper.offer(answer(can("a", x)))
        rig.reaches("up to date")
        assert len(server.diffs) == diffs


def test_only_what_differs_from_moveits_own_copy_is_sent(rig):
    server = rig.serve()
    rig.request(can("a", 0.1), can("b", 0.3))
    assert rig.request(can("a", 0.1), can("b", 0.3))[0]
    assert len(server.diffs) == 1
    server.world["hidden_support/b"].pose.position.y = 0.2  # as after a grasp that slipped
    rig.request(can("a", 0.1), can("b", 0.3))
    assert [body.id for body in server.diffs[1].world.collision_objects] == ["hidden_support/b"]


def test_an_unlikely_guess_is_no_obstacle_but_a_doubtful_memory_is(rig):
    guess = replace(can("b", 0.3, "hidden"), probability=0.1, origin="imagined")
    server = rig.serve()
    rig.request(can("a", 0.1), guess, replace(guess, id="c", origin="remembered"))
    assert set(server.world) == {"table", *ours("a", "c")}


def test_the_memory_of_a_held_object_is_no_obstacle(rig):
    server = rig.serve()
    rig.request(can("a", 0.1))
    server.attach("hidden_support/a", "world", pose_message(can("a", 0.6).world_from_object))
    assert rig.request(can("a", 0.1, "hidden"))[0]
    assert set(server.world) == {"table"}


def test_never_means_never(graph, library):
    rig = Rig(graph, library, updates="never")
    server = rig.serve()
    assert rig.request(can("a", 0.1)) == (True, "the planning scene is left alone")
    assert rig.graph.run(rig.keeper.clear)[0]
    assert server.diffs == []


def test_a_cleared_scene_stays_clear_until_asked(rig):
    server = rig.serve()
    rig.request(can("a", 0.1))
    assert rig.graph.run(rig.keeper.clear)[0]
    rig.keeper.offer(answer(can("a", 0.1)))
    rig.reaches("out of date")
    assert set(server.world) == {"table"}


def test_a_late_move_group_gets_the_newest_answer_and_a_restarted_one_the_same(rig):
    rig.keeper.offer(answer(can("old", 0.1)))
    rig.keeper.offer(answer(can("new", 0.2)))
    assert rig.reaches("nothing serves") == "OK"
    for _ in range(2):
        server = rig.serve()
        rig.graph.until(lambda server=server: server.diffs and rig.reaches("up to date"))
        assert set(server.world) == {"table", *ours("new")}
        rig.graph.remove_node(server.node)
        assert rig.reaches("nothing serves") == "WARN"
    assert not rig.request(can("new", 0.2))[0]


def test_a_move_group_is_noticed_while_its_crashed_forerunner_lingers(graph, library):
    rig = Rig(graph, library, timeout=1.0)
    crashed = rig.serve()
    assert rig.request(can("a", 0.1))[0]
    rig.graph.executor.remove_node(crashed.node)  # still discovered, but it never replies
    successor = SceneServer(rig.graph)
    rig.graph.until(lambda: rig.move_group.peers()[:2] == (2, 2) and successor.diffs)
    assert set(successor.world) == {"table", *ours("a")}
    crashed.node.destroy_node()


def test_a_request_just_after_the_start_waits_for_moveit_to_be_found(graph, library):
    rig = Rig(graph, library, timeout=60.0)
    rig.keeper.offer(answer(can("a", 0.1)))
    request = graph.executor.create_task(rig.keeper.send, answer(can("a", 0.1)))
    graph.executor.spin_once(timeout_sec=0)
    server = SceneServer(graph)
    assert graph.finish(request) == (True, "MoveIt has confirmed the planning scene")
    assert set(server.world) == {"table", *ours("a")}


def test_a_robot_without_moveit_gets_its_answer_and_is_told(graph, library):
    success, report = Rig(graph, library, timeout=0.2).request(can("a", 0.1))
    assert success
    assert "nothing serves" in report


def test_a_half_applied_change_is_reported_and_mended(rig):
    server = rig.serve(frames=[], others=["table", *ours("stale")])
    success, report = rig.request(can("a", 0.1))
    assert not success
    assert "'world'" in report
    assert rig.keeper.status().level == "ERROR"
    server.frames.add("world")
    rig.reaches("up to date")
    assert set(server.world) == {"table", *ours("a")}


def test_a_move_group_that_hangs_fails_the_request(graph, library):
    async def hang(request, response):
        await Future()

    rig = Rig(graph, library, timeout=0.2)
    graph.node.create_service(ApplyPlanningScene, "apply_planning_scene", hang)
    graph.until(lambda: rig.move_group.peers().appliers)
    success, report = rig.request(can("a", 0.1))
    assert not success
    assert "did not reply" in report


def test_without_services_diffs_go_to_the_topic(graph, library):
    rig = Rig(graph, library, timeout=1.0)
    diffs = rig.graph.record(PlanningScene, "planning_scene")
    rig.graph.until(lambda: rig.move_group.peers().subscribers)
    assert rig.request(can("a", 0.1), can("b", 0.3))[0]
    assert rig.request(can("a", 0.2))[0]
    rig.graph.until(lambda: len(diffs) == 2)
    assert [(body.id, body.operation) for body in diffs[1].world.collision_objects] == [
        ("hidden_support/b", CollisionObject.REMOVE),
        ("hidden_support/a", CollisionObject.ADD),
    ]


def test_a_held_object_that_tf_cannot_place_is_known_by_its_id(rig):
    server = rig.serve()
    rig.request(can("a", 0.1), can("b", 0.3))
    server.attach("hidden_support/a", "lost_hand", pose_message(np.eye(4)))
    assert rig.request(can("a", 0.15), can("b", 0.3))[0]
    assert (set(server.world), set(server.attached)) == ({"table", *ours("b")}, ours("a"))


def test_a_held_object_has_no_twin_even_when_the_ids_have_changed(rig):
    server = rig.serve()
    rig.request(can("a", 0.1), can("b", 0.3))
    world_from_hand = make_pose(translation=[0.6, 0, 0.1]) @ about_z(1.0)
    hand = tf_message(WORLD, "hand", world_from_hand)
    rig.graph.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(hand)

    def hand_is_known():
        with suppress(InputError):
            return rig.transforms.lookup(WORLD, "hand") is not None

    rig.graph.until(hand_is_known)
    lifted = can("b", 0.6)
    grasp = pose_message(invert(world_from_hand) @ lifted.world_from_object)
    server.attach("hidden_support/a", "hand", grasp)
    assert rig.request(can("a", 0.3), lifted)[0]
    assert set(server.world) == {"table", *ours("a+")}
    assert server.world["hidden_support/a+"].pose.position.x == 0.3


def test_other_ids_and_a_turned_can_are_no_change_but_a_turned_box_is(library):
    def spun(name, class_name, angle):
        centre = library[class_name].bounds.mean(axis=0)
        pose = about_z(angle) @ make_pose(translation=-centre)
        return Obstacles(WORLD, (SceneObject(name, "visible", class_name, pose, 1.0),), library)

    assert spun("a", CAN, 0).matches(spun("b", CAN, 2), 0.01)
    assert not spun("a", "003_cracker_box", 0).matches(spun("a", "003_cracker_box", 0.5), 0.01)


def test_an_unknown_object_is_a_box_that_is_sent_again_only_when_it_changes(rig):
    server = rig.serve()
    pose = make_pose(translation=[0.2, 0, 0])
    stranger = SceneObject("unknown_1", "unknown", "unknown", pose, 1.0, size=(0.1, 0.2, 0.3))
    for item in (stranger, stranger, replace(stranger, size=(0.1, 0.2, 0.4))):
        assert rig.request(item)[0]
    assert len(server.diffs) == 2
    [box] = server.world["hidden_support/unknown_1"].primitives
    assert (box.type, list(box.dimensions)) == (box.BOX, [0.1, 0.2, 0.4])


def test_a_quicker_copy_of_the_scene_never_leaves_stale_obstacles(rig):
    server = rig.serve(others=["table", *ours("stale")], delay=0.03)
    copy = SceneServer(rig.graph, others=ours("only_in_the_copy"), is_copy=True)
    rig.graph.until(lambda: rig.move_group.peers().getters == 2)
    for number in range(5):
        assert rig.request(can("kept", 0.5), can(f"can_{number}", 0.1))[0]
        assert set(server.world) == {"table", *ours("kept", f"can_{number}")}

    copy.world = dict(server.world)  # and there it stays
    del server.world["hidden_support/kept"]
    server.attach("hidden_support/can_4", "lost_hand", pose_message(np.eye(4)))
    assert rig.request(can("kept", 0.5), can("can_4", 0.1))[0]
    assert set(server.world) == {"table", *ours("kept")}
    assert rig.graph.run(rig.keeper.clear)[0]
    assert rig.graph.run(rig.keeper.clear)[0]
    assert set(server.world) == {"table"}


def test_what_was_sent_is_removed_even_if_only_the_copy_replies(graph, library):
    rig = Rig(graph, library, timeout=0.5)
    server = rig.serve()
    assert rig.request(can("a", 0.1))[0]
    SceneServer(graph, is_copy=True)
    graph.until(lambda: rig.move_group.peers().getters == 2)
    server.delay = 0.7
    graph.until(lambda: rig.request(can("b", 0.3))[0])
    assert set(server.world) == {"table", *ours("b")}


def test_the_centre_subframe_is_the_middle_of_the_mesh(rig, library):
    server = rig.serve()
    rig.request(can("a", 0.1))
    body = server.world["hidden_support/a"]
    assert body.subframe_names == ["centre"]
    assert np.allclose(pose_of(body.subframe_poses[0])[:3, 3], library[CAN].bounds.mean(axis=0))


def test_a_hidden_box_is_an_obstacle_like_any_hidden_object(rig):
    server = rig.serve()
    post = SceneObject("hidden_1", "hidden", "unknown", np.eye(4), 0.8, size=(0.05, 0.05, 0.2))
    assert rig.request(replace(post, origin="imagined"))[0]
    [box] = server.world["hidden_support/hidden_1"].primitives
    assert tuple(box.dimensions) == post.size


def test_a_pick_is_noticed_while_held_once_set_down_and_from_moveits_topics(rig):
    def taken():
        rig.graph.run(rig.keeper.read)
        return rig.keeper.grasps.taken(time.monotonic())

    server = rig.serve()
    rig.request(can("a", 0.1), can("b", 0.3), can("c", 0.5))
    assert taken() == set()
    server.attach("hidden_support/a", "hand", pose_message(np.eye(4)))
    assert taken() == taken() == {"a"}
    server.attached.clear()
    assert (taken(), taken()) == ({"a"}, set())
    server.world["hidden_support/b"].pose.position.y = 0.6  # between two readings
    assert taken() == {"b"}

    publisher = rig.graph.node.create_publisher(PlanningScene, "monitored_planning_scene", 10)
    rig.graph.until(publisher.get_subscription_count)
    server.attach("hidden_support/c", "hand", pose_message(np.eye(4)))
    update = PlanningScene(is_diff=True)
    update.robot_state.attached_collision_objects = list(server.attached.values())
    publisher.publish(update)
    rig.graph.until(lambda: rig.keeper.grasps.taken(time.monotonic()) == {"c"})
