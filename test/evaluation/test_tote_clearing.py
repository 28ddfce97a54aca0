import numpy as np

from hidden_support_ros import Config
from hidden_support_ros.evaluation.wrist_camera import ToteClearing
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.model import save_model
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.parts import solid_part
from hidden_support_ros.simulation.totes import Tote, pour


def test_a_camera_on_a_wrist_clears_a_tote_despite_a_hand_eye_error(tmp_path):
    tote, part = Tote(np.array([0.3, 0.2, 0.13]), 0.01), solid_part("bracket_medium")
    save_model(part, tmp_path / "part.npz")
    pipeline = Pipeline(Config(library=str(tmp_path), classes=part.name))
    clearing = ToteClearing(pipeline, tote, make_pose(translation=[0.006, 0, 0.008]), None)
    counts = clearing.run(pour(tote, [part], 4, np.random.default_rng(0)))
    assert +counts == {
        "picks": 4,
        "frames": 9,
        "frames with the arm in view": 9,
        "still parts seen again": 6,
    }
