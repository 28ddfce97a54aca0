"""Nodes in a namespace of their own, spun only while a test waits."""

import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest
import rclpy
from ament_index_python.packages import get_package_prefix, get_package_share_directory
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

SETTINGS = Path(get_package_share_directory("hidden_support_ros"), "config/imagine.yaml")
PATIENCE = 60  # seconds; only a failing test waits this long
FIRST_START = 600  # seconds, enough to compile every kernel on a busy machine


class Graph:
    def __init__(self):
        self.namespace = f"/test_{uuid.uuid4().hex[:8]}"
        self.executor = SingleThreadedExecutor()
        self._processes = []
        self.node = self.add_node("tester")

    def add_node(self, name, **options):
        node = rclpy.create_node(name, namespace=self.namespace, **options)
        self.executor.add_node(node)
        return node

    def remove_node(self, node):
        self.executor.remove_node(node)
        node.destroy_node()

    def start(self, executable, *arguments):
        """Run a colcon-built node in its own process."""
        path = Path(get_package_prefix("hidden_support_ros"), "lib/hidden_support_ros", executable)
        command = [path, "--ros-args", "-r", f"__ns:={self.namespace}", *arguments]
        self._processes.append(subprocess.Popen(command, cwd=os.sep))
        return self._processes[-1]

    def until(self, condition, timeout=PATIENCE):
        """Spin until the condition gives something true, and return that."""
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            if time.monotonic() > deadline:
                pytest.fail(f"still waiting after {timeout} s")
            if any(process.poll() for process in self._processes):
                pytest.fail("a node died")
            self.executor.spin_once(timeout_sec=0.05)
        return result

    def finish(self, future):
        self.until(future.done)
        return future.result()

    def run(self, coroutine_function):
        return self.finish(self.executor.create_task(coroutine_function))

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        return self.finish(client.call_async(kind.Request(**fields)))

    def record(self, kind, topic):
        """A list that grows with the topic's messages."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, 10)
        return messages

    def close(self):
        for process in self._processes:
            stop(process)
        for node in self.executor.get_nodes():
            self.remove_node(node)
        self.executor.shutdown(timeout_sec=0)  # Humble would wait for a suspended callback


class Imagine:
    """The node's process, and what it says on /diagnostics."""

    def __init__(self, graph, *assignments):
        self.graph = graph
        self._reports = graph.record(DiagnosticArray, "/diagnostics")
        overrides = [word for assignment in assignments for word in ("-p", assignment)]
        self.process = graph.start("imagine", "--params-file", SETTINGS, *overrides)

    def says(self, text, about="perception"):
        """The next status that has this text."""
        source = (f"{self.graph.namespace}/imagine", f"imagine: {about}")

        def matching():
            statuses = (entry for report in self._reports for entry in report.status)
            return [e for e in statuses if (e.hardware_id, e.name) == source and text in e.message]

        self._reports.clear()
        return self.graph.until(matching, FIRST_START)[0]

    def ask(self, service):
        return self.graph.call(Trigger, f"imagine/{service}")

    def change(self, label):
        transition = Transition(label=label)
        return self.graph.call(ChangeState, "imagine/change_state", transition=transition).success

    def set(self, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        reply = self.graph.call(SetParameters, "imagine/set_parameters", parameters=[parameter])
        return reply.results[0].successful


def stop(process):
    """Interrupt as Ctrl-C does. True if the process then ends cleanly."""
    process.send_signal(signal.SIGINT)
    try:
        return process.wait(PATIENCE) == 0
    except subprocess.TimeoutExpired:
        process.kill()
        return False
