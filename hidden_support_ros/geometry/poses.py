"""Rigid poses: `a_from_b` is a 4x4 matrix that takes points from frame b to frame a."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from hidden_support_ros._util.arrays import (
    Floats,
    Matrix3,
    Points,
    Pose,
    Poses,
    Rotations,
    Values,
    Vector,
)
from hidden_support_ros._util.kernels import kernel

LEVEL = np.array([0.0, 0.0, 1.0])  # which way is up, in the frame of a table that does not slope


def make_pose(rotation: ArrayLike | None = None, translation: ArrayLike = 0.0) -> Pose:
    pose = np.eye(4)
    if rotation is not None:
        pose[:3, :3] = rotation
    pose[:3, 3] = translation
    return pose


def invert(pose: Pose) -> Pose:
    return make_pose(pose[:3, :3].T, -pose[:3, :3].T @ pose[:3, 3])


def transform(pose: Pose, points: Points) -> Points:
    """Move one point, or any array of points."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def receded(pose: Pose, point: Vector, factor: float, eye: Vector) -> Pose:
    """A pose slid so that a point that moves with it is `factor` times as far from the eye."""
    return make_pose(translation=(factor - 1) * (point - eye)) @ pose


def pose_from_quaternion(position: ArrayLike, xyzw: ArrayLike) -> Pose:
    return make_pose(Rotation.from_quat(xyzw).as_matrix(), position)


def quaternion_of(pose: Pose) -> Annotated[Floats, "4"]:
    """The rotation as x, y, z, w: the order of ROS and PyBullet."""
    return _quaternion(np.array(pose[:3, :3], float, order="C"))


@kernel
def turn_between(first: Pose, second: Pose) -> Vector:
    """The rotation vector from one pose to another, in the first one's frame."""
    relative = np.zeros((3, 3))
    for i, j, k in np.ndindex(3, 3, 3):
        relative[i, j] += first[k, i] * second[k, j]
    xyzw = _quaternion(relative)
    sine = np.sqrt((xyzw[:3] ** 2).sum()) + 1e-300
    return xyzw[:3] * (2 * np.arctan2(sine, xyzw[3]) / sine)


@kernel
def _quaternion(rotation: Matrix3) -> Annotated[Floats, "4"]:
    """With w >= 0. SciPy's checks take a hundred times as long."""
    xyzw, trace, i = np.empty(4), np.trace(rotation), np.diag(rotation).argmax()
    j, k = (i + 1) % 3, (i + 2) % 3
    if trace >= rotation[i, i]:
        for a, b, c in ((i, j, k), (j, k, i), (k, i, j)):
            xyzw[a] = rotation[c, b] - rotation[b, c]
        xyzw[3] = 1 + trace
    else:
        xyzw[i], xyzw[3] = 1 - trace + 2 * rotation[i, i], rotation[k, j] - rotation[j, k]
        xyzw[j], xyzw[k] = rotation[j, i] + rotation[i, j], rotation[k, i] + rotation[i, k]
    return xyzw / np.copysign(np.sqrt((xyzw**2).sum()), xyzw[3])


def about_z(angle: float) -> Pose:
    return np.asarray(yaws(np.array([angle]))[0])


def yaws(angles: Values) -> Poses:
    """A turn about z for each angle."""
    poses = np.tile(np.eye(4), (len(angles), 1, 1))
    poses[:, 0, 0] = poses[:, 1, 1] = np.cos(angles)
    poses[:, 1, 0], poses[:, 0, 1] = np.sin(angles), -np.sin(angles)
    return poses


def random_rotations(rng: np.random.Generator, count: int) -> Rotations:
    """Uniformly distributed 3x3 rotations."""
    return np.asarray(Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix())


def unit(vectors: Annotated[Floats, "... 3"]) -> Annotated[Floats, "... 3"]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def axes_around(z: Vector, x_hint: Vector) -> Matrix3:
    """Columns x, y, z of the frame with the given z whose x is nearest to `x_hint`."""
    z = unit(z)
    y = np.cross(z, x_hint)
    if np.linalg.norm(y) < 1e-6:
        y = np.cross(z, np.eye(3)[np.argmin(np.abs(z))])
    y = unit(y)
    return np.column_stack([np.cross(y, z), y, z])


def look_at(eye: Vector, target: Vector) -> Pose:
    """`world_from_camera` of a level optical frame at `eye` that faces `target`; z is up."""
    forward = target - eye
    return make_pose(axes_around(forward, np.cross(forward, [0.0, 0.0, 1.0])), eye)


def is_rigid(pose: Pose, tolerance: float = 5e-3) -> bool:
    """True for a rotation and translation, allowing for digits lost in print."""
    rotation = pose[:3, :3]
    return bool(
        np.isfinite(pose).all()
        and np.allclose(pose[3], [0, 0, 0, 1], atol=1e-6)
        and np.allclose(rotation @ rotation.T, np.eye(3), atol=tolerance)
        and np.linalg.det(rotation) > 0
    )
