<?xml version="1.0"?>
<package format="3">
  <name>hidden_support_ros</name>
  <version>0.3.0</version>
  <description>Poses of every object in a heap, including the hidden ones that hold it up</description>
  <maintainer email="maintainers@users.noreply.hiddensupportros.example">Hiddensupportros maintainers</maintainer>
  <license file="LICENSE">Apache-2.0</license>
  <!-- The objects in models/objects derive from the YCB Object and Model Set. -->
  <license>CC-BY-4.0</license>

  <!-- PyTorch and the other Python libraries come from pip: see setup.py and docs/install.md. -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>moveit_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>shape_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <!-- Only yolo_adapter needs yolo_msgs, which comes with yolo_ros. It is optional, so not listed. -->

  <test_depend>cv_bridge</test_depend>
  <test_depend>lifecycle_msgs</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>rosgraph_msgs</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
