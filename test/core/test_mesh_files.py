"""A mesh keeps its true surface and its true size."""

import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hidden_support_ros import InputError
from hidden_support_ros.cli.main import main
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.mesh_files import read_triangles, triangulate
from hidden_support_ros.objects.prepare import add_object
from hidden_support_ros.objects.units import UNITS, checked_scale

# Outlines in centimetres, with their areas and perimeters. No fan from the first corner fits.
CHANNEL = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], 7, 16
DART = [(0, 0), (4, 3), (8, 0), (4, 7.5)], 18, 27


def prism(outline):
    """One centimetre high, in metres."""
    n = len(outline)
    vertices = [(x / 100, y / 100, z / 100) for z in (0, 1) for x, y in outline]
    walls = [[i, (i + 1) % n, (i + 1) % n + n, i + n] for i in range(n)]
    return vertices, [[0, *range(n - 1, 0, -1)], list(range(n, 2 * n)), *walls]


def obj(vertices, faces, corner=lambda index: index + 1):
    lines = ["# a prism", "mtllib none.mtl", "o prism", "vt 0 0", "vn 0 0 1"]
    lines += [f"v {x} {y} {z} 1 0 0" for x, y, z in vertices]
    lines += ["f " + " ".join(str(corner(index)) for index in face) for face in faces]
    return "\r\n".join(lines).encode()


def relative_obj(vertices, faces):
    """With indices from the end, textures and normals, and continued lines."""
    return obj(vertices, faces, lambda index: f"\\\r\n{index - len(vertices)}/1/1")


def ply_header(form, vertices, faces):
    return (
        f"ply\nformat {form} 1.0\nelement vertex {len(vertices)}\n"
        + "".join(f"property float {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()


def ascii_ply(vertices, faces):
    rows = [*vertices, *([len(face), *face] for face in faces)]
    body = "".join(" ".join(map(str, row)) + "\n" for row in rows)
    return ply_header("ascii", vertices, faces) + body.encode()


def binary_ply(vertices, faces):
    body = b"".join(struct.pack(f"<B{len(face)}i", len(face), *face) for face in faces)
    header = ply_header("binary_little_endian", vertices, faces)
    return header + np.array(vertices, "<f4").tobytes() + body


@pytest.mark.parametrize(
    ("name", "write", "shape"),
    [
        ("a.obj", obj, CHANNEL),
        ("a.obj", obj, DART),
        ("a.OBJ", relative_obj, CHANNEL),
        ("a.ply", ascii_ply, CHANNEL),
        ("a.ply", ascii_ply, DART),
        ("a.ply", binary_ply, DART),
    ],
)
def test_concave_polygons_gain_no_surface(tmp_path, name, write, shape):
    outline, area, perimeter = shape
    (tmp_path / name).write_bytes(write(*prism(outline)))
    mesh = read_triangles(tmp_path / name)
    assert mesh.area * 1e4 == pytest.approx(2 * area + perimeter)
    assert mesh.volume * 1e6 == pytest.approx(area)
    assert mesh.is_watertight


def test_the_gap_of_an_added_channel_is_empty(tmp_path):
    (tmp_path / "a.obj").write_bytes(obj(*prism(CHANNEL[0])))
    model = add_object(tmp_path / "a.obj", "channel", 0.02, tmp_path)
    gap = np.array([[0.015, 0.02, 0.009]])
    assert signed_distances(model.field, np.eye(4), gap) == pytest.approx([0.005], abs=0.001)


@given(st.lists(st.floats(0.1, 1), min_size=4, max_size=20), st.integers(0, 999))
def test_any_star_in_any_plane_keeps_its_area_and_its_side(radii, seed):
    step, turn = 2 * np.pi / len(radii), Rotation.random(random_state=seed)
    angles = step * np.arange(len(radii))
    vertices = turn.apply(np.c_[radii * np.cos(angles), radii * np.sin(angles), 0 * angles + 1])
    a, b, c = vertices[triangulate(vertices, [range(len(radii))])].transpose(1, 0, 2)
    areas = np.cross(b - a, c - a) @ turn.apply([0, 0, 1]) / 2
    assert areas.min() > -1e-12
    assert areas.sum() == pytest.approx(np.sin(step) / 2 * (radii * np.roll(radii, 1)).sum())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", b"", "no triangles"),
        ("a.obj", b"v 0 0 0\nf 1 2 3", "out of bounds"),
        ("a.obj", b"v 0 0 0\nv 0 1 0\nv 1 0 0\nf 1 2 -4", "out of bounds"),
        ("a.ply", ascii_ply([(0, 0, 0)], []), "no triangles"),
        ("a.ply", binary_ply(*prism(CHANNEL[0])), "export it as ASCII"),
    ],
    ids=["empty", "beyond", "before", "points", "mixed"],
)
def test_a_mesh_that_cannot_be_read_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        add_object(tmp_path / name, "thing", 0.02, tmp_path)


def add_bar(folder, length, *flags, mass=0.05):
    trimesh.creation.box([length, length / 2, length / 2]).export(folder / "bar.stl")
    words = [folder / "bar.stl", "--name", "bar", "--mass", mass, "--library", folder, *flags]
    return main(["objects", "add", *map(str, words)])


@pytest.mark.parametrize(
    ("length", "flags", "metres"),
    [
        (2, "--unit in", 0.0508),
        (2, "--unit cm", 0.02),
        (5, "--unit mm", 0.005),
        (0.005, "", 0.005),
        (20, "--scale 0.001", 0.02),
    ],
)
def test_a_mesh_is_stored_at_its_true_size(tmp_path, length, flags, metres):
    assert add_bar(tmp_path, length, *flags.split()) == 0
    assert np.ptp(Library.load(tmp_path)["bar"].bounds[:, 0]) == pytest.approx(metres)


@pytest.mark.parametrize(
    ("length", "flags", "offers"),
    [
        (12, "", {"cm": 120, "mm": 12, "in": 304.8}),
        (4, "", {"cm": 40, "in": 101.6}),
        (4, "--unit mm", {"cm": 40, "in": 101.6}),
        (150, "", {"mm": 150}),
        (0.8, "", {"m": 800, "cm": 8, "in": 20.32}),  # in range, but lighter than air
        (5000, "", {}),
    ],
)
def test_a_doubtful_size_is_refused_with_every_unit_that_fits(
    tmp_path, capsys, length, flags, offers
):
    assert add_bar(tmp_path, length, *flags.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.count("--unit") == len(offers)
    assert all(f"--unit {unit} if it is {size} mm long" in line for unit, size in offers.items())
    assert not list(tmp_path.glob("*.npz"))


def test_a_stated_unit_is_believed():
    wire_cage = np.full(3, 0.8), 0.2
    with pytest.raises(InputError, match="lighter than air"):
        checked_scale(*wire_cage, None)
    assert checked_scale(*wire_cage, UNITS["m"]) == 1
