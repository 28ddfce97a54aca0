"""Clear a simulated tote under a camera on a robot's wrist, and count what memory gets wrong."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from hidden_support_ros import Config
from hidden_support_ros.evaluation.wrist_camera import ToteClearing
from hidden_support_ros.geometry.poses import make_pose, unit
from hidden_support_ros.objects.model import save_model
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.parts import POURED, part, solid_part
from hidden_support_ros.simulation.totes import Tote, pour

TOTE = Tote(np.array([0.3, 0.2, 0.13]), 0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=POURED, default="bracket")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--error-mm", type=float, default=10, help="of the hand-eye calibration")
    parser.add_argument("--noisy", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    name, rng = f"{arguments.part}_{TOTE.part_size}", np.random.default_rng(arguments.seed)
    with tempfile.TemporaryDirectory() as folder:
        save_model(part(name), Path(folder) / "part.npz")
        pipeline = Pipeline(Config(library=folder, classes=name, seed=arguments.seed))
    error = make_pose(translation=unit(rng.normal(size=3)) * arguments.error_mm / 1000)
    clearing = ToteClearing(pipeline, TOTE, error, SensorNoise() if arguments.noisy else None)
    for what, count in clearing.run(pour(TOTE, [solid_part(name)], arguments.count, rng)).items():
        print(f"{count:5d}  {what}")


if __name__ == "__main__":
    main()
