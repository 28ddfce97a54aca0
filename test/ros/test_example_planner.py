"""The tutorial, end to end: three processes and a planning-scene server."""

from harness import FIRST_START
from scene_server import SceneServer, pairs_in
from std_msgs.msg import String


def test_the_example_clears_the_heap_and_moves_nothing_else(graph):
    server = SceneServer(graph, others=["table", "bin"])
    before = set(server.allowed_pairs)
    reports = graph.record(String, "simulated_camera/taken")
    graph.start("imagine", "-p", "request_timeout:=60.0", "-p", "planning_scene.timeout:=60.0")
    graph.start("simulated_camera")
    planner = graph.start("example_planner")
    graph.until(lambda: planner.poll() == 0, FIRST_START)

    assert len(reports) == 7
    assert all(report.data.endswith("; 0 others moved") for report in reports)
    assert (set(server.world), server.attached) == ({"table", "bin"}, {})
    assert server.allowed_pairs == before

    grasps = [diff for diff in server.diffs if diff.robot_state.attached_collision_objects][::2]
    lifted = {diff.robot_state.attached_collision_objects[0].object.id: diff for diff in grasps}
    allowed = pairs_in(lifted["hidden_support/plate_1"].allowed_collision_matrix)
    assert allowed >= before | {frozenset(["hidden_support/plate_1", "hidden_support/hidden_1"])}
