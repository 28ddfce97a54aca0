"""Real rclpy over real DDS, on this machine and in a domain that is not the caller's."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

os.environ["ROS_DOMAIN_ID"] = str(
    50 + (int(os.getenv("ROS_DOMAIN_ID") or 0) + 1 + os.getpid() % 49) % 50
)
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.getenv("ROS_DISTRO") == "humble":  # which ignores the range; Jazzy warns of this variable
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # or a field of the wrong type is sent as garbage
os.environ.pop("ROS_STATIC_PEERS", None)
os.environ.pop("ROS_DISCOVERY_SERVER", None)

if not (
    os.getenv("HIDDEN_SUPPORT_REQUIRE_ROS")
    or (os.getenv("AMENT_PREFIX_PATH") and find_spec("rclpy"))
):
    collect_ignore_glob = ["test_*.py"]
elif not find_spec("tf2_ros"):
    stand_in = str(Path(__file__).with_name("stand_in"))
    sys.path.append(stand_in)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), stand_in]))


@pytest.fixture(scope="session")
def ros():
    import rclpy

    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()


@pytest.fixture
def graph(ros):
    from harness import Graph

    graph = Graph()
    yield graph
    graph.close()


@pytest.fixture(scope="session")
def library():
    from hidden_support_ros.objects.library import Library

    return Library.load()
