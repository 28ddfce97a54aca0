"""The imagine node looking at a simulated heap."""

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription

PACKAGE = "hidden_support_ros"


def generate_launch_description() -> LaunchDescription:
    imagine = PathJoinSubstitution([FindPackageShare(PACKAGE), "launch", "imagine.launch.py"])
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "seed", default_value="0", description="Turns the objects of the heap"
            ),
            DeclareLaunchArgument(
                "rviz", default_value="true", description="Start RViz", choices=["true", "false"]
            ),
            IncludeLaunchDescription(imagine),
            Node(
                package=PACKAGE,
                executable="simulated_camera",
                namespace=LaunchConfiguration("namespace"),
                parameters=[{"seed": LaunchConfiguration("seed")}],
                output="screen",
            ),
        ]
    )
