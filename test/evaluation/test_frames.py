"""Truth files, frame folders and simulated frames."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hidden_support_ros import InputError
from hidden_support_ros.evaluation.folders import find_frames, group_of
from hidden_support_ros.evaluation.judges import open_judge
from hidden_support_ros.evaluation.simulated import Selection, simulate_frames
from hidden_support_ros.evaluation.truth import read_truth, truth_of, write_truth
from hidden_support_ros.objects.library import Library
from hidden_support_ros.simulation.views import take_view


def test_truth_survives_its_file(truth, tmp_path):
    write_truth(truth, tmp_path)
    again = read_truth(tmp_path)
    assert [(item.hidden, item.seen, item.visible_fraction) for item in again.objects] == [
        (True, False, 0),
        (False, True, 1),
        (False, True, 1),
    ]
    assert np.allclose(again.objects[1].camera_from_object, truth.objects[1].camera_from_object)
    assert np.allclose(again.table_from_camera, truth.table_from_camera)


def test_what_lies_beyond_the_border_is_not_visible(view, library):
    middle = int(np.nonzero(view.instances == 1)[1].mean())
    cut = view.frame.camera._replace(width=middle)
    _, plate, box = truth_of(
        take_view(view.bodies, library, cut, view.table_from_camera), []
    ).objects
    assert plate.visible_fraction == pytest.approx(0.5, abs=0.03)
    assert box.hidden


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({}, "objects: Field required"),
        ({"format": 2, "objects": []}, "format"),
        ({"table_from_camera": [1, 2], "objects": []}, "table_from_camera.*4x4"),
        ({"table_from_camera": np.ones((4, 4)).tolist(), "objects": []}, "rigid"),
    ],
)
def test_a_bad_truth_names_its_file_and_cause(tmp_path, document, cause):
    (tmp_path / "truth.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"truth.json: .*{cause}"):
        read_truth(tmp_path)


@pytest.mark.parametrize(
    ("folder", "group"),
    [("a/hard_noisy_03", "hard_noisy"), ("real/0002_000001", "real"), ("a/shelf", "shelf")],
)
def test_frames_are_grouped_by_name(folder, group):
    assert group_of(Path(folder)) == group


def test_frames_of_the_same_name_stay_apart(truth, tmp_path):
    for name in ("left/0", "right/0"):
        write_truth(truth, tmp_path / name)
    assert list(find_frames([tmp_path, tmp_path / "left/0"], "truth.json")) == ["left/0", "right/0"]
    assert list(find_frames([tmp_path / "left"], "truth.json")) == ["0"]
    with pytest.raises(InputError, match=r"no frame\.json"):
        find_frames([tmp_path], "frame.json")


def test_hard_frames_come_only_from_standing_heaps_that_need_a_hidden_object(
    heap, library, store_heaps
):
    falling, plain = heap[1:], heap[2:]
    data = store_heaps({0: heap, 8: falling, 18: plain, 28: heap, 9: plain})
    hard = Selection(data, "hard", "validation")
    with open_judge("pybullet") as judge:
        [(clean, truth)] = simulate_frames(hard, 5, library, judge)
        [(noisy, same)] = simulate_frames(replace(hard, noisy=True), 5, library, judge)
        assert len(list(simulate_frames(replace(hard, kind="heaps"), 5, library, judge))) == 2
        with pytest.raises(InputError, match="no test heap"):
            list(simulate_frames(replace(hard, split="test"), 5, library, judge))
    assert [item.supports_visible for item in truth.objects] == [True, False, False]
    assert same.model_dump() == truth.model_dump()
    assert np.allclose(clean.world_from_camera[2, :3], truth.table_from_camera[2, :3])
    assert noisy.world_from_camera is None
    assert not np.array_equal(noisy.depth, clean.depth)


@pytest.mark.parametrize("kind", ["strangers", "stranger_covers", "bins", "added", "added_covers"])
def test_a_cell_frame_names_only_what_the_library_has(library, kind):
    extended = Library([*library, replace(library["007_tuna_fish_can"], name="puck")])
    known = extended if kind.startswith("added") else library
    with open_judge("pybullet") as judge:
        [(frame, truth)] = simulate_frames(
            Selection(Path(), kind, others=extended), 1, known, judge
        )
    assert set(frame.label_names.values()) == set(known.names)
    special = [item for item in truth.objects if item.class_name == "puck"]
    assert len(special) >= {"bins": 0, "added_covers": 1}.get(kind, 2)
    assert len(truth.fixtures) == 4 * (kind == "bins")
    assert "covers" not in kind or any(item.supports_visible for item in special)
