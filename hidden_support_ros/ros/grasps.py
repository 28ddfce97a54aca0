"""Which of our objects the robot has picked up, so that the memory lets go of them."""

import math
import time
from collections.abc import Iterable

from moveit_msgs.msg import AttachedCollisionObject, CollisionObject, PlanningScene
from rclpy.node import Node
from rclpy.serialization import deserialize_message

from hidden_support_ros.ros.obstacles import ALIAS_MARK

QUEUE_DEPTH = 20


class Grasps:
    """A pick may begin and end between two readings of MoveIt, so its topics are heard too."""

    def __init__(self, node: Node, prefix: str) -> None:
        self._node, self._prefix = node, prefix
        self._held_until: dict[str, float] = {}  # on `time.monotonic`, by collision id
        self.has_news = False  # of a grasp or a release, since the reader last asked MoveIt
        self._subscriptions = [
            node.create_subscription(
                AttachedCollisionObject, "attached_collision_object", self._hear, QUEUE_DEPTH
            ),
            node.create_subscription(
                PlanningScene, "monitored_planning_scene", self._hear_scene, QUEUE_DEPTH, raw=True
            ),
        ]

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def read(self, held: Iterable[str], moved: Iterable[str]) -> None:
        """All that MoveIt holds now, and what it has set down in another place."""
        now = time.monotonic()
        earlier = {name: min(end, now) for name, end in self._held_until.items()}
        self._held_until = earlier | dict.fromkeys(moved, now) | dict.fromkeys(held, math.inf)

    def taken(self, moment: float) -> set[str]:
        """The ids to forget in a frame of this moment. An older frame may still show them."""
        names = [name for name in self._held_until if name.startswith(self._prefix)]
        self._held_until = {name: end for name, end in self._held_until.items() if end > moment}
        return {name.removeprefix(self._prefix).rstrip(ALIAS_MARK) for name in names}

    def _hear(self, grasp: AttachedCollisionObject) -> None:
        name, is_held = grasp.object.id, grasp.object.operation == CollisionObject.ADD
        if is_held != (self._held_until.get(name) == math.inf):
            self._held_until[name] = math.inf if is_held else time.monotonic()
            self.has_news = True

    def _hear_scene(self, raw: bytes) -> None:
        if self._prefix.encode() in raw:  # most tell only of the joints or the octomap
            scene = deserialize_message(raw, PlanningScene)
            for grasp in scene.robot_state.attached_collision_objects:
                self._hear(grasp)
