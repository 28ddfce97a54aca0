"""The imagine node, and RViz if asked for."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription

PACKAGE = "hidden_support_ros"
TOPICS = {
    "depth_topic": ("depth/image", "Depth image: 16UC1 millimetres or 32FC1 metres"),
    "camera_info_topic": ("depth/camera_info", "The depth image's CameraInfo"),
    "segmentation_topic": ("segmentation/image", "Class ids, registered to the depth"),
    "label_info_topic": ("segmentation/label_info", "Optional LabelInfo that names the ids"),
    "color_topic": ("color/image", "Optional colour image, for the overlay"),
}
# An argument left empty keeps the parameter file's value.
PARAMETERS = {
    "world_frame": ("world_frame", "The frame of the answers; none answers in the camera frame"),
    "camera_frame": ("camera.frame", "The optical frame, if the depth's header names another"),
    "device": ("device", "auto, cpu, cuda or cuda:N"),
    "library": ("library", "A folder of objects that extends the built-in ones"),
}


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    overrides = {name: given[key] for key, (name, _) in PARAMETERS.items() if given[key]}
    if overrides.get("world_frame") == "none":  # ros2 launch refuses an empty argument
        overrides["world_frame"] = ""
    clock = {"use_sim_time": True} if given["use_sim_time"] == "true" else {}
    imagine = Node(
        package=PACKAGE,
        executable="imagine",
        name="imagine",
        namespace=given["namespace"] or None,
        parameters=[
            given["params_file"],
            {name: ParameterValue(text, value_type=str) for name, text in overrides.items()}
            | clock,
        ],
        remappings=[(topic, given[key]) for key, (topic, _) in TOPICS.items()],
        output="screen",
    )
    fixed_frame = overrides.get("world_frame") or overrides.get("camera.frame")
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=given["namespace"] or None,
        arguments=["-d", given["rviz_config"], *(["-f", fixed_frame] if fixed_frame else [])],
        parameters=[clock],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return [imagine, rviz]


def generate_launch_description() -> LaunchDescription:
    def shipped(name: str) -> PathJoinSubstitution:
        return PathJoinSubstitution([FindPackageShare(PACKAGE), "config", name])

    def argument(name: str, default: object, description: str) -> DeclareLaunchArgument:
        return DeclareLaunchArgument(name, default_value=default, description=description)

    def switch(name: str, description: str) -> DeclareLaunchArgument:
        return DeclareLaunchArgument(
            name, default_value="false", description=description, choices=["true", "false"]
        )

    return LaunchDescription(
        [
            *(argument(key, topic, text) for key, (topic, text) in TOPICS.items()),
            *(argument(key, "", text) for key, (_, text) in PARAMETERS.items()),
            argument("params_file", shipped("imagine.yaml"), "The node's parameter file"),
            argument("namespace", "", "The namespace of the node, of RViz and of MoveIt's names"),
            switch("use_sim_time", "Follow /clock"),
            switch("rviz", "Start RViz"),
            argument("rviz_config", shipped("imagine.rviz"), "RViz's configuration"),
            OpaqueFunction(function=nodes),
        ]
    )
