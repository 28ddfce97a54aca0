"""A camera on the wrist of a Franka Panda, whose description and meshes come with PyBullet."""

import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pybullet_data

from hidden_support_ros._util.arrays import DepthImage, Mask, Pose
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.poses import (
    invert,
    look_at,
    pose_from_quaternion,
    quaternion_of,
)
from hidden_support_ros.geometry.render import NOTHING
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.world import pybullet
from hidden_support_ros.simulation.views import View, take_view

URDF = Path(pybullet_data.getDataPath()) / "franka_panda" / "panda.urdf"
CAMERA = Camera(615.0, 615.0, 319.5, 239.5, 640, 480)

# Beside the hand, and tilted so that the fingers show at the foot of the image.
_HAND_FROM_CAMERA = look_at(np.array([0.06, 0, 0.03]), np.array([-0.04, 0, 0.33]))
_HAND = "panda_hand"
_READY = (0.0, -0.4, 0.0, -2.0, 0.0, 1.6, 0.8, 0.02, 0.02)  # its joints, and then its fingers
_NEAR, _FAR = 0.02, 5.0  # metres
_GL_FROM_OPTICAL = np.diag([1.0, -1.0, -1.0, 1.0])


class Shot(NamedTuple):
    view: View  # its frame has the pose that the robot believes, and no mask of the robot
    world_from_link: dict[str, Pose]
    arm: Mask  # the pixels that truly show the robot


def share_of(package: str) -> Path:
    """Where the description's `package://` addresses lead."""
    return URDF.parent / package


class WristCamera:
    """PyBullet moves and draws the arm, so the robot's mask is tried against independent code."""

    def __init__(self, world_from_base: Pose, true_from_believed: Pose) -> None:
        """`true_from_believed` is the error of the hand-eye calibration, between camera frames."""
        self._error = true_from_believed
        self._client = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
        weakref.finalize(self, pybullet.disconnect, **self._client)
        base = world_from_base[:3, 3], quaternion_of(world_from_base)
        self._arm = pybullet.loadURDF(str(URDF), *base, useFixedBase=True, **self._client)
        count = pybullet.getNumJoints(self._arm, **self._client)
        joints = [pybullet.getJointInfo(self._arm, n, **self._client) for n in range(count)]
        self._moving = [joint[0] for joint in joints if joint[2] != pybullet.JOINT_FIXED]
        self._links = {joint[12].decode(): joint[0] for joint in joints}
        self._base = {pybullet.getBodyInfo(self._arm, **self._client)[0].decode(): world_from_base}

    def look(
        self, wanted: Pose, bodies: list[Body], library: Library, fixtures: Sequence[Body] = ()
    ) -> Shot:
        """From as near to a `world_from_camera` as the arm reaches."""
        links = self._reach(wanted @ invert(_HAND_FROM_CAMERA))
        pose = links[_HAND] @ _HAND_FROM_CAMERA
        view, depth = take_view(bodies, library, CAMERA, pose, fixtures), self._depth(pose)
        arm = np.isfinite(depth) & ((depth < view.frame.depth) | (view.frame.depth == 0))
        frame = replace(
            view.frame,
            depth=np.where(arm, depth, view.frame.depth),
            labels=view.frame.labels * ~arm,
            world_from_camera=pose @ self._error,
        )
        instances = np.where(arm, np.int16(NOTHING), view.instances)
        return Shot(replace(view, frame=frame, instances=instances), links, arm)

    def _reach(self, hand: Pose) -> dict[str, Pose]:
        self._set(_READY)
        goal = self._links[_HAND], hand[:3, 3], quaternion_of(hand)
        self._set(
            pybullet.calculateInverseKinematics(
                self._arm, *goal, maxNumIterations=500, **self._client
            )
        )
        states = pybullet.getLinkStates(
            self._arm, list(self._links.values()), computeForwardKinematics=True, **self._client
        )
        poses = (pose_from_quaternion(*state[4:6]) for state in states)
        return self._base | dict(zip(self._links, poses, strict=True))

    def _set(self, positions: Sequence[float]) -> None:
        for joint, position in zip(self._moving, positions, strict=True):
            pybullet.resetJointState(self._arm, joint, position, **self._client)

    def _depth(self, world_from_camera: Pose) -> DepthImage:
        """Of the arm alone, and infinite elsewhere."""
        width, height = CAMERA.width, CAMERA.height
        degrees = np.degrees(2 * np.arctan(height / 2 / CAMERA.fy))
        projection = pybullet.computeProjectionMatrixFOV(degrees, width / height, _NEAR, _FAR)
        view = (_GL_FROM_OPTICAL @ invert(world_from_camera)).T.ravel()
        *_, buffer, ids = pybullet.getCameraImage(width, height, view, projection, **self._client)
        depth = _FAR * _NEAR / (_FAR - (_FAR - _NEAR) * np.reshape(buffer, (height, width)))
        return np.where(np.reshape(ids, depth.shape) < 0, np.inf, depth).astype(np.float32)
