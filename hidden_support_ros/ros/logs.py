"""The core's Python log, in a node's ROS log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rclpy.node import Node

PACKAGE = "hidden_support_ros"


class _ToNode(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._log = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        text = f"{record.name.removeprefix(f'{PACKAGE}.')}: {self.format(record)}"
        # rclpy allows each line of code only one severity.
        if record.levelno >= logging.ERROR:
            self._log.error(text)
        elif record.levelno >= logging.WARNING:
            self._log.warning(text)
        elif record.levelno >= logging.INFO:
            self._log.info(text)
        else:
            self._log.debug(text)


@contextmanager
def core_log_to(node: Node) -> Iterator[None]:
    """At the level that the node's logger has now. ROS and Python number their levels alike."""
    log, handler = logging.getLogger(PACKAGE), _ToNode(node)
    level = log.level
    log.setLevel(int(node.get_logger().get_effective_level()))
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
