"""Whatever built the interfaces, they must be upstream Jazzy's on the wire."""

import json
import os
from pathlib import Path

import pytest
from ament_index_python.packages import get_package_share_directory

UPSTREAM = {
    "tf2_msgs/msg/TFMessage": "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
    "moveit_msgs/msg/PlanningScene": (
        "0f58540ad5eab4b9ea827d53b763c793d8cabd202b3b301fcee25afa4ce1bd80"
    ),
    "moveit_msgs/srv/ApplyPlanningScene": (
        "8e6134783db0987c0acedbfd2f16f608a8f7a54e83a7bbb372e851af419f4d72"
    ),
    "moveit_msgs/srv/GetPlanningScene": (
        "7ed7e96238b902174d985b0eb739ea08c95377e8e46a6a9014c22497faf79cd2"
    ),
    "vision_msgs/msg/Detection3DArray": (
        "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018"
    ),
    "vision_msgs/msg/LabelInfo": "3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783",
}


@pytest.mark.skipif(os.getenv("ROS_DISTRO") == "humble", reason="Humble has no type hashes")
@pytest.mark.parametrize("interface", UPSTREAM)
def test_type_hash_is_upstreams(interface):
    package, name = interface.split("/", 1)
    description = json.loads(Path(get_package_share_directory(package), f"{name}.json").read_text())
    hashes = {entry["type_name"]: entry["hash_string"] for entry in description["type_hashes"]}
    assert hashes[interface] == f"RIHS01_{UPSTREAM[interface]}"
