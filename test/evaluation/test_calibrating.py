"""The examples that `calibrate` fits its probabilities to."""

from dataclasses import replace

import numpy as np

from hidden_support_ros import Config
from hidden_support_ros.evaluation.calibrating import guesses
from hidden_support_ros.imagination.calibration import Calibration, Evidence
from hidden_support_ros.memory import Memory


def test_a_frame_with_labels_and_no_fit_gives_no_examples(view, truth, pipeline):
    labels = np.zeros_like(view.frame.labels)
    labels[20:220:4, 20:300:4] = 1  # specks, on everything
    specks = replace(view.frame, labels=labels)
    job = pipeline.begin(specks, Memory())
    assert job is not None
    assert pipeline.register(job)[1] == []
    found = list(guesses(Config(), [(specks, truth), (view.frame, truth)]))
    assert [is_right for _, is_right in found] == [True]


def test_the_old_calibration_does_not_choose_the_examples(view, truth, tmp_path):
    never = Calibration(log_odds=Evidence(0, 0, 0, 0, constant=-50))
    (tmp_path / "never.json").write_text(never.to_json())
    doubting = Config.from_flat({"hidden.calibration": str(tmp_path / "never.json")})
    found = list(guesses(doubting, [(view.frame, truth)]))
    assert [is_right for _, is_right in found] == [True]
    assert found == list(guesses(Config(), [(view.frame, truth)]))
