"""The transforms of a bag, looked up as tf2 would."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np

from hidden_support_ros._util.arrays import Floats, Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.poses import invert, make_pose, pose_from_quaternion
from hidden_support_ros.inputs import Message
from hidden_support_ros.inputs.pairing import seconds_of

_Sample = tuple[float, str, tuple[float, ...]]  # a stamp, the parent, a position and a quaternion


class TransformTree:
    def __init__(self, dynamic: list[Message], static: list[Message]) -> None:
        """Each is a list of `TransformStamped`."""
        self._static = {m.child_frame_id.lstrip("/"): _sample(m) for m in static}
        self._moving: dict[str, list[_Sample]] = defaultdict(list)
        for message in dynamic:
            self._moving[message.child_frame_id.lstrip("/")].append(_sample(message))
        for samples in self._moving.values():
            samples.sort()

    def lookup(self, target: str, source: str, stamp: float) -> Pose:
        """`target_from_source`. Raises `InputError`."""
        targets, sources = self._ancestors(target, stamp), self._ancestors(source, stamp)
        if (shared := next((name for name in sources if name in targets), None)) is None:
            raise InputError(f"no transform from {source!r} to {target!r} at {stamp:.3f} s")
        return invert(targets[shared]) @ sources[shared]

    def _ancestors(self, frame: str, stamp: float) -> dict[str, Pose]:
        """The frame's pose in itself and in each frame above it, as far up as is known then."""
        frame, pose, poses = frame.lstrip("/"), make_pose(), dict[str, Floats]()
        while frame not in poses:
            poses[frame] = pose
            if sample := self._static.get(frame) or self._between(frame, stamp):
                _, frame, values = sample
                pose = pose_from_quaternion(values[:3], values[3:]) @ pose
        return poses

    def _between(self, frame: str, stamp: float) -> _Sample | None:
        samples = self._moving.get(frame)
        if not (samples and samples[0][0] <= stamp <= samples[-1][0]):
            return None
        after = bisect_left(samples, (stamp,))
        if samples[after][0] == stamp:
            return samples[after]
        (start, parent, first), (end, _, second) = samples[after - 1 : after + 1]
        ends = np.array([first, second])
        ends[1, 3:] *= np.copysign(1, ends[0, 3:] @ ends[1, 3:])  # the shorter way round
        return stamp, parent, tuple(ends[0] + (stamp - start) / (end - start) * (ends[1] - ends[0]))


def _sample(message: Message) -> _Sample:
    place, turn = message.transform.translation, message.transform.rotation
    values = (place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w)
    return seconds_of(message.header.stamp), message.header.frame_id.lstrip("/"), values
