import logging

import pytest
from rclpy.logging import LoggingSeverity

from hidden_support_ros.ros.logs import core_log_to


@pytest.mark.parametrize(
    ("level", "shown"),
    [("DEBUG", ["DEBUG", "INFO", "WARN", "ERROR"]), ("WARN", ["WARN", "ERROR"])],
)
def test_the_cores_log_follows_the_nodes_level(graph, capfd, level, shown):
    node, log = graph.add_node(f"at_{level}"), logging.getLogger("hidden_support_ros.part")
    node.get_logger().set_level(LoggingSeverity[level])
    with core_log_to(node):
        for severity in (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR):
            log.log(severity, "%d%% sure", 80)
    log.error("after the node has gone")
    lines = [line for line in capfd.readouterr().err.splitlines() if node.get_name() in line]
    assert [line.split()[0].strip("[]") for line in lines] == shown
    assert all(line.endswith("part: 80% sure") for line in lines)
