"""The ways to reach MoveIt: its services, or else its topic."""

from typing import NamedTuple

from moveit_msgs.msg import CollisionObject, PlanningScene, PlanningSceneComponents
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene
from rclpy.client import Client
from rclpy.node import Node

from hidden_support_ros.ros.every_reply import EveryReply, count_servers
from hidden_support_ros.ros.process import until

WORLD = PlanningSceneComponents.WORLD_OBJECT_GEOMETRY
ATTACHED = PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS


class Reading(NamedTuple):
    """What the servers of `get_planning_scene` say. Which of them is move_group is not known."""

    scenes: list[PlanningScene]
    is_whole: bool  # every server has replied

    @property
    def worlds(self) -> list[list[CollisionObject]]:
        return [scene.world.collision_objects for scene in self.scenes]

    @property
    def attached(self) -> list[CollisionObject]:
        grasps = (scene.robot_state.attached_collision_objects for scene in self.scenes)
        return [grasp.object for own in grasps for grasp in own]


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
        self._get = EveryReply(node, GetPlanningScene, "get_planning_scene")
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
        return bool(self._get.client.service_is_ready())

    def peers(self) -> Peers:
        appliers = self._servers(self._apply)
        self._use_topic &= not appliers
        subscribers = self._topic.get_subscription_count() if self._use_topic else 0
        return Peers(appliers, self._servers(self._get.client), subscribers)

    async def read(self, timeout: float, with_world: bool = True) -> Reading | None:
        """From every server that replies in time; None if nothing serves it."""
        if not self.can_be_read:
            return None
        client, wanted = self._get.client, ATTACHED | WORLD * with_world
        request = GetPlanningScene.Request(components=PlanningSceneComponents(components=wanted))
        with self._get.asking(request) as replies:
            is_whole = await until(
                self._node, lambda: len(replies()) >= max(self._servers(client), 1), timeout
            )
            if not replies():
                raise TimeoutError(f"{client.srv_name} did not reply in {timeout:g} s")
            return Reading([reply.scene for reply in replies()], is_whole)

    async def apply(self, diff: PlanningScene, timeout: float) -> bool:
        """False if MoveIt refused a part of the diff; it keeps the rest."""
        if self._use_topic:
            self._topic.publish(diff)
            return True
        reply = self._apply.call_async(ApplyPlanningScene.Request(scene=diff))
        if not await until(self._node, reply.done, timeout):
            self._apply.remove_pending_request(reply)
            raise TimeoutError(f"{self._apply.srv_name} did not reply in {timeout:g} s")
        return bool(reply.result().success)

    def _servers(self, client: Client) -> int:
        return count_servers(self._node, client)
