"""What release 0.2.0 stored opens whole. The values are those that went in, or that it read."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from hidden_support_ros import Config, Scene, read_frame
from hidden_support_ros.config import read_settings
from hidden_support_ros.evaluation.truth import read_truth
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.poses import look_at, transform
from hidden_support_ros.imagination.calibration import Calibration, Evidence
from hidden_support_ros.networks.generator import Generator
from hidden_support_ros.objects.library import Library
from hidden_support_ros.training.checkpoints import load_checkpoint
from hidden_support_ros.training.presets import preset_config
from hidden_support_ros.training.shards import read_shard
from hidden_support_ros.training.train import Request, build_task

STORED = Path(__file__).with_name("0.2.0")
CAMERA_POSE = look_at(np.array([0.09, -0.2, 0.9]), np.array([0.09, 0, 0]))
CPU = torch.device("cpu")


def test_a_frame_folder():
    frame = read_frame(STORED / "frame")
    assert tuple(frame.camera) == (250, 250, 80, 60, 160, 120)
    assert frame.world_from_camera == pytest.approx(CAMERA_POSE)
    assert frame.depth[[60, 0], [80, 0]] == pytest.approx([0.8760, 0.9739], abs=1e-5)
    assert frame.label_names == {6: "007_tuna_fish_can", 14: "029_plate"}
    assert [(frame.labels == label).sum() for label in (0, 7, 14)] == [14087, 800, 4313]
    assert frame.color[60, 80].tolist() == [122, 110, 201]
    assert frame.robot[:4, :8].sum() == frame.robot.sum() == 32


def test_a_truth(library):
    truth = read_truth(STORED / "frame")
    assert truth.table_from_camera == pytest.approx(CAMERA_POSE, abs=1e-6)
    assert [
        (o.class_name, o.visible_fraction, o.hidden, o.supports_visible) for o in truth.objects
    ] == [
        ("007_tuna_fish_can", 0, True, True),
        ("029_plate", 1, False, False),
        ("008_pudding_box", 1, False, False),
    ]
    centres = transform(CAMERA_POSE, np.array([item.centre(library) for item in truth.objects]))
    assert np.allclose(centres, [[0, 0, 0.0163], [0, 0, 0.0459], [0.25, 0, 0.0191]], atol=1e-4)


def scene(name):
    return Scene.from_json((STORED / name).read_text())


def test_a_scene():
    answer = scene("scene.json")
    plate, box, can = answer.objects
    assert (plate.kind, plate.class_name, plate.probability) == ("visible", "029_plate", 0.9986)
    assert plate.world_from_object[:3, 3].tolist() == [0.0103614, -0.0030298, 0.036699]
    assert (box.kind, box.size, box.fixed) == ("unknown", (0.11, 0.089, 0.036), False)
    assert (can.kind, can.probability, can.classes[can.class_name]) == ("hidden", 0.94, 0.604)
    assert (can.disturbs, can.would_move) == (0.9919, {"plate_1": 0.9919})
    assert can.picks_to_free == ("plate_1", "hidden_1")
    assert answer.supports == (("hidden_1", "plate_1", 1),)
    assert answer.pick_order == ("plate_1", "unknown_1")
    assert answer.hidden_occupancy.positions.shape == (222, 3)
    assert answer.world_from_camera == pytest.approx(CAMERA_POSE)


def holds(new, old):
    """Whether one JSON value has all of another. It may have further keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", ["scene.json", "scene_remembered.json", "scene_alternatives.json"])
def test_a_scene_loses_nothing(name):
    stored = json.loads((STORED / name).read_text())
    del stored["format"]
    assert holds(json.loads(scene(name).to_json()), stored)


@pytest.mark.parametrize(
    ("name", "origins"),
    [
        ("scene.json", {"unknown_1": "seen", "hidden_1": "imagined"}),
        ("scene_remembered.json", {"unknown_1": "seen", "tuna_fish_can_1": "remembered"}),
        ("scene_alternatives.json", {"pudding_box_1": "seen", "alternative_1_2": "imagined"}),
    ],
)
def test_a_scene_with_no_origins_gets_them(name, origins):
    assert "origin" not in (STORED / name).read_text()
    answer = scene(name)
    objects = [*answer.objects, *(o for other in answer.alternatives for o in other.objects)]
    assert {item.id: item.origin for item in objects} == {"plate_1": "seen", **origins}


