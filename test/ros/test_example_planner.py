"""The tutorial, end to end: three processes, a strict move_group and a copy of its scene."""

import re

import pytest
from geometry_msgs.msg import PoseStamped
from harness import FIRST_START, PATIENCE
from moveit_msgs.msg import AllowedCollisionEntry, AllowedCollisionMatrix
from scene_server import SceneServer, pairs_in
from std_msgs.msg import Header, String
from std_srvs.srv import SetBool, Trigger
from vision_msgs.msg import Detection3DArray

from hidden_support_ros import SceneObject
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.ros.detections import detections_message
from hidden_support_ros.ros.example_planner import allowing
from hidden_support_ros.ros.messages import pose_of
from hidden_support_ros.ros.obstacles import Obstacles


def guard_the_hand(graph, server, topic="simulated_camera/move_hand"):
    """Pass each goal on once MoveIt knows of it. Returns the collisions at both ends of each."""
    collisions, onward = set(), graph.node.create_publisher(PoseStamped, topic, 10)

    def move(goal):
        collisions.update(server.move_hand(server.links["hand"]))
        collisions.update(server.move_hand(pose_of(goal.pose)))
        onward.publish(goal)

    server.move_hand(make_pose(translation=[0, 0, 1]))
    graph.node.create_subscription(PoseStamped, "goals", move, 10)
    return collisions


def start_planner(graph, *arguments):
    return graph.start("example_planner", "-r", "simulated_camera/move_hand:=goals", *arguments)


def clear_the_demo(graph):
    server = SceneServer(graph, delay=0.02)
    SceneServer(graph, others=[], is_copy=True)
    before, collisions = set(server.allowed_pairs), guard_the_hand(graph, server)
    planner = start_planner(graph)
    graph.until(lambda: planner.poll() == 0, FIRST_START)
    assert (set(server.world), server.attached) == ({"table"}, {})
    assert server.allowed_pairs == before
    assert collisions == set()


def test_the_example_clears_the_heap_and_moves_nothing_else(graph, capfd):
    graph.start("imagine", "-p", "request_timeout:=60.0", "-p", "planning_scene.timeout:=60.0")
    graph.start("simulated_camera")
    clear_the_demo(graph)
    # The planner waits for the report of each pick and logs it, so its log is whole once it ends.
    assert re.findall(r"took \w+; (\d+) others moved", "".join(capfd.readouterr())) == ["0"] * 7


@pytest.mark.parametrize(
    ("report", "picks", "complaint"),
    [
        ("0 visible and 0 hidden objects, and 2 unknown; warning no_gravity: none", 0, "may not"),
        ("1 visible and 0 hidden objects", 1, "did not attach"),
    ],
)
def test_the_example_stops_at_a_warning_or_a_failed_attach(
    graph, library, capfd, report, picks, complaint
):
    header = Header(frame_id="world")
    mugs = (SceneObject("mug_1", "visible", "025_mug", make_pose(), 1.0),) * picks
    server = SceneServer(graph)
    before = set(server.allowed_pairs)
    additions = Obstacles(header, mugs, library).diff("hidden_support/", [{}], {})
    server.world |= {body.id: body for body in additions.world.collision_objects}
    node, answer = graph.node, detections_message(header, mugs, library)
    for topic in ("imagine/pick_order", "imagine/lifts"):
        publisher = node.create_publisher(Detection3DArray, topic, 10)
        node.create_timer(0.1, lambda own=publisher: own.publish(answer))
    reply = Trigger.Response(success=True, message=f"{report}; stamp 0.000000000")
    node.create_service(Trigger, "imagine/imagine", lambda *_: reply)
    node.create_service(SetBool, "simulated_camera/grip", lambda *_: SetBool.Response(success=True))
    moved = node.create_publisher(String, "simulated_camera/moved", 10)
    node.create_subscription(PoseStamped, "goals", lambda _: moved.publish(String()), 10)

    planner = start_planner(graph, "-p", "hand_link:=no_such_link")
    graph.until(planner.poll, PATIENCE)
    assert complaint in capfd.readouterr().err
    assert (server.attached, server.allowed_pairs) == ({}, before)


def test_allowing_contacts_keeps_what_may_touch_anything_by_default():
    usual = AllowedCollisionMatrix(
        entry_names=["cable", "hand"],
        entry_values=[AllowedCollisionEntry(enabled=[False, False]) for _ in range(2)],
        default_entry_names=["cable"],
        default_entry_values=[True],
    )
    pairs = [("mug", "table"), ("cable", "mug"), ("cable", "table")]
    assert pairs_in(allowing(usual, "mug", ["table"])) == set(map(frozenset, pairs))
