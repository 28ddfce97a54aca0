"""Rates, and the statuses that go to `/diagnostics`."""

import math
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

RATE_WINDOW = 5.0  # seconds


class Meter:
    """How often something happens, in real time."""

    def __init__(self) -> None:
        self.count = 0
        self._times: deque[float] = deque(maxlen=32)

    def tick(self) -> None:
        self.count += 1
        self._times.append(time.monotonic())

    def idle(self) -> float:
        """Seconds since it last happened."""
        return time.monotonic() - self._times[-1] if self._times else math.inf

    def rate(self) -> float:
        recent = [moment for moment in self._times if moment > time.monotonic() - RATE_WINDOW]
        if len(recent) < 2:
            return len(recent) / RATE_WINDOW
        return (len(recent) - 1) / (recent[-1] - recent[0])


@dataclass(frozen=True)
class Status:
    level: Literal["OK", "WARN", "ERROR"]
    message: str
    values: Mapping[str, object] = field(default_factory=dict)


def diagnostics_message(node: Node, statuses: Mapping[str, Status]) -> DiagnosticArray:
    message = DiagnosticArray()
    message.header.stamp = node.get_clock().now().to_msg()
    message.status = [
        DiagnosticStatus(
            level=getattr(DiagnosticStatus, status.level),
            name=f"{node.get_name()}: {topic}",
            message=status.message,
            hardware_id=node.get_fully_qualified_name(),
            values=[KeyValue(key=key, value=str(value)) for key, value in status.values.items()],
        )
        for topic, status in statuses.items()
    ]
    return message
