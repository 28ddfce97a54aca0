"""The launch files, where ROS provides `ros2 launch`."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest
from harness import FIRST_START, PATIENCE
from vision_msgs.msg import Detection3DArray

pytest.importorskip("ros2launch")


@contextmanager
def launched(graph, capfd, name, *arguments):
    """Ends with Ctrl-C, which a terminal sends to the whole group."""
    command = ["ros2", "launch", "hidden_support_ros", name, f"namespace:={graph.namespace}"]
    process = subprocess.Popen([*command, "rviz:=false", *arguments], start_new_session=True)
    graph.watch(process)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGINT)
        process.wait(PATIENCE)
    log = "".join(capfd.readouterr())
    assert process.returncode == 0
    assert "Traceback" not in log
    assert "ERROR" not in log
    assert log.count("finished cleanly") == log.count("process started") > 0


def test_the_demo_finds_a_hidden_object(graph, capfd):
    answers = graph.record(Detection3DArray, "imagine/hidden_objects")
    with launched(graph, capfd, "demo.launch.py"):
        [answer, *_] = graph.until(lambda: answers, FIRST_START)
    assert answer.header.frame_id == "world"
    assert answer.detections


def test_arguments_reach_the_node(graph, capfd):
    answers = graph.record(Detection3DArray, "imagine/objects")
    graph.start("simulated_camera", "-r", "depth/image:=zed", "-r", "segmentation/image:=masks")
    arguments = ["depth_topic:=zed", "segmentation_topic:=masks", "device:=cpu"]
    frames = ["world_frame:=none", "camera_frame:=lens"]
    with launched(graph, capfd, "imagine.launch.py", *arguments, *frames):
        [answer, *_] = graph.until(lambda: answers, FIRST_START)
    assert answer.header.frame_id == "lens"
    assert answer.detections
