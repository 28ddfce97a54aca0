#!/usr/bin/env python3
"""Time the node from image to markers. Run it after `source scripts/environment.sh dev`."""

import argparse
import json
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rclpy
from ament_index_python.packages import get_package_prefix
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from hidden_support_ros import Frame
from hidden_support_ros.evaluation.benchmark import Latency, format_workloads
from hidden_support_ros.evaluation.judges import open_judge
from hidden_support_ros.evaluation.simulated import Selection, simulate_frames
from hidden_support_ros.evaluation.workloads import Stream, streams
from hidden_support_ros.objects.library import Library
from hidden_support_ros.ros.simulated_camera import stream_messages, tf_message

TOPICS = {"depth/camera_info": CameraInfo, "depth/image": Image, "segmentation/image": Image}
SETTINGS = ("max_rate:=100.0", "planning_scene.updates:=never")
PATIENCE = 300  # seconds, enough to compile every kernel


class Camera(Node):
    def __init__(self) -> None:
        super().__init__("benchmark", namespace="benchmark")
        self._senders = {
            name: self.create_publisher(kind, name, 1) for name, kind in TOPICS.items()
        }
        self._tf = self.create_publisher(TFMessage, "/tf", 10)
        self._drawn: list[float] = []
        self._scenes: list[str] = []
        # Raw, since decoding is the listener's time and not the node's.
        self.create_subscription(MarkerArray, "imagine/markers", self._note_markers, 1, raw=True)
        self.create_subscription(String, "imagine/scene", lambda m: self._scenes.append(m.data), 1)

    def connect(self) -> None:
        self._until(
            lambda: all(sender.get_subscription_count() for sender in self._senders.values())
        )
        time.sleep(1)

    def film(self, stream: Stream) -> list[tuple[float, float]]:
        """Stamps start again with each stream, which empties the node's memory."""
        return [self.show(frame, second) for second, frame in enumerate(stream, start=1)]

    def show(self, frame: Frame, second: int) -> tuple[float, float]:
        """Milliseconds from image to markers, and those of the library call among them."""
        header = Header(frame_id="camera")
        header.stamp.sec = second
        messages = stream_messages(header, frame)
        if frame.world_from_camera is not None:
            world = Header(stamp=header.stamp, frame_id="world")
            self._tf.publish(tf_message(world, "camera", frame.world_from_camera))
        self._drawn.clear()
        self._scenes.clear()
        labels = messages.pop("segmentation/image")
        for name, message in messages.items():
            self._senders[name].publish(message)
        time.sleep(0.05)  # a segmenter's delay
        start = time.perf_counter()
        self._senders["segmentation/image"].publish(labels)
        self._until(lambda: bool(self._drawn and self._scenes))
        return 1000 * (self._drawn[0] - start), json.loads(self._scenes[0])["timing_ms"]["total"]

    def _note_markers(self, _: bytes) -> None:
        self._drawn.append(time.perf_counter())

    def _until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                raise SystemExit("the node did not answer")
            rclpy.spin_once(self, timeout_sec=0.1)


@contextmanager
def filming(library: Library, *settings: str) -> Iterator[tuple[Camera, int]]:
    """A camera that is connected to a node of its own, and the node's process id."""
    rclpy.init()
    camera = Camera()
    program = Path(get_package_prefix("hidden_support_ros"), "lib/hidden_support_ros/imagine")
    names = f"labels.names:={json.dumps(['', *library.names])}"
    words = [word for setting in (*SETTINGS, names, *settings) for word in ("-p", setting)]
    with subprocess.Popen([program, "--ros-args", "-r", "__ns:=/benchmark", *words]) as node:
        try:
            camera.connect()
            yield camera, node.pid
        finally:
            node.send_signal(signal.SIGINT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50, help="heaps of the test split in ./data")
    library = Library.load()
    with open_judge("mujoco") as judge:
        cases = list(
            simulate_frames(Selection(Path("data")), parser.parse_args().count, library, judge)
        )
    with filming(library, "world_frame:=''") as (camera, _):
        for size, height in (("640x480", 0), ("1280x720", 720)):
            times = np.array([camera.film(own) for own in streams(cases, library, height)])
            print(f"\n{size}\n{summary(times)}")


def summary(times: np.ndarray) -> str:
    latencies = {}
    for name, (whole, call) in zip(Stream._fields, times.transpose(1, 2, 0), strict=True):
        latencies |= {
            name: Latency.of(whole),
            f"  {name}: the node's own": Latency.of(whole - call),
        }
    whole, call = np.median(times[:, 0], axis=0)
    return (
        f"{format_workloads(latencies)}\nOverhead on the median first frame: {whole / call - 1:.0%}"
    )


if __name__ == "__main__":
    main()
