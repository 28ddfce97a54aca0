"""Transforms from tf2."""

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.ros.messages import pose_of
from hidden_support_ros.ros.process import on_jump_back


class Transforms:
    """A tf2 buffer that listens on a node, and is emptied when the node's clock jumps back."""

    def __init__(self, node: Node) -> None:
        import tf2_ros  # here, because a node with no world frame runs without it

        self._failure = tf2_ros.TransformException
        self._buffer = tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(self._buffer, node)
        self._jump_handle = on_jump_back(node, self.clear)  # Humble's buffer never clears itself

    def lookup(self, target: Header, source: str) -> Pose:
        """The pose of `source` in the header's frame at its stamp. Never waits."""
        if source == target.frame_id:
            return np.eye(4)
        try:
            found = self._buffer.lookup_transform(
                target.frame_id, source, Time.from_msg(target.stamp)
            )
        except self._failure as error:
            raise InputError(
                f"no transform from {source!r} to {target.frame_id!r}: {str(error).strip()}"
            ) from error
        return pose_of(found.transform)

    def knows(self, target: Header, source: str) -> bool:
        """Whether `source` has been connected to the header's frame at any time."""
        try:
            self.lookup(Header(frame_id=target.frame_id), source)  # no stamp is the latest
        except InputError:
            return False
        return True

    def clear(self) -> None:
        """Forget all but the static transforms."""
        self._buffer.clear()
