"""Answer an hour of frames from a camera that keeps moving, and print delay and memory over time.

The camera circles a heap with a hand-eye error, and looks at a place station now and then. An
object comes and goes. Delay is the processor's time, so other work on the machine does not count.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import about_z, look_at, make_pose
from hidden_support_ros.memory import Memory
from hidden_support_ros.objects.box import Box
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.demo import demo_view
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.views import take_view

CAMERA = Camera(307.5, 307.5, 159.5, 119.5, 320, 240)
START = look_at(np.array([0.0, -0.42, 0.66]), np.array([0.0, 0.03, 0.04]))
STATION = Box(make_pose(translation=[1.2, 0, 0.075]), np.array([0.8, 1.2, 0.15])).body
OVER_STATION = look_at(np.array([1.1, 0, 0.7]), np.array([1.2, 0, 0.15]))
ERROR = make_pose(translation=[0.01, 0, 0])
LAP, AWAY = 120, 10  # frames of one circle, and those of them that show the station
PARTS = 6


def megabytes() -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=3600, help="an hour at 1 Hz by default")
    frames = parser.parse_args().frames

    pipeline, memory, rng = Pipeline(), Memory(), np.random.default_rng(0)
    pipeline.warm_up()
    heap, delays = demo_view(pipeline.library).bodies, []
    print("frames  median ms  mean ms  resident MB  objects  misalignment mm")
    for number in range(frames):
        lap, step = divmod(number, LAP)
        pose = OVER_STATION if 0 < step <= AWAY else about_z(2 * np.pi * step / LAP) @ START
        view = take_view(heap[: len(heap) - lap % 2], pipeline.library, CAMERA, pose, [STATION])
        frame = replace(SensorNoise().apply(view.frame, rng), world_from_camera=pose @ ERROR)
        start = time.process_time()
        scene = pipeline.imagine(frame, memory)
        delays.append(1000 * (time.process_time() - start))
        if len(delays) >= frames / PARTS:
            print(
                f"{number + 1:6d}  {np.median(delays):9.0f}  {np.mean(delays):7.0f}  "
                f"{megabytes():11.0f}  {len(scene.objects):7d}  "
                f"{1000 * memory.misalignment.metres:15.1f}",
                flush=True,
            )
            delays.clear()


if __name__ == "__main__":
    main()
