import copy
import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image

from hidden_support_ros import Config, Scene
from hidden_support_ros.cli.main import main
from hidden_support_ros.evaluation.tally import Comparison
from hidden_support_ros.evaluation.truth import truth_of
from hidden_support_ros.geometry.poses import about_z, make_pose
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.still_life import photograph
from hidden_support_ros.simulation.views import random_view


def tally(view, scene, library, supporters=()):
    return Comparison(view.frame, truth_of(view, supporters), scene, library, 0.005).tally(None)


def poses(scene):
    return np.array([item.world_from_object for item in scene.objects])


def test_the_can_under_the_plate_is_imagined(pipeline, demo):
    scene = pipeline.imagine(demo.frame)
    counts = tally(demo, scene, pipeline.library, supporters=[0])
    assert counts["seen_found"] == counts["reported_visible"] == 6
    assert counts["supporters_found"] == counts["reported_hidden"] == 1
    assert len({item.id for item in scene.objects}) == 7


def test_a_scene_can_be_copied_as_for_another_process(pipeline, demo):
    scene = pipeline.imagine(demo.frame)
    assert copy.deepcopy(scene).to_json() == scene.to_json()


def test_nothing_is_imagined_where_nothing_is_needed(pipeline, demo):
    view = photograph(demo.bodies[3:], pipeline.library)
    assert pipeline.imagine(view.frame).hidden == ()


def test_an_unlabelled_support_is_no_reason_to_imagine_one(pipeline):
    block, box = pipeline.library["003_cracker_box"], pipeline.library["008_pudding_box"]
    below = Body(block, block.resting_poses[0])
    above = Body(box, make_pose(translation=[0, 0, 2 * below.centre[2]]) @ box.resting_poses[0])
    frame = photograph([below, above], pipeline.library).frame
    names = {i: name for i, name in frame.label_names.items() if name != block.name}
    scene = pipeline.imagine(replace(frame, label_names=names))
    assert [item.class_name for item in scene.objects] == [box.name, "unknown"]


def test_no_guess_stands_in_space_seen_empty(pipeline, library, heaps, demo):
    rng = np.random.default_rng(0)
    views = [random_view(heap, library, rng) for heap in [*heaps, demo.bodies] * 3]
    tallies = [tally(view, pipeline.imagine(view.frame), library) for view in views]
    assert sum(counts["reported_hidden"] for counts in tallies) > 0
    assert sum(counts["exposed"] for counts in tallies) == 0


def test_the_answer_moves_with_the_world_and_repeats_with_the_seed(pipeline, demo):
    shift = make_pose(translation=[3, -2, 0.8]) @ about_z(1.0)
    elsewhere = replace(demo.frame, world_from_camera=shift @ demo.frame.world_from_camera)
    scene = pipeline.imagine(elsewhere)
    assert np.array_equal(scene.world_from_camera, elsewhere.world_from_camera)
    assert poses(scene) == pytest.approx(shift @ poses(pipeline.imagine(demo.frame)), abs=1e-6)


def test_names_decide_and_not_ids(pipeline, demo):
    names = {1000 - i: name[4:].title() for i, name in demo.frame.label_names.items()}
    renamed = replace(demo.frame, labels=1000 - demo.frame.labels, label_names=names)
    assert np.array_equal(poses(pipeline.imagine(renamed)), poses(pipeline.imagine(demo.frame)))


@pytest.mark.parametrize("method", ["regression", "wgan", "paper"])
def test_the_papers_methods_explain_most_of_the_image(library, demo, method):
    counts = tally(demo, Pipeline(Config(method=method)).imagine(demo.frame), library)
    assert counts["mislabelled_pixels"] < 0.35 * counts["object_pixels"]


def test_imagine_answers_the_good_frames_and_names_the_bad(tmp_path, demo, capsys):
    for name in ("bad", "good", "twin/good"):
        write_frame(demo.frame, tmp_path / name)
    (tmp_path / "bad" / "labels.png").unlink()
    frames = [str(tmp_path / name) for name in ("bad", "good", "twin/good")]
    assert main(["imagine", *frames, "--out", str(tmp_path / "out"), "--picture"]) == 2
    missing, clash = capsys.readouterr().err.splitlines()
    assert "labels.png" in missing
    assert "overwrite" in clash
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good"]
    text = (tmp_path / "out" / "good" / "scene.json").read_text()
    assert json.loads(Scene.from_json(text).to_json()) == json.loads(text)
    assert json.loads(text)["timing_ms"]["total"] > 0
    with Image.open(tmp_path / "out" / "good" / "picture.png") as picture:
        assert picture.width > 2 * 600


def test_an_added_object_is_fitted_with_no_training(tmp_path):
    trimesh.creation.annulus(0.03, 0.05, 0.04).export(tmp_path / "tape.stl")
    flags = ["--library", str(tmp_path / "library")]
    adding = ["objects", "add", str(tmp_path / "tape.stl"), "--name", "tape", "--mass", "0.1"]
    assert main([*adding, *flags]) == 0
    library = Library.load(tmp_path / "library")
    view = photograph([Body(library["tape"], library["tape"].resting_poses[0])], library)
    write_frame(view.frame, tmp_path / "frame")
    assert main(["imagine", str(tmp_path / "frame"), "--out", str(tmp_path / "out"), *flags]) == 0
    scene = Scene.from_json((tmp_path / "out" / "frame" / "scene.json").read_bytes())
    assert tally(view, scene, library)["seen_found"] == len(scene.objects) == 1


def test_the_demo_prints_its_hidden_object(tmp_path, capsys):
    assert main(["demo", "--scene", "heap", "--out", str(tmp_path)]) == 0
    assert "hidden_1" in capsys.readouterr().out
    assert (tmp_path / "picture.png").exists()
