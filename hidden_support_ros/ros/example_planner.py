"""An example consumer, which clears a heap: imagine, pick, look again.

It uses only the node's public interface. Replace `move_arm` with your own motion planning.
"""

import json
import sys
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import rclpy
from geometry_msgs.msg import PointStamped
from moveit_msgs.msg import (
    AllowedCollisionEntry,
    AllowedCollisionMatrix,
    AttachedCollisionObject,
    CollisionObject,
    PlanningScene,
    PlanningSceneComponents,
)
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene
from rclpy.client import Client
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection3D, Detection3DArray

DISCOVERY = 5.0  # seconds to find a move_group that is running


class ExamplePlanner(Node):
    def __init__(self) -> None:
        super().__init__("example_planner")
        self.prefix = self.declare_parameter("id_prefix", "hidden_support/").value
        self.hand = self.declare_parameter("hand_link", "hand").value
        self.table = self.declare_parameter("table_id", "table").value
        self.heard: dict[str, Any] = {}
        self.listen(Detection3DArray, "imagine/pick_order")
        self.listen(String, "imagine/scene")
        self.listen(String, "simulated_camera/taken")
        self.take = self.create_publisher(PointStamped, "simulated_camera/take", 1)
        self.imagine = self.create_client(Trigger, "imagine/imagine")
        self.get_scene = self.create_client(GetPlanningScene, "get_planning_scene")
        self.apply_scene = self.create_client(ApplyPlanningScene, "apply_planning_scene")

    def clear_heap(self) -> None:
        has_moveit = self.apply_scene.wait_for_service(DISCOVERY)
        while picks := self.look():
            target, objects = picks[0], json.loads(self.heard["imagine/scene"].data)["objects"]
            risk = next(item.get("disturbs", 0) for item in objects if item["id"] == target.id)
            self.get_logger().info(
                f"picking {target.id}, which disturbs with probability {risk:.2f}"
            )
            if has_moveit:
                self.pick(target, [self.table, *(self.prefix + item["id"] for item in objects)])
            else:
                self.move_arm(target)
        scene = json.loads(self.heard["imagine/scene"].data)
        if any(item["kind"] == "visible" for item in scene["objects"]):
            sys.exit(f"objects are left, but there is no pick; warnings: {scene['warnings']}")
        self.get_logger().info("the heap is cleared")

    def look(self) -> list[Detection3D]:
        """The picks of a new frame, whose objects MoveIt has by the time that this returns."""
        self.wait(lambda: self.heard.get("imagine/pick_order"))  # the node is answering
        reply = self.call(self.imagine, Trigger.Request())
        if not reply.success:
            sys.exit(f"imagine failed: {reply.message}")
        self.get_logger().info(reply.message)  # with any warnings
        # Topics and replies travel apart, so wait for an answer that is surely no older.
        self.heard.clear()
        self.wait(lambda: self.heard.keys() >= {"imagine/pick_order", "imagine/scene"})
        return list(self.heard["imagine/pick_order"].detections)

    def pick(self, target: Detection3D, neighbours: list[str]) -> None:
        """In a heap an object touches others, which is a collision to MoveIt once it is held."""
        name = self.prefix + target.id
        wanted = PlanningSceneComponents(
            components=PlanningSceneComponents.ALLOWED_COLLISION_MATRIX
        )
        reply = self.call(self.get_scene, GetPlanningScene.Request(components=wanted))
        before = reply.scene.allowed_collision_matrix
        self.hold(name, CollisionObject.ADD, allowing(before, name, neighbours, True))
        self.move_arm(target)
        # An empty matrix in a diff would mean no change, so the entries are set back one by one.
        self.hold(name, CollisionObject.REMOVE, allowing(before, name, neighbours, False))

    def hold(self, name: str, operation: bytes, matrix: AllowedCollisionMatrix) -> None:
        """Attach or detach. A matrix in a diff replaces MoveIt's, so it must be the whole of it."""
        diff = PlanningScene(is_diff=True, allowed_collision_matrix=matrix)
        diff.robot_state.is_diff = True
        body = CollisionObject(id=name, operation=operation)
        diff.robot_state.attached_collision_objects = [
            AttachedCollisionObject(link_name=self.hand, object=body)
        ]
        if not self.call(self.apply_scene, ApplyPlanningScene.Request(scene=diff)).success:
            sys.exit(f"MoveIt refused to change {name}")

    def move_arm(self, target: Detection3D) -> None:
        """Stands in for a robot: the simulated camera takes away the object at this point."""
        self.wait(self.take.get_subscription_count)
        self.take.publish(PointStamped(header=target.header, point=target.bbox.center.position))
        self.get_logger().info(
            self.wait(lambda: self.heard.pop("simulated_camera/taken", None)).data
        )

    def listen(self, kind: type, topic: str) -> None:
        self.create_subscription(kind, topic, lambda heard: self.heard.update({topic: heard}), 1)

    def call(self, client: Client, request: Any) -> Any:
        self.wait(client.service_is_ready)
        return self.wait(client.call_async(request).result)

    def wait(self, condition: Callable[[], Any]) -> Any:
        while not (result := condition()):
            rclpy.spin_once(self, timeout_sec=0.1)
        return result


def allowing(
    matrix: AllowedCollisionMatrix, name: str, others: list[str], allowed: bool
) -> AllowedCollisionMatrix:
    """A copy of the matrix, which says whether one object may touch the others."""
    matrix = deepcopy(matrix)
    matrix.entry_names += [
        new for new in dict.fromkeys([name, *others]) if new not in matrix.entry_names
    ]
    size = len(matrix.entry_names)
    matrix.entry_values += [AllowedCollisionEntry() for _ in range(size - len(matrix.entry_values))]
    for row in matrix.entry_values:
        row.enabled += [False] * (size - len(row.enabled))
    own = matrix.entry_names.index(name)
    for other in map(matrix.entry_names.index, others):
        matrix.entry_values[own].enabled[other] = matrix.entry_values[other].enabled[own] = allowed
    return matrix


def main() -> None:
    rclpy.init()
    try:
        ExamplePlanner().clear_heap()
    except KeyboardInterrupt:
        pass
    finally:
        rclpy.try_shutdown()
