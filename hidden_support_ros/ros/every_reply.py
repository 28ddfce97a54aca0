"""A service client that hears every server, where rclpy's keeps only the quickest reply.

Servo and MoveItPy serve `get_planning_scene` too, from copies that never get what is sent to
`apply_planning_scene`. A reply does not say who sent it, so only all of them tell the truth.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.client import Client
from rclpy.node import Node
from rclpy.qos import QoSProfile


class _NeverRun(ReentrantCallbackGroup):
    """Keeps the executor from taking the replies."""

    def can_execute(self, entity: object) -> bool:
        return False


class EveryReply:
    def __init__(self, node: Node, kind: Any, name: str) -> None:
        self.client = node.create_client(
            kind, name, qos_profile=QoSProfile(depth=100), callback_group=_NeverRun()
        )
        self._kind = kind
        self._replies: dict[int, list[Any]] = {}

    @contextmanager
    def asking(self, request: Any) -> Iterator[Callable[[], list[Any]]]:
        """Sends the request, and gives a function that returns its replies so far."""
        with self.client.handle:
            number = self.client.handle.send_request(request)
        self._replies[number] = []
        try:
            yield lambda: self._replies_to(number)
        finally:
            del self._replies[number]

    def _replies_to(self, number: int) -> list[Any]:
        with self.client.handle:
            while True:
                header, reply = self.client.handle.take_response(self._kind.Response)
                if header is None:
                    return self._replies[number]
                self._replies.get(header.request_id.sequence_number, []).append(reply)


def count_servers(node: Node, client: Client) -> int:
    if not client.service_is_ready():
        return 0
    # Humble has no count_services, but in DDS each server reads the service's request topic.
    requests = f"rq{node.resolve_service_name(client.srv_name)}Request"
    return max(len(node.get_subscriptions_info_by_topic(requests, no_mangle=True)), 1)
