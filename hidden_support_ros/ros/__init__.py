"""The ROS 2 nodes and their message conversions. Nothing else in the package imports ROS."""