def test_an_object():
    die, sides = Library.load(STORED / "library")["die"], np.array([0.012, 0.016, 0.020])
    assert die.mass == 0.005
    assert die.centre == pytest.approx([0, 0, 0], abs=5e-4)
    assert np.diag(die.inertia) == pytest.approx([3.7536e-7, 3.1777e-7, 2.2775e-7], rel=1e-4)
    for mesh in (die.mesh, die.coarse_mesh):
        assert len(mesh.faces) == 12
        assert np.ptp(mesh.vertices, axis=0) == pytest.approx(sides)
    [hull] = die.hulls
    assert np.ptp(hull, axis=0) == pytest.approx(sides, abs=5e-4)
    distances = signed_distances(die.field, np.eye(4), np.array([[0.003, 0, 0], [0, 0, 0.015]]))
    assert distances == pytest.approx([-0.003, 0.005], abs=5e-4)
    assert die.symmetries[0] == pytest.approx(np.eye(4))
    assert die.resting_poses[0, 2, 3] == pytest.approx(0.006)


def test_a_shard(library):
    first, second = read_shard(STORED / "covers_0000.npz", library)
    assert (first.heap, first.stable, second.heap, second.stable) == (0, True, 1, True)
    assert {body.model.name: body.centre.round(4).tolist() for body in second.bodies} == {
        "010_potted_meat_can": [0.0001, 0, 0.0423],
        "003_cracker_box": [-0.0005, -0.1032, 0.0812],
        "024_bowl": [0.0018, -0.0202, 0.1539],
    }


def test_weights(library):
    generator = Generator.load(STORED / "full.safetensors", "full", CPU)
    card = generator.card
    assert (card.classes, card.width, card.voxel) == (library.names, 2, 0.0135)
    states = (np.indices(card.grid_shape).sum(axis=0) % 3).astype(np.uint8)
    fits = np.zeros((*card.grid_shape, 4), np.float32)
    occupancy = generator.sample(states, fits, np.ones((1, 8)), 0.8)
    assert occupancy.shape == (14, 48, 48, 24)
    found = [occupancy[0, 10, 10, 10], occupancy[13, 20, 21, 5], occupancy.std()]
    assert found == pytest.approx([0.002433626, 0.0028297524, 0.00037812654], rel=1e-3)


def test_a_checkpoint(tmp_path):
    for shard in (Path(__file__).parents[2] / "data").glob("*_0000.npz"):
        shutil.copy(shard, tmp_path)
    steps = {"cropped_steps": 2, "supervised_steps": 0, "adversarial_steps": 0}
    sizes = {"width": 2, "critic_width": 2, "batch": 1, "adversarial_batch": 1}
    config = preset_config("cpu", "full", mixed_precision=False, **steps, **sizes)
    task = build_task(Request("full", config, tmp_path, tmp_path), CPU)
    assert load_checkpoint(STORED / "checkpoint.safetensors", task) == 1
    restored = {
        f"network/generator/{key}": value
        for key, value in task.networks["generator"].state_dict().items()
    } | {
        f"optimiser/supervised/{index}/{key}": value
        for index, state in task.optimisers["supervised"].state_dict()["state"].items()
        for key, value in state.items()
    }
    stored = load_file(STORED / "checkpoint.safetensors")
    assert restored.keys() == stored.keys()
    assert all(torch.equal(restored[key], stored[key]) for key in stored)
    assert np.isfinite(task.learn(1, task.draw(1, np.random.default_rng(0)))["loss"])


def test_a_calibration():
    calibration = Calibration.load(str(STORED / "calibration.json"))
    evidence = Evidence(log_centres=-1, log_concentration=-2, isolation=4, need=2)
    # -0.5 * 1 - 1.25 * 2 + 0.75 * 4 + 2 * 2 - 3 = 1
    assert calibration.probability(evidence) == pytest.approx(1 / (1 + np.exp(-1)))


def test_settings():
    config = Config.from_flat(read_settings(STORED / "settings.yaml"))
    assert (config.seed, config.fit.starts, config.class_names) == (7, 900, ["mug", "plate"])
