from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import numpy as np
import pytest
import trimesh

from hidden_support_ros import InputError
from hidden_support_ros._util.archives import write_archive
from hidden_support_ros.cli.main import main
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.objects.hulls import clearance, convex_hull
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import load_model
from hidden_support_ros.objects.prepare import add_object, prepare

SIDES = np.array([0.04, 0.06, 0.09])
CENTRE = np.array([0.1, -0.2, 0.05])


def box():
    return trimesh.creation.box(SIDES).apply_translation(CENTRE)


@pytest.fixture(scope="module")
def brick():
    return prepare(box(), "brick", 0.3)


def test_a_box_gets_its_exact_properties(brick):
    assert brick.centre == pytest.approx(CENTRE, abs=5e-4)
    moments = 0.3 * ((SIDES**2).sum() - SIDES**2) / 12
    assert brick.inertia == pytest.approx(np.diag(moments), rel=0.05, abs=3e-6)
    assert (len(brick.hulls), len(brick.symmetries), len(brick.resting_poses)) == (1, 4, 3)


@pytest.mark.parametrize("millimetres", [(5, 4, 3), (12, 16, 20)])
def test_a_small_box_gets_its_true_inertia(millimetres):
    sides = np.array(millimetres) / 1000
    model = prepare(trimesh.creation.box(sides).apply_translation(CENTRE), "die", 0.001)
    assert model.centre == pytest.approx(CENTRE, abs=sides.max() / 100)
    assert np.diag(model.inertia) == pytest.approx(0.001 * (sides @ sides - sides**2) / 12, rel=0.1)


@pytest.mark.parametrize("damage", ["inside out", "a face missing"])
def test_a_damaged_mesh_is_still_solid(damage):
    whole = box()
    faces = whole.faces[:, ::-1] if damage == "inside out" else whole.faces[1:]
    model = prepare(trimesh.Trimesh(whole.vertices, faces), "brick", 0.3)
    assert model.centre == pytest.approx(CENTRE, abs=0.002)
    assert signed_distances(model.field, np.eye(4), CENTRE[None])[0] < -0.015


def test_hulls_cover_each_built_in_object_and_stay_close_to_it(library):
    assert len(library) == 14
    for model in library:
        hulls = [convex_hull(corners.astype(float)) for corners in model.hulls]
        points = model.field.surface[:1000, :3]
        outside = [(points @ h.equations[:, :3].T + h.equations[:, 3]).max(axis=1) for h in hulls]
        assert np.min(outside, axis=0).max() < 0.002, model.name
        assert max(clearance(hull, model.field) for hull in hulls) < 0.005, model.name


def test_resting_poses_touch_the_table_under_the_centre(library):
    for model in library:
        for pose in model.resting_poses:
            assert transform(pose, model.mesh.vertices)[:, 2].min() == pytest.approx(0, abs=1e-5)
            assert transform(pose, model.centre)[:2] == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("suffix", ["stl", "obj", "ply", "glb"])
def test_an_added_mesh_extends_the_built_in_objects(tmp_path, library, suffix):
    box().export(tmp_path / f"brick.{suffix}")
    added = add_object(tmp_path / f"brick.{suffix}", "my brick", 0.3, tmp_path / "new" / "library")
    extended = Library.load(tmp_path / "new" / "library")
    assert extended.names == (*library.names, "my brick")
    assert np.array_equal(extended["my brick"].field.nearest, added.field.nearest)
    assert extended["my brick"].centre == pytest.approx(CENTRE, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "mass", "zoom", "cause"),
    [
        ("../brick", 0.3, 1, "the name"),
        ("brick", 300, 1, "the mass"),
        ("brick", float("nan"), 1, "the mass"),
        ("brick", 0.3, 1000, "--unit mm"),
    ],
)
def test_a_refused_object_leaves_nothing_behind(tmp_path, name, mass, zoom, cause):
    box().apply_scale(zoom).export(tmp_path / "brick.stl")
    with pytest.raises(InputError, match=cause):
        add_object(tmp_path / "brick.stl", name, mass, tmp_path / "library")
    assert [path.name for path in tmp_path.iterdir()] == ["brick.stl"]


def test_an_object_is_replaced_only_on_request(tmp_path):
    box().export(tmp_path / "brick.stl")
    add_object(tmp_path / "brick.stl", "brick", 0.3, tmp_path)
    with pytest.raises(InputError, match="--replace"):
        add_object(tmp_path / "brick.stl", "brick", 0.5, tmp_path)
    assert Library.load(tmp_path)["brick"].mass == 0.3
    add_object(tmp_path / "brick.stl", "brick", 0.5, tmp_path, replace=True)
    assert Library.load(tmp_path)["brick"].mass == 0.5


