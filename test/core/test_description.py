"""The floor, region and fixtures that users give, from the settings to the frame."""

import argparse
import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
import yaml

from hidden_support_ros import Config, Frame, InputError, read_frame
from hidden_support_ros.cell.description import described
from hidden_support_ros.cli.options import add_config_arguments, config_from
from hidden_support_ros.geometry.poses import about_z, make_pose
from hidden_support_ros.inputs.frame_folder import write_frame

POSE = make_pose(translation=[0.5, 0, -0.1]) @ about_z(0.3)
REGION = {"size": [0.4, 0.3, 0.2], "world_from_object": POSE.tolist()}
WALL = {"size": [0.4, 0.005, 0.2], "world_from_object": np.eye(4).tolist()}
MESH = {"mesh": "bench.stl", "world_from_object": POSE.tolist(), "unit": "mm"}
CELL = {"floor_height": -0.2, "region": REGION, "fixtures": [WALL]}


def frame_with(**cell):
    K = [[40, 0, 16], [0, 40, 12], [0, 0, 1]]
    return Frame.create(np.ones((24, 32)), None, None, K, np.eye(4), **cell)


def from_words(*words):
    parser = argparse.ArgumentParser()
    add_config_arguments(parser)
    return config_from(parser.parse_args(words))


def from_file(folder, content, *words):
    (folder / "cell.yaml").write_text(yaml.safe_dump(content))
    return from_words("--config", str(folder / "cell.yaml"), *words)


WAYS = {
    "python": lambda _: Config(**CELL | {"region": REGION | {"world_from_object": POSE}}),
    "flags": lambda _: from_words(
        "--floor-height", "-0.2", "--region", json.dumps(REGION), "--fixtures", str([WALL])
    ),
    "file": lambda folder: from_file(folder, CELL),
    "saved": lambda folder: from_file(folder, Config(**CELL).model_dump()),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_cell_reaches_the_frame_however_it_is_set(tmp_path, way):
    frame = described(frame_with(), WAYS[way](tmp_path))
    assert frame.floor_height == -0.2
    assert frame.region.pose == pytest.approx(POSE, abs=1e-6)
    assert frame.region.size.tolist() == REGION["size"]
    assert [fixture.to_document() for fixture in frame.fixtures] == [WALL]


def test_flags_replace_or_clear_what_a_file_gives(tmp_path):
    config = from_file(tmp_path, CELL, "--region", str(WALL), "--floor-height=", "--fixtures=")
    assert config == Config(region=WALL)
    assert from_file(tmp_path, Config().model_dump()) == Config()


def test_the_frame_wins_and_fixtures_add_up_once():
    config = Config(**CELL)
    frame = described(frame_with(floor_height=0.0, region=WALL, fixtures=[REGION]), config)
    frame = described(frame, config)
    assert (frame.floor_height, frame.region.to_document()) == (0.0, WALL)
    assert [box.size.tolist() for box in frame.fixtures] == [REGION["size"], WALL["size"]]


def test_a_frame_with_no_pose_is_refused_only_if_a_cell_is_set():
    frame = replace(frame_with(), world_from_camera=None)
    assert described(frame, Config()) is frame
    with pytest.raises(InputError, match=r"floor_height in the world, .* no camera pose"):
        described(frame, Config(floor_height=0))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("floor_height", ".nan", "finite"),
        ("floor_height", "no", "number"),
        ("region", "[1, 2, 3]", "size of 3 lengths"),
        ("region", "{size: [", "not valid YAML"),
        ("region", REGION | {"size": [400, 300, 200]}, "in metres"),
        ("fixtures", [WALL, WALL | {"world_from_object": POSE.T}], "fixture 2 is not a rigid"),
        ("fixtures", WALL | {"unit": "cm"}, "takes no unit"),
        ("fixtures", MESH | {"unit": "feet"}, "one of m, cm, mm, in"),
        ("fixtures", MESH | {"scale": 0.001}, "no scale"),
        ("fixtures", {"mesh": "bench.stl"}, "world_from_object"),
    ],
)
def test_a_bad_cell_is_refused_by_name(name, value, cause):
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        Config.from_flat({name: value})


def write_bench(folder, length, **changes):
    write_frame(frame_with(), folder)
    trimesh.creation.box(bounds=[[0, 0, 0], [length, 600, 40]]).export(folder / "bench.stl")
    description = json.loads((folder / "frame.json").read_text())
    (folder / "frame.json").write_text(json.dumps(description | {"fixtures": [MESH | changes]}))


def test_a_mesh_is_placed_and_scaled_and_read_again_when_it_changes(tmp_path):
    config = Config(fixtures=[MESH | {"mesh": tmp_path / "bench.stl"}])
    assert from_file(tmp_path, config.model_dump()) == config
    for length in (1200, 800):
        write_bench(tmp_path, length)
        for frame in (read_frame(tmp_path), described(frame_with(), config)):
            [box] = frame.fixtures
            assert sorted(box.size) == pytest.approx([0.04, 0.6, length / 1000], abs=1e-4)
            assert box.pose[:, 3] == pytest.approx(POSE @ [length / 2000, 0.3, 0.02, 1], abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"unit": "m"}, "bench.stl: .*1200 m long.* unit"), ({"mesh": "x.stl"}, "x.stl: No such")],
)
def test_a_bad_mesh_is_refused_with_its_file(tmp_path, changes, cause):
    write_bench(tmp_path, 1200, **changes)
    with pytest.raises(InputError, match=cause):
        read_frame(tmp_path)
