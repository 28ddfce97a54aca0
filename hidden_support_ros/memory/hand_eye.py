"""The error of the camera's given pose, as alignment measures it."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from hidden_support_ros._util.arrays import Pose, Vector
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.poses import axes_around, invert, make_pose
from hidden_support_ros.memory.alignment import REACH, Misalignment
from hidden_support_ros.scene import Notice

# Metres.
_NONE = 0.001  # a camera that is said to have moved less has no error to show
_STILL = 0.003  # one that really moved less stood still
_MISCALIBRATED = 0.004

_HAND_EYE = 0.15  # an error of 3 cm and 3 degrees shifts the view by this share of a camera's move
_RECENT, _STEADY = 15, 3  # views whose misalignment is kept, and the fewest that tell of an error


class HandEye:
    """Corrects each frame's pose into the world of the first view, and keeps count of the error."""

    def __init__(self) -> None:
        self._correction: Pose = np.eye(4)  # from the world of a frame's pose to ours
        self._last: Pose = np.eye(4)  # the last camera that saw any object
        self._errors: deque[Misalignment] = deque(maxlen=_RECENT)

    @property
    def misalignment(self) -> Misalignment:
        errors = list(self._errors) or [Misalignment(0.0, 0.0)]
        return Misalignment(*np.median(errors, axis=0).tolist())

    def expected(self, frame: Frame) -> Pose:
        """With the correction that the last view needed."""
        return np.asarray(self._correction @ given_pose(frame))

    def error(self, frame: Frame, aligned: Pose, heap: Vector) -> Misalignment | None:
        """Of the frame's pose, if the camera is really at `aligned`. None if the heap has moved.

        A hand-eye error changes only as the camera moves. And a pose can jump while it does not.
        """

        def way_to(pose: Pose) -> float:
            eye = self._last[:3, 3]
            shift, turn = Misalignment.of(pose @ invert(self._last), eye)
            return shift + turn * float(np.linalg.norm(heap - eye))

        expected = self.expected(frame)
        error = Misalignment.of(aligned @ invert(given_pose(frame)), heap)
        moved, needed = way_to(expected), Misalignment.of(aligned @ invert(expected), heap).metres
        stood_still = way_to(aligned) < max(_STILL, moved / 4)
        is_plausible = moved > _NONE and (stood_still or needed < _HAND_EYE * moved + _STILL)
        is_unposed = frame.world_from_camera is None
        return error if is_unposed or (is_plausible and error.metres < REACH) else None

    def settle(self, frame: Frame, pose: Pose, error: Misalignment | None) -> None:
        """Take in the pose that a view of objects was given, and its error if that is news."""
        self._correction, self._last = rigid(pose @ invert(given_pose(frame))), pose
        if error and frame.world_from_camera is not None:
            self._errors.append(error)

    def warnings(self) -> Iterator[Notice]:
        metres, radians = self.misalignment
        if len(self._errors) >= _STEADY and metres > _MISCALIBRATED:
            yield Notice(
                "calibration",
                f"the camera's views disagree by {1000 * metres:.0f} mm and "
                f"{np.degrees(radians):.1f} degrees, and are aligned to the first; check the "
                "hand-eye calibration",
            )


def rigid(pose: Pose) -> Pose:
    """Rounding, in a file or over many frames, must not shear what is remembered."""
    if np.abs(pose[:3, :3] @ pose[:3, :3].T - np.eye(3)).max() < 1e-12:
        return pose
    return make_pose(axes_around(pose[:3, 2], pose[:3, 0]), pose[:3, 3])


def given_pose(frame: Frame) -> Pose:
    return np.eye(4) if frame.world_from_camera is None else rigid(frame.world_from_camera)
