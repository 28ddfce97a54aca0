#!/usr/bin/env python3
"""Whether the node's memory and delay stay flat while a noisy camera circles a heap.

Run it after `source scripts/environment.sh dev`. An hour at 5 Hz is 375 rounds.
"""

import argparse
import itertools
import multiprocessing
import os
from pathlib import Path

import numpy as np
import rclpy
from benchmark_node import filming
from visualization_msgs.msg import MarkerArray

from hidden_support_ros import Frame
from hidden_support_ros.geometry.poses import about_z
from hidden_support_ros.objects.library import Library
from hidden_support_ros.simulation.demo import demo_view
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.views import take_view

VIEWS = 24  # in one lap


def one_round(library: Library) -> list[Frame]:
    """Two laps. The mug is away for the second, so that ids keep coming and going."""
    demo, rng = demo_view(library), np.random.default_rng(0)
    heaps = (demo.bodies, [body for body in demo.bodies if body.model.name != "025_mug"])
    poses = [about_z(2 * np.pi * step / VIEWS) @ demo.table_from_camera for step in range(VIEWS)]
    views = (take_view(heap, library, demo.frame.camera, pose) for heap in heaps for pose in poses)
    return [SensorNoise().apply(view.frame, rng) for view in views]


def decode_markers() -> None:
    """As RViz would. In the process that measures, their garbage would show as delay."""
    rclpy.init()
    viewer = rclpy.create_node("viewer", namespace="benchmark")
    viewer.create_subscription(MarkerArray, "imagine/markers", lambda _: None, 1)
    rclpy.spin(viewer)


def usage(process: int) -> tuple[float, float]:
    """CPU seconds so far, and resident megabytes."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=375, help=f"of {2 * VIEWS} frames each")
    rounds, library = parser.parse_args().rounds, Library.load()
    # On a busy machine the default transport drops images, and sends them again 3 s later.
    profile = Path(__file__).parents[1] / "config/large_images.xml"
    os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(profile))
    frames, stamps = one_round(library), itertools.count(1)
    viewer = multiprocessing.get_context("spawn").Process(target=decode_markers)
    viewer.start()
    try:
        with filming(library) as (camera, node):
            print("frames  median ms  95% ms  CPU ms a frame  resident MB")
            for done in range(1, rounds + 1):
                before, _ = usage(node)
                delays = [camera.show(frame, next(stamps))[0] for frame in frames]
                after, resident = usage(node)
                median, slow = np.percentile(delays, [50, 95])
                cpu, count = 1000 * (after - before) / len(frames), done * len(frames)
                print(f"{count:6}{median:11.0f}{slow:8.0f}{cpu:16.0f}{resident:13.1f}", flush=True)
    finally:
        viewer.kill()


if __name__ == "__main__":
    main()
