"""The launch files, where ROS provides `ros2 launch`."""

import os
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from harness import FIRST_START, PATIENCE
from scipy.spatial import ConvexHull
from sensor_msgs.msg import Image
from test_example_planner import clear_the_demo
from vision_msgs.msg import Detection3DArray, LabelInfo

pytest.importorskip("ros2launch")


@contextmanager
def launched(graph, log, *arguments):
    """Gives whether it has failed. Ends with Ctrl-C, which a terminal sends to the whole group."""
    command = ["ros2", "launch", "hidden_support_ros", *arguments, f"namespace:={graph.namespace}"]
    with log.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True)
    try:
        yield lambda: process.poll() is not None or "[ERROR]" in log.read_text()
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
        process.wait(PATIENCE)
        print(text := log.read_text())
    assert process.returncode == 0
    assert "Traceback" not in text
    assert text.count("finished cleanly") == text.count("process started") > 0


def first_answer(graph, folder, topic, *arguments):
    answers = graph.record(Detection3DArray, topic)
    with launched(graph, folder / "log", *arguments) as has_failed:
        graph.until(lambda: answers or has_failed(), FIRST_START)
    return answers[0]


def test_the_tutorial_runs_beside_a_second_planning_scene_server(graph, tmp_path):
    answers = graph.record(Detection3DArray, "imagine/objects")
    with launched(graph, tmp_path / "log", "demo.launch.py", "rviz:=false") as has_failed:
        graph.until(lambda: answers or has_failed(), FIRST_START)
        assert answers
        clear_the_demo(graph)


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


def test_yolo_ros_feeds_the_node_through_its_adapter(graph, tmp_path, demo):
    yolo = pytest.importorskip("yolo_msgs.msg")
    [key] = (key for key, name in demo.frame.label_names.items() if name == "003_cracker_box")
    pixels = np.argwhere(demo.frame.labels == key)[:, ::-1].astype(float)
    outline = [yolo.Point2D(x=x, y=y) for x, y in pixels[ConvexHull(pixels).vertices].tolist()]
    box = yolo.Detection(
        class_name="cracker box", mask=yolo.Mask(width=640, height=480, data=outline)
    )
    publisher = graph.node.create_publisher(yolo.DetectionArray, "found", 10)

    def segment(image):
        publisher.publish(yolo.DetectionArray(header=image.header, detections=[box]))

    graph.node.create_subscription(Image, "depth/image", segment, 10)
    graph.start("simulated_camera", "-r", "segmentation/image:=unused")
    names = graph.record(LabelInfo, "instances/label_info")
    answer = first_answer(
        graph, tmp_path, "imagine/objects", "imagine.launch.py", "yolo_topic:=found"
    )
    assert [(entry.class_id, entry.class_name) for entry in names[0].class_map] == [
        (1, "cracker box")
    ]
    assert "003_cracker_box" in [d.results[0].hypothesis.class_id for d in answer.detections]


def test_no_segmenter_is_needed(graph, tmp_path):
    graph.start("simulated_camera", "-r", "segmentation/image:=unused")
    answer = first_answer(graph, tmp_path, "imagine/objects", "imagine.launch.py", "masks:=none")
    assert "003_cracker_box" in [d.results[0].hypothesis.class_id for d in answer.detections]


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
