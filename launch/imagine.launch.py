"""The imagine node, and RViz and the adapter for yolo_ros if asked for."""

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
    "instances_topic": ("instances/image", "An id for each object, registered to the depth"),
    "instance_info_topic": ("instances/label_info", "Optional LabelInfo with their classes"),
    "color_topic": ("color/image", "Optional colour image, to which the depth is registered"),
    "robot_mask_topic": ("robot_mask/image", "Optional mask that is not 0 where the robot shows"),
    "robot_description_topic": ("robot_description", "The URDF from which the robot is masked"),
}
# The depth, CameraInfo and colour topics under each driver's default names, and its parameters.
CAMERAS = {
    "realsense": (
        "/camera/camera/aligned_depth_to_color/image_raw",
        "/camera/camera/aligned_depth_to_color/camera_info",
        "/camera/camera/color/image_raw",
        {},
    ),
    "zed": (
        "/zed/zed_node/depth/depth_registered",
        "/zed/zed_node/depth/camera_info",
        "/zed/zed_node/rgb/color/rect/image",
        {"camera.rectified": True},
    ),
    "orbbec": (
        "/camera/depth/image_raw",
        "/camera/depth/camera_info",
        "/camera/color/image_raw",
        {},
    ),
    "gazebo": (
        "/rgbd_camera/depth_image",
        "/rgbd_camera/camera_info",
        "/rgbd_camera/image",
        {"camera.axes": "by_name"},
    ),
}
# An argument left empty keeps the parameter file's value.
PARAMETERS = {
    "world_frame": ("world_frame", "The frame of the answers; none answers in the camera frame"),
    "camera_frame": ("camera.frame", "The optical frame, if the depth's header names another"),
    "masks": ("masks", "Which masks each depth image waits for: classes, instances or none"),
    "camera_clock": ("camera_clock", "auto, shared, or other for a bag played without /clock"),
    "device": ("device", "auto, cpu, cuda or cuda:N"),
    "library": ("library", "A folder of objects that extends the built-in ones"),
    "classes": ("classes", "The only classes in the cell, with commas between"),
}
LEVELS = ("debug", "info", "warn", "error", "fatal")


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    overrides = {name: given[key] for key, (name, _) in PARAMETERS.items() if given[key]}
    if overrides.get("world_frame") == "none":  # ros2 launch refuses an empty argument
        overrides["world_frame"] = ""
    if given["yolo_topic"]:
        overrides.setdefault("masks", "instances")
    *topics, preset = CAMERAS.get(given["camera"], ({},))
    usual = dict(zip(("depth_topic", "camera_info_topic", "color_topic"), topics, strict=False))
    is_simulated = given["use_sim_time"] or str(given["camera"] == "gazebo").lower()
    clock = {"use_sim_time": True} if is_simulated == "true" else {}
    # One logger only: for the whole process, debug would also show every call in rcl and DDS.
    logger = ".".join(filter(None, [*given["namespace"].split("/"), "imagine"]))
    level = ["--log-level", f"{logger}:={given['log_level']}"] if given["log_level"] else []
    remappings = [(name, given[key] or usual.get(key, name)) for key, (name, _) in TOPICS.items()]
    imagine = Node(
        package=PACKAGE,
        executable="imagine",
        name="imagine",
        namespace=given["namespace"] or None,
        parameters=[
            given["params_file"],
            {name: ParameterValue(text, value_type=str) for name, text in overrides.items()}
            | preset
            | clock,
        ],
        remappings=remappings,
        ros_arguments=level,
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
    adapter = Node(
        package=PACKAGE,
        executable="yolo_adapter",
        name="yolo_adapter",
        namespace=given["namespace"] or None,
        parameters=[given["params_file"], clock],
        remappings=[*remappings, ("yolo/detections", given["yolo_topic"])],
        output="screen",
    )
    return [imagine, rviz, *([adapter] if given["yolo_topic"] else [])]


def generate_launch_description() -> LaunchDescription:
    def shipped(name: str) -> PathJoinSubstitution:
        return PathJoinSubstitution([FindPackageShare(PACKAGE), "config", name])

    def argument(name: str, default: object, text: str, *choices: str) -> DeclareLaunchArgument:
        return DeclareLaunchArgument(
            name, default_value=default, description=text, choices=list(choices) or None
        )

    return LaunchDescription(
        [
            argument("camera", "", "A driver whose usual topics to use", "", *CAMERAS),
            *(argument(key, "", text) for key, (_, text) in (TOPICS | PARAMETERS).items()),
            argument("yolo_topic", "", "yolo_ros's detections, to take the instances from"),
            argument("params_file", shipped("imagine.yaml"), "The node's parameter file"),
            argument("namespace", "", "The namespace of the node, of RViz and of MoveIt's names"),
            argument("use_sim_time", "", "Follow /clock, as gazebo does", "", "true", "false"),
            argument("log_level", "", "debug says why objects are kept or dropped", "", *LEVELS),
            argument("rviz", "false", "Start RViz", "true", "false"),
            argument("rviz_config", shipped("imagine.rviz"), "RViz's configuration"),
            OpaqueFunction(function=nodes),
        ]
    )
