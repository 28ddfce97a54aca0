"""The tutorial, end to end: three processes and a planning-scene server."""

import re

from harness import FIRST_START
from scene_server import SceneServer, pairs_in


def test_the_example_clears_the_heap_and_moves_nothing_else(graph, capfd):
    server = SceneServer(graph, others=["table", "bin"])
    before = set(server.allowed_pairs)
    graph.start("imagine", "-p", "request_timeout:=60.0", "-p", "planning_scene.timeout:=60.0")
    graph.start("simulated_camera")
    planner = graph.start("example_planner")
    graph.until(lambda: planner.poll() == 0, FIRST_START)

    # The planner waits for the report of each pick and logs it, so its log is whole once it ends.
    assert re.findall(r"took \w+; (\d+) others moved", "".join(capfd.readouterr())) == ["0"] * 7
    assert (set(server.world), server.attached) == ({"table", "bin"}, {})
    assert server.allowed_pairs == before

    grasps = [diff for diff in server.diffs if diff.robot_state.attached_collision_objects][::2]
    lifted = {diff.robot_state.attached_collision_objects[0].object.id: diff for diff in grasps}
    allowed = pairs_in(lifted["hidden_support/plate_1"].allowed_collision_matrix)
    assert allowed >= before | {frozenset(["hidden_support/plate_1", "hidden_support/hidden_1"])}
