"""Frames from folders, bags, BOP scenes and camera messages, all without ROS."""

from typing import Any, TypeAlias

Message: TypeAlias = Any  # those of rclpy and of a bag have the same fields
