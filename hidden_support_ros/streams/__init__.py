"""Camera messages as frames, without ROS: those of rclpy and of a bag have the same fields."""

from typing import Any, TypeAlias

Message: TypeAlias = Any
