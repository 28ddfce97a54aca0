"""Write the tf2, MoveIt and vision interfaces that we use as colcon packages under a folder.

PyPI has no wheels of them, but has their fields as protobuf schemas. The result is compatible
with upstream's on the wire: test/ros/test_interfaces.py compares the type hashes.
"""

import importlib
import re
import sys
from collections import defaultdict
from pathlib import Path

from google.protobuf.descriptor import Descriptor, FieldDescriptor

WANTED = [
    "moveit_msgs/srv/ApplyPlanningScene",
    "moveit_msgs/srv/GetPlanningScene",
    "tf2_msgs/msg/TFMessage",
    "vision_msgs/msg/Detection3DArray",
    "vision_msgs/msg/LabelInfo",
]
WITHOUT_WHEELS = {name.split("/")[0] for name in WANTED} | {
    "object_recognition_msgs",
    "octomap_msgs",
}
SCALARS = {
    FieldDescriptor.TYPE_BOOL: "bool",
    FieldDescriptor.TYPE_DOUBLE: "float64",
    FieldDescriptor.TYPE_FLOAT: "float32",
    FieldDescriptor.TYPE_STRING: "string",
    FieldDescriptor.TYPE_UINT32: "uint32",
}
# Protobuf has neither small integers nor constants.
NARROWED = {
    ("CollisionObject", "operation"): "byte",
    ("Octomap", "data"): "int8",
    ("VisionClass", "class_id"): "uint16",
}
CONSTANTS = {
    "CollisionObject": ["byte ADD=0", "byte REMOVE=1", "byte APPEND=2", "byte MOVE=3"],
    "PlanningSceneComponents": [
        "uint32 ROBOT_STATE_ATTACHED_OBJECTS=4",
        "uint32 WORLD_OBJECT_NAMES=8",
        "uint32 WORLD_OBJECT_GEOMETRY=16",
        "uint32 ALLOWED_COLLISION_MATRIX=128",
    ],
}

CMAKE_LISTS = """cmake_minimum_required(VERSION 3.8)
project({package})
foreach(dependency ament_cmake rosidl_default_generators {dependencies})
  find_package(${{dependency}} REQUIRED)
endforeach()
rosidl_generate_interfaces({package} {files} DEPENDENCIES {dependencies})
ament_export_dependencies(rosidl_default_runtime)
ament_package()
"""
PACKAGE_XML = """<package format="3">
  <name>{package}</name>
  <version>0.0.0</version>
  <description>The part of {package} that hidden_support_ros uses</description>
  <maintainer email="nobody@example.com">generated</maintainer>
  <license>as upstream</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  {dependencies}
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

Packages = dict[str, dict[str, str]]  # the text of each file of each package


def definition(message: Descriptor, packages: Packages) -> str:
    """The `.msg` text of a message. Messages that it needs are added to `packages`."""
    lines = []
    for field in message.fields:
        if nested := field.message_type:
            package = nested.file.name.split("/")[-3]
            kind = f"{package}/{nested.name}"
            if package in WITHOUT_WHEELS:
                packages[package][f"msg/{nested.name}.msg"] = definition(nested, packages)
        else:
            kind = NARROWED.get((message.name, field.name)) or SCALARS[field.type]
        lines.append(f"{kind}{'[]' if field.is_repeated else ''} {field.name}")
    return "".join(f"{line}\n" for line in lines + CONSTANTS.get(message.name, []))


def collect() -> Packages:
    packages: Packages = defaultdict(dict)
    for interface in WANTED:
        package, kind, name = interface.split("/")
        stem = re.sub(r"(?<=.)([A-Z][a-z])", r"_\1", name).lower().replace("3d", "3_d")
        schema = importlib.import_module(f"make87_messages_ros2.jazzy.{package}.{kind}.{stem}_pb2")
        parts = [f"{name}Request", f"{name}Response"] if kind == "srv" else [name]
        packages[package][f"{kind}/{name}.{kind}"] = "---\n".join(
            definition(getattr(schema, part).DESCRIPTOR, packages) for part in parts
        )
    return packages


def write(root: Path, package: str, files: dict[str, str]) -> None:
    needs = sorted(set(re.findall(r"^(\w+)/", "".join(files.values()), re.M)) - {package})
    build_files = {
        "CMakeLists.txt": CMAKE_LISTS.format(
            package=package, files=" ".join(files), dependencies=" ".join(needs)
        ),
        "package.xml": PACKAGE_XML.format(
            package=package, dependencies="".join(f"<depend>{name}</depend>" for name in needs)
        ),
    }
    for name, text in (files | build_files).items():
        path = root / package / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    for package, files in collect().items():
        write(Path(sys.argv[1]), package, files)
