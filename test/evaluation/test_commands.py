import json
import sys
from dataclasses import replace

import pytest

from hidden_support_ros import evaluation
from hidden_support_ros.cli.answers import save_answer
from hidden_support_ros.cli.main import main
from hidden_support_ros.evaluation.truth import read_truth, write_truth
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.pipeline import Pipeline

RESCORE = "evaluate frames --answers answers --out out --judge pybullet"


@pytest.fixture(autouse=True)
def workspace(view, truth, perfect, heap, library, store_heaps, tmp_path, monkeypatch):
    """Three frames, of which `hard_1` is answered without its hidden support, and a data set."""
    monkeypatch.chdir(tmp_path)
    for name, frame, scene in [
        ("hard_0", view.frame, perfect),
        ("hard_1", view.frame, replace(perfect, objects=perfect.visible)),
        ("hard_noisy_0", replace(view.frame, world_from_camera=None), perfect),
    ]:
        write_frame(frame, tmp_path / "frames" / name)
        write_truth(truth, tmp_path / "frames" / name)
        save_answer(tmp_path / "answers" / name, scene, frame, library, picture=False)
    store_heaps({9: heap})


def written(tmp_path, name="measures.json"):
    return json.loads((tmp_path / "out" / name).read_text())


def test_answers_are_scored_by_group_and_by_frame(tmp_path, capsys):
    assert main(RESCORE.split()) == 0
    report = written(tmp_path)
    assert report["groups"]["hard"]["measures"]["holds"] == {"value": 0.5, "low": 0, "high": 1}
    frames = report["frames"].values()
    assert [frame["measures"]["holds"] for frame in frames] == [1, 0, 1]
    assert [frame["tolerance_mm"] for frame in frames] == [5, 5, 10]
    assert "0.500 [0.00, 1.00]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("029_plate", "saucer", "lacks 'saucer'"),
        ('"objects"', '"things"', "'objects' is missing"),
        ("0.75", "75", "probability"),
        ("{", "[", "Expecting"),
    ],
)
def test_a_bad_answer_is_named_and_the_rest_are_scored(tmp_path, capsys, old, new, cause):
    path = tmp_path / "answers/hard_0/scene.json"
    path.write_text(path.read_text().replace(old, new))
    assert main([*RESCORE.split(), "--judge", "none"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "hard_0/scene.json" in line
    assert cause in line
    assert list(written(tmp_path)["frames"]) == ["hard_1", "hard_noisy_0"]


def test_a_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    monkeypatch.delitem(sys.modules, "hidden_support_ros.evaluation.mujoco_world", raising=False)
    monkeypatch.delattr(evaluation, "mujoco_world", raising=False)
    assert main([*RESCORE.split(), "--judge", "mujoco"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "pip install '.[evaluate]'" in line


def test_simulated_frames_are_answered_by_the_pipeline(tmp_path):
    command = "evaluate --simulate hard --count 1 --out out --judge pybullet --method visible"
    assert main(command.split()) == 0
    measures = written(tmp_path)["frames"]["hard_000"]["measures"]
    assert (measures["pose_recall"], measures["supports_found"], measures["holds"]) == (1, 0, 0)
    assert (tmp_path / "out/answers/hard_000/scene.json").exists()


def test_totes_are_written_with_their_library_and_only_the_chosen_masks(tmp_path):
    command = "evaluate --simulate packed --count 1 --out out --judge none --method visible"
    assert main([*command.split(), "--masks", "instances", "--faults", "black_floor"]) == 0
    folder = tmp_path / "out/frames/packed_faults_000"
    assert {path.stem for path in folder.glob("*.png")} == {"depth", "instances", "color"}
    truth, parts = read_truth(folder), {path.stem for path in tmp_path.glob("out/library/*.npz")}
    assert {item.class_name for item in truth.objects} < parts
    assert (len(truth.fixtures), truth.faults) == (5, ("black_floor",))
    assert written(tmp_path)["frames"][folder.name]["counts"]["seen"] > 0


def test_the_pipeline_gets_the_chosen_evidence_of_stored_frames(tmp_path, monkeypatch, perfect):
    given = []
    monkeypatch.setattr(Pipeline, "imagine", lambda _, frame: given.append(frame) or perfect)
    command = "evaluate frames/hard_noisy_0 --out out --judge none --method visible"
    assert main([*command.split(), "--masks", "instances", "--cell"]) == 0
    [frame] = given
    assert (frame.has_labels, set(frame.instances.flat)) == (False, {0, 2, 3})
    assert frame.floor_height == pytest.approx(0, abs=1e-6)
    assert written(tmp_path)["frames"]["hard_noisy_0"]["tolerance_mm"] == 10


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("frames --faults", "only to --simulate"),
        ("--simulate heaps --faults rain", "no fault is called 'rain'"),
        ("--simulate heaps --judge none --method visible", "need a judge"),
        ("--simulate totes --library mine", "their own library"),
        ("frames --answers answers --masks none", "neither --report nor --answers"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(capsys, flags, cause):
    assert main(["evaluate", "--out", "out", *flags.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_rerun_keeps_no_answer_or_picture_of_the_run_before(tmp_path):
    for name in ("hard_0", "hard_1"):
        (tmp_path / "answers" / name / "picture.png").write_text("old")
    (tmp_path / "frames/hard_0/depth.png").write_text("junk")
    command = "evaluate frames/hard_0 frames/hard_1 --out . --judge none --method visible"
    assert main([*command.split(), "--answers", "answers"]) == 2
    assert len(list(tmp_path.glob("answers/hard_?/*"))) == 4  # scoring them changes nothing
    assert main(command.split()) == 2
    assert list(tmp_path.glob("answers/hard_?/*")) == [tmp_path / "answers/hard_1/scene.json"]


def test_the_benchmark_times_both_systems(tmp_path, capsys):
    pytest.importorskip("open3d", exc_type=ImportError)
    assert main(["benchmark", "--count", "1", "--out", "out", "--method", "visible"]) == 0
    report = written(tmp_path, "benchmark.json")
    assert report["pipeline"]["stages_ms"]
    assert report["pipeline"]["pose_recall"] == 1
    assert report["baseline"]["name"] in capsys.readouterr().out
