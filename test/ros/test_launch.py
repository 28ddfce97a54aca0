"""The launch files, where ROS provides `ros2 launch`."""

import os
import signal
import subprocess

import pytest
from harness import FIRST_START, PATIENCE
from vision_msgs.msg import Detection3DArray

pytest.importorskip("ros2launch")


def first_answer(graph, folder, topic, *arguments):
    """Launch, take one message, and end with Ctrl-C, which a terminal sends to the whole group."""
    answers, log = graph.record(Detection3DArray, topic), folder / "log"
    command = ["ros2", "launch", "hidden_support_ros", *arguments, f"namespace:={graph.namespace}"]
    with log.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True)
    try:
        graph.until(
            lambda: answers or process.poll() is not None or "[ERROR]" in log.read_text(),
            FIRST_START,
        )
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
        process.wait(PATIENCE)
        print(text := log.read_text())
    assert process.returncode == 0
    assert "Traceback" not in text
    assert text.count("finished cleanly") == text.count("process started") > 0
    return answers[0]


def test_the_demo_finds_a_hidden_object(graph, tmp_path):
    answer = first_answer(
        graph, tmp_path, "imagine/hidden_objects", "demo.launch.py", "rviz:=false"
    )
    assert answer.header.frame_id == "world"
    assert answer.detections


def test_arguments_reach_the_node(graph, tmp_path):
    graph.start("simulated_camera", "-r", "depth/image:=zed", "-r", "segmentation/image:=masks")
    topics = ["depth_topic:=zed", "segmentation_topic:=masks"]
    settings = ["world_frame:=none", "camera_frame:=lens", "device:=cpu", "log_level:=debug"]
    answer = first_answer(
        graph, tmp_path, "imagine/objects", "imagine.launch.py", *topics, *settings
    )
    assert answer.header.frame_id == "lens"
    assert "registration.visible: accepted" in (tmp_path / "log").read_text()
    assert answer.detections


@pytest.mark.parametrize(
    ("camera", "depth"),
    [
        ("realsense", "/camera/camera/aligned_depth_to_color/image_raw"),
        ("zed", "/zed/zed_node/depth/depth_registered"),
        ("orbbec", "/camera/depth/image_raw"),
        ("gazebo", "/rgbd_camera/depth_image"),
    ],
)
def test_a_preset_finds_its_cameras_topics(graph, tmp_path, camera, depth):
    beside = f"{depth.rpartition('/')[0]}/camera_info"
    graph.start(
        "simulated_camera", "-r", f"depth/image:={depth}", "-r", f"depth/camera_info:={beside}"
    )
    arguments = [f"camera:={camera}", "use_sim_time:=false"]
    answer = first_answer(
        graph, tmp_path, "imagine/hidden_objects", "imagine.launch.py", *arguments
    )
    assert answer.detections
