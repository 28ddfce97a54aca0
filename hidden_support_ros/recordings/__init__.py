"""Frames from ROS 2 bags and BOP scenes."""
