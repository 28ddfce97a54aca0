"""What is late of the robot is waited for, and what is absent is told."""

from contextlib import suppress

import numpy as np
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from hidden_support_ros import InputError
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.robot import RobotDescription
from hidden_support_ros.ros.simulated_camera import LATCHED, tf_message
from hidden_support_ros.ros.transforms import Transforms

WORLD = Header(frame_id="world")
CUBE = '<visual><geometry><box size="0.1 0.1 0.1"/></geometry></visual>'
LOST_MESH = '<visual><geometry><mesh filename="package://no_such/a.stl"/></geometry></visual>'


def described(graph, shape):
    """A robot of two links, of which tf2 knows only the arm. Also gives its first pose."""
    node = graph.add_node("imagine")
    transforms = Transforms(node)
    robot = RobotDescription(node, NodeConfig.from_flat({"sync.max_delay": 1.0}), transforms)
    assert (robot.posed(WORLD), robot.status().level) == (None, "OK")
    graph.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(
        tf_message(WORLD, "arm", np.eye(4))
    )
    links = "".join(f'<link name="{name}">{shape}</link>' for name in ("arm", "finger"))
    graph.node.create_publisher(String, "robot_description", LATCHED).publish(
        String(data=f'<robot name="r">{links}</robot>')
    )
    graph.until(lambda: transforms.knows(WORLD, "arm") and robot.topic.publishers())
    robot.topic.follow()
    graph.until(lambda: robot.topic.meter.count)

    def posed():
        with suppress(InputError):
            return [robot.posed(WORLD)]

    return robot, *graph.until(posed)


def test_a_link_that_tf2_lacks_is_named_and_the_rest_is_masked(graph):
    robot, posed = described(graph, CUBE)
    assert set(posed.world_from_link) == {"arm"}
    assert robot.status().level == "WARN"
    assert robot.status().message.endswith(": finger")


def test_a_mesh_that_cannot_be_found_is_named_and_frames_go_on(graph):
    robot, posed = described(graph, LOST_MESH)
    assert (posed, robot.status().level) == (None, "WARN")
    assert "the package no_such is not installed" in robot.status().message
