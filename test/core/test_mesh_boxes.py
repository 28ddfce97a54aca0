"""A fixture's boxes cover its mesh, and leave its openings open."""

import numpy as np
import pytest
import trimesh

from hidden_support_ros import InputError
from hidden_support_ros.geometry.poses import make_pose, random_rotations, transform
from hidden_support_ros.objects.mesh_boxes import boxes_of_mesh


def lofted(rings, sides=4, stretch=1.0):
    """Joins rings of (half width, height), and caps the first and the last."""
    angles = 2 * np.pi * (np.arange(sides) + 0.5) / sides
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) / np.cos(np.pi / sides)
    vertices = [[*(corner * [stretch * half, half]), z] for half, z in rings for corner in outline]
    ids = np.arange(len(vertices)).reshape(-1, sides)
    after = np.roll(ids, -1, axis=1)
    quads = np.stack([ids[:-1], after[:-1], after[1:], ids[1:]], axis=-1).reshape(-1, 4)
    return trimesh.Trimesh(vertices, np.vstack([quads[:, :3], quads[:, [0, 2, 3]]]))


def boards(*bounds):
    return trimesh.util.concatenate([trimesh.creation.box(bounds=each) for each in bounds])


OUTSIDE = [(0, 0), (0.15, 0), (0.18, 0.2)]
WITH_RIM = [*OUTSIDE, (0.2, 0.2), (0.2, 0.215), (0.179, 0.215), (0.147, 0.003), (0, 0.003)]
IN_TOTE = [[-0.2, -0.135, 0.006], [0.2, 0.135, 0.4]]
TOTE = lofted(WITH_RIM, stretch=1.5)
TABLE = boards(
    [[0, 0, 0.7], [1.6, 0.8, 0.74]],
    *([[x, y, 0], [x + 0.05, y + 0.05, 0.7]] for x in (0, 1.55) for y in (0, 0.75)),
)
SHELF = boards(
    *([[0, 0, z], [3, 0.5, z + 0.018]] for z in (0, 0.5, 1, 1.5, 2)),
    *([[x, 0, 0], [x + 0.018, 0.5, 2]] for x in (0, 1.5, 2.982)),
    [[0, 0.5, 0], [3, 0.505, 2]],
)
# Each has the most boxes that it may take, and the bounds of a space that must stay empty.
CASES = {
    "tapered tote with a rim": (TOTE, 30, IN_TOTE),
    "finely divided tote": (TOTE.subdivide().subdivide().subdivide().subdivide(), 30, IN_TOTE),
    "tote inside out": (trimesh.Trimesh(TOTE.vertices, TOTE.faces[:, ::-1]), 30, IN_TOTE),
    "tote of sheets": (lofted(OUTSIDE, stretch=1.5), 20, IN_TOTE),
    "bucket": (lofted(WITH_RIM, sides=48), 70, [[-0.095, -0.095, 0.006], [0.095, 0.095, 0.4]]),
    "table": (TABLE, 5, [[0.055, -0.1, 0], [1.545, 0.9, 0.695]]),
    "shelf": (SHELF, 12, [[0.023, -0.1, 0.523], [1.495, 0.495, 0.995]]),
    "block": (boards([[0, 0, 0], [1, 0.6, 0.7]]), 1, [[0, 0, 0.701], [1, 0.6, 0.8]]),
}


def inside_any(boxes, points, margin):
    return np.any([box.contains(points, margin) for box in boxes], axis=0)


@pytest.mark.parametrize("name", CASES)
def test_few_boxes_cover_the_surface_and_leave_the_opening(name):
    mesh, most, empty = CASES[name]
    rng = np.random.default_rng(1)
    pose = make_pose(random_rotations(rng, 1)[0], [0.3, -2, 1])
    boxes = boxes_of_mesh(transform(pose, mesh.vertices), mesh.faces)
    surface, _ = trimesh.sample.sample_surface(mesh, 20_000, seed=1)
    assert len(boxes) <= most
    assert inside_any(boxes, transform(pose, surface), 0.005).mean() > 0.999
    assert not inside_any(boxes, transform(pose, rng.uniform(*empty, (20_000, 3))), 0).any()


def test_a_mesh_is_covered_only_once():
    first, again = (boxes_of_mesh(TABLE.vertices.copy(), TABLE.faces.tolist()) for _ in range(2))
    assert first[0] is again[0]


@pytest.mark.parametrize(
    ("vertices", "faces", "cause"),
    [
        (np.eye(3), [], "no triangles"),
        (np.eye(3), [[0, 1, 3]], "no vertex"),
        (np.eye(3), [[0, 1, 1]], "no area"),
        (np.full((3, 3), np.nan), [[0, 1, 2]], "not finite"),
        (600 * np.eye(3), [[0, 1, 2]], "600 m long.* unit"),
    ],
)
def test_a_bad_mesh_is_refused(vertices, faces, cause):
    with pytest.raises(InputError, match=cause):
        boxes_of_mesh(vertices, faces)
