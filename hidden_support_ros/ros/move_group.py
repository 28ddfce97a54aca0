"""The ways to reach MoveIt: its services, or else its topic."""

from typing import Any, NamedTuple

from moveit_msgs.msg import PlanningScene, PlanningSceneComponents
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene
from rclpy.client import Client
from rclpy.node import Node

from hidden_support_ros.ros.process import until

CONTENTS = PlanningSceneComponents(
    components=PlanningSceneComponents.WORLD_OBJECT_GEOMETRY
    | PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS
)


class Peers(NamedTuple):
    """Counts rather than flags: a crashed server lingers beside its successor for a while."""

    appliers: int = 0
    getters: int = 0
    subscribers: int = 0

    @property
    def listening(self) -> bool:
        return bool(self.appliers or self.subscribers)

    def joined_since(self, before: "Peers") -> bool:
        return any(now > then for now, then in zip(self, before, strict=True))


class MoveGroup:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._get = node.create_client(GetPlanningScene, "get_planning_scene")
        self._apply = node.create_client(ApplyPlanningScene, "apply_planning_scene")
        self._topic = node.create_publisher(PlanningScene, "planning_scene", 10)
        # Once the service has been seen, the topic's other listeners never stand in for it.
        self._use_topic = True

    @property
    def absence(self) -> str:
        service = self._node.resolve_service_name(self._apply.srv_name)
        topic = f" or subscribes to {self._topic.topic_name}" if self._use_topic else ""
        return f"nothing serves {service}{topic}"

    @property
    def can_be_read(self) -> bool:
        return bool(self._get.service_is_ready())

    def peers(self) -> Peers:
        appliers = self._servers(self._apply)
        self._use_topic &= not appliers
        subscribers = self._topic.get_subscription_count() if self._use_topic else 0
        return Peers(appliers, self._servers(self._get), subscribers)

    async def contents(self, timeout: float) -> PlanningScene | None:
        """The world's objects and the attached objects; None if nothing serves them."""
        if not self.can_be_read:
            return None
        reply = await self._call(self._get, GetPlanningScene.Request(components=CONTENTS), timeout)
        return reply.scene

    async def apply(self, diff: PlanningScene, timeout: float) -> bool:
        """False if MoveIt refused a part of the diff; it keeps the rest."""
        if self._use_topic:
            self._topic.publish(diff)
            return True
        reply = await self._call(self._apply, ApplyPlanningScene.Request(scene=diff), timeout)
        return bool(reply.success)

    def _servers(self, client: Client) -> int:
        if not client.service_is_ready():
            return 0
        # Humble has no count_services, but in DDS each server reads the service's request topic.
        requests = f"rq{self._node.resolve_service_name(client.srv_name)}Request"
        return max(len(self._node.get_subscriptions_info_by_topic(requests, no_mangle=True)), 1)

    async def _call(self, client: Client, request: Any, timeout: float) -> Any:
        reply = client.call_async(request)
        if not await until(self._node, reply.done, timeout):
            client.remove_pending_request(reply)
            raise TimeoutError(f"{client.srv_name} did not reply in {timeout:g} s")
        return reply.result()
