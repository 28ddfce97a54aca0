import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.icp import Target, align
from hidden_support_ros.geometry.poses import (
    invert,
    is_rigid,
    look_at,
    make_pose,
    pose_from_quaternion,
    quaternion_of,
    random_rotations,
    transform,
)
from hidden_support_ros.geometry.render import plane_depth
from hidden_support_ros.geometry.voxels import Grid
from hidden_support_ros.objects.model import Body, voxels_of

rngs = st.integers(0, 10_000).map(np.random.default_rng)
CAMERA = Camera(500.0, 510.0, 318.0, 242.0, 640, 480)


def random_pose(rng):
    return make_pose(random_rotations(rng, 1)[0], rng.normal(0, 0.3, 3))


@given(rngs)
def test_a_pose_survives_inversion_and_quaternions(rng):
    pose = random_pose(rng)
    assert is_rigid(pose)
    assert invert(pose) @ pose == pytest.approx(np.eye(4))
    assert pose_from_quaternion(pose[:3, 3], quaternion_of(pose)) == pytest.approx(pose)


@given(rngs)
def test_projection_undoes_back_projection(rng):
    rows, columns = rng.integers(480, size=9), rng.integers(640, size=9)
    points = CAMERA.back_project(rows, columns, rng.uniform(0.3, 3, 9))
    assert CAMERA.project(points) == pytest.approx(np.column_stack([columns, rows]), abs=1e-9)


@given(rngs)
def test_the_depth_of_the_table_lies_on_the_table(rng):
    table_from_camera = look_at(np.append(rng.normal(0, 0.5, 2), 0.8), np.zeros(3))
    depth = plane_depth(CAMERA, table_from_camera)
    rows, columns = np.nonzero(depth < 5)
    points = transform(table_from_camera, CAMERA.back_project(rows, columns, depth[rows, columns]))
    assert np.abs(points[:, 2]).max() < 1e-4


@given(rngs)
def test_distances_agree_with_the_nearest_surface_sample(library, rng):
    model, pose = library[rng.choice(library.names)], random_pose(rng)
    points = rng.uniform(model.bounds[0] - 0.01, model.bounds[1] + 0.01, (500, 3))
    exact = KDTree(model.field.surface[:, :3]).query(points)[0]
    found = np.abs(signed_distances(model.field, pose, transform(pose, points)))
    assert np.quantile(np.abs(found - exact), 0.95) < 0.002


def test_distances_are_negative_in_a_can_but_not_in_a_bowl(library):
    can, bowl = library["005_tomato_soup_can"], library["024_bowl"]
    assert signed_distances(can.field, np.eye(4), can.centre[None])[0] < -0.025
    assert signed_distances(bowl.field, np.eye(4), bowl.centre[None])[0] > 0.01


@given(rngs)
def test_icp_recovers_a_nearby_pose(library, rng):
    model, pose = library["006_mustard_bottle"], random_pose(rng)
    points = transform(pose, model.field.surface[:300, :3])
    turn = Rotation.from_rotvec(rng.normal(0, 0.08, 3)).as_matrix()
    guess = pose @ make_pose(turn, rng.normal(0, 0.004, 3))
    align(model.field, guess, Target(points, area=1.0), 0.04, 0.005, 20)
    assert is_rigid(guess, 1e-9)
    assert np.abs(transform(guess - pose, model.mesh.vertices)).max() < 0.001


@given(rngs, st.sampled_from(["024_bowl", "025_mug", "029_plate"]))
def test_thin_shells_fill_every_voxel_that_they_pass_through(library, rng, name):
    grid, model = Grid(), library[name]
    body = Body(model, make_pose(random_rotations(rng, 1)[0], [0, 0, 0.16]))
    occupancy = voxels_of([body], grid).occupancy[0]
    points = transform(body.pose, model.field.surface[:500, :3])
    cells = np.rint((points - grid.origin) / grid.voxel).astype(int)
    assert (occupancy[tuple(cells.T)] > 0.1).mean() > 0.99


def test_a_voxel_keeps_its_two_nearest_objects_whatever_their_order(heaps):
    forwards, backwards = voxels_of(heaps[0], Grid()), voxels_of(heaps[0][::-1], Grid())
    assert np.array_equal(forwards.occupancy, backwards.occupancy)
    assert (forwards.occupancy[0] >= forwards.occupancy[1]).all()
    assert forwards.occupancy[1].any()
