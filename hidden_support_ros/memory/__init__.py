"""What is kept from frame to frame, so that ids, poses and guesses stay until they are refuted."""

from hidden_support_ros.memory.state import Memory

__all__ = ["Memory"]
