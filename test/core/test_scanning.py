"""Objects with no CAD model, from views of them on a table."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scenes import CAMERA, SOUP, block, resting
from scipy.spatial.transform import Rotation
from test_recordings import write_bag

from hidden_support_ros import Config
from hidden_support_ros.cli.main import main
from hidden_support_ros.geometry.poses import about_z, look_at, make_pose, transform
from hidden_support_ros.inputs.frame_folder import write_frame
from hidden_support_ros.objects.box import distances_to
from hidden_support_ros.objects.library import Library
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.simulation.noise import SensorNoise
from hidden_support_ros.simulation.views import take_view

pytest.importorskip("open3d")
from hidden_support_ros.scanning.scan import Scan

WORLD = make_pose(translation=[0.5, 0.2, 0.7])
THING = ["--name", "thing", "--mass", "0.3", "--library", "own"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def around(bodies, eighths=range(8), error=0.002):
    """Noisy frames with no masks, whose poses are off by about `error` metres and radians."""
    rng, frames = np.random.default_rng(0), []
    for eighth in eighths:
        eye = transform(about_z(eighth * np.pi / 4), np.array([0.5, 0, 0.35 + 0.2 * (eighth % 2)]))
        pose = look_at(eye, np.array([0, 0, 0.04]))
        frame = take_view(bodies, Library(b.model for b in bodies), CAMERA, pose).frame
        turn, shift = rng.normal(0, error, (2, 3))
        pose = WORLD @ pose @ make_pose(Rotation.from_rotvec(turn).as_matrix(), shift)
        frame = replace(frame, labels=0 * frame.labels, label_names={}, world_from_camera=pose)
        frames.append(SensorNoise().apply(frame, rng))
    return frames


def scan(frames, *words):
    for number, frame in enumerate(frames):
        write_frame(frame, Path(f"view_{number}"))
    return main(["objects", "scan", *(f"view_{n}" for n in range(len(frames))), *THING, *words])


def test_a_scan_is_closed_true_and_of_the_middle_object_alone(library):
    bottle = resting(library["006_mustard_bottle"], turn=0.4, up=2)
    found = Scan.of(around([bottle, block((0.06, 0.06, 0.05), 0.16, 0.1)]))
    points = transform(found.world_from_object, found.mesh.vertices)
    errors = np.abs(distances_to(bottle.moved(WORLD), points))
    assert errors.mean() < 0.0015
    assert errors.max() < 0.008
    assert found.mesh.is_watertight
    assert found.mesh.volume > 0
    assert found.mesh.extents == pytest.approx([0.095, 0.058, 0.191], abs=0.005)
    assert not found.wanted_views()


def test_a_scan_from_one_side_asks_for_the_other():
    found = Scan.of(around([block((0.1, 0.08, 0.1))], eighths=[0, 1, 2]))
    assert next(iter(found.wanted_views())) == "-x-y"
    assert found.mesh.extents == pytest.approx([0.1, 0.08, 0.1], abs=0.005)


def test_a_scanned_object_is_found_and_leaves_with_its_picture(library, tmp_path, capsys):
    assert scan(around([resting(library[SOUP], up=2)])) == 0
    assert "No side needs another view" in capsys.readouterr().out
    assert (tmp_path / "own/thing.scan.png").exists()
    pipeline = Pipeline(Config(method="visible", library="own", classes="thing"))
    can = library[SOUP]
    lying = resting(can, 0.03, turn=1.0)
    [found] = pipeline.imagine(around([lying], [3], error=0)[0]).visible
    assert np.linalg.norm(found.body(pipeline.library).centre - lying.moved(WORLD).centre) < 0.004
    assert main(["objects", "remove", "thing", "--library", "own"]) == 0
    assert not list((tmp_path / "own").glob("thing*"))


def test_a_bag_is_scanned_with_no_masks_and_needs_a_world_frame(tmp_path, capsys):
    [frame] = around([block((0.04, 0.04, 0.04))], [1])
    bag = write_bag(tmp_path / "run", frame, [2], without=["/masks/image", "/masks/names"])
    assert main(["objects", "scan", str(bag), *THING]) == 2
    assert "--world-frame" in capsys.readouterr().err
    assert main(["objects", "scan", str(bag), *THING, "--world-frame", "base"]) == 0
    assert "needs another view from the world's -x-y side" in capsys.readouterr().out


def test_a_scan_of_nothing_or_with_wrong_poses_is_refused(tmp_path, capsys):
    assert scan(around([], [0, 2])) == 2
    assert "nothing stands on the table" in capsys.readouterr().err
    first, second = around([block((0.1, 0.1, 0.1))], [0, 1])
    lifted = make_pose(translation=[0, 0, 0.05]) @ second.world_from_camera
    assert scan([first, replace(second, world_from_camera=lifted)]) == 2
    assert "check their camera poses" in capsys.readouterr().err
    assert not (tmp_path / "own").exists()