def test_of_two_adds_of_one_name_at_once_one_is_refused(tmp_path, monkeypatch, brick):
    both_have_begun = Barrier(2, timeout=60)

    def prepare_together(_, name, mass):
        both_have_begun.wait()
        return replace(brick, name=name, mass=mass)

    box().export(tmp_path / "brick.stl")
    monkeypatch.setattr("hidden_support_ros.objects.prepare.prepare", prepare_together)
    with ThreadPoolExecutor(2) as pool:
        adds = [pool.submit(add_object, tmp_path / "brick.stl", "b", m, tmp_path) for m in (1, 2)]
    won, lost = sorted(adds, key=lambda add: add.exception() is not None)
    with pytest.raises(InputError, match="--replace"):
        lost.result()
    assert Library.load(tmp_path)["b"].mass == won.result().mass


def test_broken_and_newer_files_are_named(tmp_path):
    (tmp_path / "junk.npz").write_bytes(b"not an archive")
    write_archive(tmp_path / "newer.npz", 2)
    with pytest.raises(InputError, match=r"junk\.npz"):
        load_model(tmp_path / "junk.npz")
    with pytest.raises(InputError, match=r"newer\.npz: has format 2"):
        load_model(tmp_path / "newer.npz")


@pytest.mark.parametrize(
    "label", ["003_cracker_box", "cracker_box", "Cracker Box", " cracker-box "]
)
def test_labels_find_their_class_as_people_type_them(library, label):
    assert library.find(label) is library["003_cracker_box"]


def test_an_unknown_label_finds_nothing(library):
    assert library.find("035_power_drill") is None


def test_objects_are_listed_shown_and_removed(tmp_path, capsys):
    box().export(tmp_path / "brick.stl")
    add_object(tmp_path / "brick.stl", "my brick", 0.3, tmp_path)

    def run(*words):
        return main(["objects", *words, "--library", str(tmp_path)]), *capsys.readouterr()

    assert run("list")[1].splitlines()[14].split()[:3] == ["15", "my", "brick"]
    assert "0.3 kg" in run("show", "My_Brick")[1]
    assert "did you mean 'my brick'" in run("show", "my brik")[2]
    assert "built in" in run("remove", "025_mug")[2]
    assert run("remove", "../brick")[0] == 2
    assert run("remove", "my brick")[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["brick.stl"]


def test_an_interrupted_replacement_leaves_the_old_object(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    box().export(tmp_path / "brick.stl")
    add_object(tmp_path / "brick.stl", "brick", 0.3, tmp_path / "library")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        add_object(tmp_path / "brick.stl", "brick", 0.5, tmp_path / "library", replace=True)
    assert [path.name for path in (tmp_path / "library").iterdir()] == ["brick.npz"]
    assert Library.load(tmp_path / "library")["brick"].mass == 0.3


@pytest.mark.parametrize(
    ("words", "sides", "poses"),
    [
        (["--box", "0.04", "0.06", "0.02"], [0.04, 0.06, 0.02], 3),
        (["--cylinder", "30", "50", "--unit", "mm"], [0.03, 0.03, 0.05], 2),
    ],
)
def test_a_box_or_cylinder_needs_no_file(tmp_path, words, sides, poses):
    assert main(["objects", "add", *words, "--name=a", "--mass=0.1", f"--library={tmp_path}"]) == 0
    model = Library.load(tmp_path)["a"]
    assert model.bounds == pytest.approx(np.outer([-0.5, 0.5], sides), abs=1e-6)
    assert (len(model.hulls), len(model.resting_poses)) == (1, poses)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--box", "40", "60", "20"], "--unit mm if it is 60 mm long"),
        (["--box", "0.1", "0.1", "0"], "positive"),
        (["--box", "0.1", "0.1", "0.0002"], "0.2 mm thin"),
        (["--cylinder", "nan", "0.1"], "positive"),
        (["--cylinder", "0.1", "0.1", "--library", "none"], "./none"),
    ],
)
def test_a_wrong_length_or_library_is_named(tmp_path, capsys, words, cause):
    assert main(["objects", "add", "--name=a", "--mass=0.1", f"--library={tmp_path}", *words]) == 2
    assert cause in capsys.readouterr().err
