"""What the commands leave behind, and what they say."""

import logging
import re
import resource
import shutil
import tempfile
from dataclasses import replace

import pytest

from hidden_support_ros import Notice, Scene
from hidden_support_ros.cli.main import main
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.pipeline import Pipeline


@pytest.fixture(autouse=True)
def kitchen(tmp_path, monkeypatch, demo):
    monkeypatch.chdir(tmp_path)
    write_frame(demo.frame, tmp_path / "kitchen")


def imagine(*words):
    return main(["imagine", *words, "--out", "out", "--method", "visible"])


def answers(folder):
    return sorted(path.name for path in (folder / "out/kitchen").iterdir())


def test_the_demo_boxes_the_classes_that_are_left_out(tmp_path):
    assert main(["demo", "--scene", "heap", "--classes", "mug,plate", "--out", "out"]) == 0
    scene = Scene.from_json((tmp_path / "out/scene.json").read_text())
    assert sorted(item.class_name for item in scene.visible) == ["025_mug", "029_plate"]
    assert len(scene.unknown) >= 4
    assert (tmp_path / "out/picture.png").exists()


def test_a_full_temporary_folder_is_named(capsys):
    tempfile.gettempdir()  # its first call tries to write there
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))  # writes fail as on a full disk
    try:
        status = main(["demo", "--scene", "heap", "--out", "out", "--method", "visible"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    [line] = capsys.readouterr().err.splitlines()
    assert status == 2
    assert "temporary folder" in line
    assert "TMPDIR" in line


def test_a_rerun_leaves_no_old_picture(tmp_path):
    assert imagine("kitchen", "--picture") == 0
    (tmp_path / "out/kitchen/notes.txt").write_text("the user's own")
    assert answers(tmp_path) == ["notes.txt", "picture.png", "scene.json"]
    assert imagine("kitchen") == 0
    assert answers(tmp_path) == ["notes.txt", "scene.json"]


@pytest.mark.parametrize("failure", ["unreadable", "gone", "unanswerable"])
def test_a_failed_frame_leaves_no_old_answer(tmp_path, failure):
    (tmp_path / "out/kitchen").mkdir(parents=True)
    for name in ("scene.json", "picture.png"):
        (tmp_path / "out/kitchen" / name).write_text("old")
    if failure == "unreadable":
        (tmp_path / "kitchen/depth.png").write_text("junk")
    elif failure == "gone":
        shutil.rmtree(tmp_path / "kitchen")
    assert imagine("kitchen", "--fit.max-objects", "1") == 2
    assert answers(tmp_path) == []


def test_a_folder_of_the_same_name_does_not_take_the_first_answer_away(tmp_path):
    assert imagine("kitchen", "other/kitchen") == 2
    assert answers(tmp_path) == ["scene.json"]


def test_verbose_says_why_objects_were_accepted_or_dropped(tmp_path, demo, capsys):
    names = {key: name for key, name in demo.frame.label_names.items() if "mug" not in name}
    write_frame(replace(demo.frame, label_names=names), tmp_path / "kitchen")
    words = ["imagine", "kitchen", "--out", "out"]
    assert main([*words, "--verbose"]) == 0
    out, log = capsys.readouterr()
    assert out == ""
    assert log.splitlines()[0].endswith("answering kitchen")
    assert re.search(r"accepted .*029_plate.*\d", log)
    assert re.search(r"accepted .*no fitted object explains its pixels", log)
    assert re.search(r"accepted .*its probability is 0\.\d+", log)
    assert "025_mug" not in log  # the warm-up's scene has one
    assert not logging.getLogger("numba").isEnabledFor(logging.DEBUG)

    assert main([*words, "--verbose", "--hidden.min-probability", "1"]) == 0
    assert re.search(r"dropped .*its probability is 0\.\d+", capsys.readouterr().err)
    assert imagine("kitchen") == 0
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("words", "name"),
    [(["imagine", "kitchen"], "kitchen"), (["demo", "--scene", "heap"], "out/frame")],
)
def test_each_warning_is_one_line_and_no_failure(monkeypatch, capsys, demo, words, name):
    warnings = (Notice("no_gravity", "no floor\nshows"), Notice("other", "a second one"))
    scene = Scene(demo.frame.world_from_camera, (), timing_ms={"total": 1}, warnings=warnings)
    monkeypatch.setattr(Pipeline, "imagine", lambda *_: scene)
    assert main([*words, "--out", "out", "--method", "visible"]) == 0
    assert capsys.readouterr().err.splitlines() == [
        f"hidden-support: {name}: warning: no floor shows [no_gravity]",
        f"hidden-support: {name}: warning: a second one [other]",
    ]
