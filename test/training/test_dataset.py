import shutil
from collections import Counter

import numpy as np
import pytest

from hidden_support_ros.cli.main import main
from hidden_support_ros.physics.world import GRAVITY
from hidden_support_ros.training.records import make_record
from hidden_support_ros.training.shards import StoredScene, finished_heaps, read_scenes, read_shard

SPLITS = ("train", "validation", "test")
TOY = ["--shards", "2", "--heaps-per-shard", "5"]


def same_scenes(first, second, library):
    pairs = zip(read_shard(first, library), read_shard(second, library), strict=True)
    return all(np.array_equal(a.packed_poses, b.packed_poses) for a, b in pairs)


def test_storing_keeps_poses_to_a_tenth_of_a_millimetre(heaps):
    for before, after in zip(heaps[0], StoredScene.of(0, heaps[0]).bodies, strict=True):
        assert after.model is before.model
        assert np.abs(after.centre - before.centre).max() < 1e-4


def test_a_resumed_run_makes_only_the_missing_shard_and_makes_it_the_same(
    toy_data, tmp_path, library
):
    folder = shutil.copytree(toy_data, tmp_path / "data")
    (folder / "stability_0001.npz").unlink()
    written = (folder / "heaps_0000.npz").stat().st_mtime_ns
    assert main(["dataset", "--out", str(folder), *TOY, "--workers", "1"]) == 0
    assert (folder / "heaps_0000.npz").stat().st_mtime_ns == written
    assert same_scenes(folder / "stability_0001.npz", toy_data / "stability_0001.npz", library)


def test_another_seed_is_not_mixed_in(toy_data, capsys):
    assert main(["dataset", "--out", str(toy_data), *TOY, "--seed", "1"]) == 2
    assert "has seed 0" in capsys.readouterr().err


def test_the_committed_sets_have_the_papers_sizes_and_share_no_heap(request, library):
    data = request.config.rootpath / "data"
    heaps = {split: finished_heaps(read_scenes(data, "heaps", split, library)) for split in SPLITS}
    assert [len(own) for own in heaps.values()] == [3120, 390, 390]
    everything = [heap for own in heaps.values() for heap in own]
    assert set(Counter(len(heap.models) for heap in everything)) == set(range(1, 26))
    assert sum(len(set(heap.models)) == len(heap.models) for heap in everything) >= 1400
    total = 0
    for split in SPLITS:
        scenes = read_scenes(data, "stability", split, library)
        assert {scene.heap for scene in scenes} == {heap.heap for heap in heaps[split]}
        total += len(scenes)
    assert total == 79_800


def test_a_record_has_images_voxels_and_forces(heaps, library):
    record = make_record(StoredScene.of(0, heaps[0]), library)
    frame = record.view.frame
    assert frame.color.shape[:2] == frame.depth.shape == record.view.instances.shape
    drawn = set(record.voxels.classes[record.voxels.occupancy > 0.5].tolist())
    assert drawn <= {library.index(body.model) for body in heaps[0]}
    assert len(drawn) > 3
    borne = sum(contact.force[2] for contact in record.contacts if contact.second == -1)
    assert borne == pytest.approx(GRAVITY * sum(body.model.mass for body in heaps[0]), rel=0.1)


def test_a_local_ray_cluster_makes_the_same_shards(toy_data, tmp_path, library, monkeypatch):
    # Ray asks cloud metadata servers where it runs, unless this file tells it.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps it on loopback
    flags = ["--kinds", "covers", "--ray", "local"]
    assert main(["dataset", "--out", str(tmp_path / "data"), *TOY, *flags]) == 0
    for name in ("covers_0000.npz", "covers_0001.npz"):
        assert same_scenes(tmp_path / "data" / name, toy_data / name, library)
