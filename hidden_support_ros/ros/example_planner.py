"""An example consumer, which clears a heap: look, approach, grasp, attach, check, lift and place.

It uses only the node's public interface, and `every_reply.py`. Replace `move_hand` and `grip` with
your own motion planning, and `grasp_of` with your grasp planner.
"""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from moveit_msgs.msg import (
    AllowedCollisionEntry,
    AllowedCollisionMatrix,
    AttachedCollisionObject,
    CollisionObject,
    PlanningScene,
    PlanningSceneComponents,
)
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene
from numpy.typing import NDArray
from rclpy.client import Client
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger
from vision_msgs.msg import Detection3D, Detection3DArray

from hidden_support_ros.ros.every_reply import EveryReply, count_servers

DISCOVERY = 5.0  # seconds to find a move_group that is running
PATIENCE = 30.0  # seconds for MoveIt or a topic
MAX_ATTEMPTS = 3
DOWN = Quaternion(x=1.0, w=0.0)  # the hand's z points at the table
OCTOMAP = "<octomap>"
ANSWERS = ("imagine/pick_order", "imagine/lifts")
CONTENTS = PlanningSceneComponents(
    components=PlanningSceneComponents.WORLD_OBJECT_NAMES
    | PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS
    | PlanningSceneComponents.ALLOWED_COLLISION_MATRIX
)

Vector = NDArray[np.float64]


class ExamplePlanner(Node):
    def __init__(self) -> None:
        super().__init__("example_planner")
        self.prefix = self.declare_parameter("id_prefix", "hidden_support/").value
        self.hand = self.declare_parameter("hand_link", "hand").value
        fingers = self.declare_parameter("touch_links", ["left_finger", "right_finger"]).value
        self.touch_links = [self.hand, *fingers]
        self.table = self.declare_parameter("table_id", "table").value
        self.place = np.array(self.declare_parameter("place", [0.6, -0.4, 0.15]).value)
        self.answers: dict[str, dict[str, Detection3DArray]] = defaultdict(dict)  # by stamp
        for topic in ANSWERS:
            self.create_subscription(Detection3DArray, topic, self.keeper_of(topic), 10)
        self.imagine = self.create_client(Trigger, "imagine/imagine")
        self.get_scene = EveryReply(self, GetPlanningScene, "get_planning_scene")
        self.apply_scene = self.create_client(ApplyPlanningScene, "apply_planning_scene")
        self.reports: list[String] = []
        self.create_subscription(String, "simulated_camera/moved", self.reports.append, 10)
        self.goals = self.create_publisher(PoseStamped, "simulated_camera/move_hand", 10)
        self.fingers = self.create_client(SetBool, "simulated_camera/grip")
        self.frame = ""  # of the answers

    def clear_heap(self) -> None:
        self.wait(lambda: any(len(heard) == len(ANSWERS) for heard in self.answers.values()))
        has_moveit = self.apply_scene.wait_for_service(DISCOVERY)
        attempts: Counter[str] = Counter()
        while True:
            report, picks, lifts = self.look()
            if not picks:
                break
            target, lifted = picks[0], lifts[picks[0].id]
            attempts[target.id] += 1
            if attempts[target.id] > MAX_ATTEMPTS:
                sys.exit(f"{target.id} is still there after {MAX_ATTEMPTS} picks")
            risk = 1 - lifted.results[0].hypothesis.score
            self.get_logger().info(
                f"picking {target.id}, which disturbs with probability {risk:.2f}"
            )
            grasp, lift = grasp_of(target), centre_of(lifted) - centre_of(target)
            if has_moveit:
                self.pick(self.prefix + target.id, grasp, lift)
            else:
                self.pick_blindly(grasp, lift)
        if "; warning " in report or not report.startswith("0 visible and 0 hidden"):
            sys.exit(f"there is no pick, but the heap may not be cleared: {report}")
        self.get_logger().info("the heap is cleared")

    def look(self) -> tuple[str, list[Detection3D], dict[str, Detection3D]]:
        """The report, picks and lifts of a new frame, whose objects MoveIt now has."""
        self.answers.clear()
        reply = self.call(self.imagine, Trigger.Request(), timeout=np.inf)
        if not reply.success:
            sys.exit(f"imagine failed: {reply.message}")
        self.get_logger().info(reply.message)
        heard = self.answers[reply.message.split()[-1]]  # it ends with the answer's stamp
        self.wait(lambda: len(heard) == len(ANSWERS), PATIENCE)
        picks, lifts = (heard[topic] for topic in ANSWERS)
        self.frame = picks.header.frame_id
        return reply.message, picks.detections, {each.id: each for each in lifts.detections}

    def pick(self, name: str, grasp: Vector, lift: Vector) -> None:
        scene = self.read_scene(name)
        usual = scene.allowed_collision_matrix
        ours = [other for other in loose_in(scene) if other.startswith(self.prefix)]
        surfaces = [self.table, OCTOMAP]
        try:
            self.move_hand(grasp + lift)  # approach along the way out
            self.allow(usual, name, self.touch_links)
            self.move_hand(grasp)
            self.grip(True)
            self.hold(name, CollisionObject.ADD)  # only now: it fixes the offset to the hand
            self.allow(usual, name, [*surfaces, *ours])  # or the lift would start in collision
            self.move_hand(grasp + lift)
            self.allow(usual, name, [])
            self.move_hand(self.place + lift)
            self.allow(usual, name, [*surfaces, *self.touch_links])
            self.move_hand(self.place)
            self.grip(False)
            self.hold(name, CollisionObject.REMOVE)
            self.move_hand(self.place + lift)
        finally:
            self.allow(usual, name, [])

    def pick_blindly(self, grasp: Vector, lift: Vector) -> None:
        """For the demo, where there may be no MoveIt to tell."""
        self.move_hand(grasp)
        self.grip(True)
        self.move_hand(grasp + lift)
        self.move_hand(self.place)
        self.grip(False)

    def hold(self, name: str, operation: bytes) -> None:
        """Attach or detach, and check: MoveIt reports success even if it could do neither."""
        body = CollisionObject(id=name, operation=operation)
        diff = PlanningScene()
        diff.robot_state.attached_collision_objects = [
            AttachedCollisionObject(link_name=self.hand, object=body, touch_links=self.touch_links)
        ]
        self.apply(diff)
        verb, listed = (
            ("attach", held_in) if operation == CollisionObject.ADD else ("detach", loose_in)
        )
        if not any(name in listed(scene) for scene in self.read_scenes()):
            sys.exit(f"MoveIt did not {verb} {name}; is {self.hand!r} the right hand_link?")

    def allow(self, usual: AllowedCollisionMatrix, name: str, others: list[str]) -> None:
        """A matrix in a diff replaces MoveIt's, so it must be the whole of it."""
        self.apply(PlanningScene(allowed_collision_matrix=allowing(usual, name, others)))

    def apply(self, diff: PlanningScene) -> None:
        diff.is_diff = diff.robot_state.is_diff = True
        if not self.call(self.apply_scene, ApplyPlanningScene.Request(scene=diff)).success:
            sys.exit("MoveIt refused a change")

    def read_scene(self, name: str) -> PlanningScene:
        """move_group's own, which is the one that has our object."""
        for scene in self.read_scenes():
            if name in loose_in(scene):
                return scene
        sys.exit(f"MoveIt does not have {name}; is id_prefix the node's?")

    def read_scenes(self) -> list[PlanningScene]:
        """One from each server: Servo and MoveItPy answer too, from copies of their own."""
        client = self.get_scene.client
        self.wait(client.service_is_ready, PATIENCE)
        with self.get_scene.asking(GetPlanningScene.Request(components=CONTENTS)) as replies:
            self.wait(lambda: len(replies()) >= max(count_servers(self, client), 1), PATIENCE)
            return [reply.scene for reply in replies()]

    def move_hand(self, position: Vector) -> None:
        """Stands in for planning a motion and making it."""
        x, y, z = position.tolist()
        goal = PoseStamped(pose=Pose(position=Point(x=x, y=y, z=z), orientation=DOWN))
        goal.header.frame_id = self.frame
        self.wait(self.goals.get_subscription_count, PATIENCE)
        self.goals.publish(goal)
        if report := self.wait(lambda: self.reports, PATIENCE).pop().data:
            self.get_logger().info(report)

    def grip(self, closed: bool) -> None:
        if not (reply := self.call(self.fingers, SetBool.Request(data=closed))).success:
            sys.exit(f"the grasp failed: {reply.message}")

    def keeper_of(self, topic: str) -> Callable[[Detection3DArray], None]:
        def keep(answer: Detection3DArray) -> None:
            stamp = answer.header.stamp
            self.answers[f"{stamp.sec}.{stamp.nanosec:09d}"][topic] = answer

        return keep

    def call(self, client: Client, request: Any, timeout: float = PATIENCE) -> Any:
        self.wait(client.service_is_ready, PATIENCE)
        return self.wait(client.call_async(request).result, timeout)

    def wait(self, condition: Callable[[], Any], timeout: float = np.inf) -> Any:
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"nothing came in {timeout:g} s")
            rclpy.spin_once(self, timeout_sec=0.02)
        return result


def centre_of(detection: Detection3D) -> Vector:
    point = detection.bbox.center.position
    return np.array([point.x, point.y, point.z])


def grasp_of(target: Detection3D) -> Vector:
    """Stands in for a grasp planner: the simulated hand holds anything by its centre."""
    return centre_of(target)


def held_in(scene: PlanningScene) -> list[str]:
    return [entry.object.id for entry in scene.robot_state.attached_collision_objects]


def loose_in(scene: PlanningScene) -> list[str]:
    return [body.id for body in scene.world.collision_objects]


def allowing(
    matrix: AllowedCollisionMatrix, name: str, others: list[str]
) -> AllowedCollisionMatrix:
    """A copy of the matrix, in which one object may also touch the others."""
    matrix = deepcopy(matrix)
    names = matrix.entry_names
    names += [new for new in dict.fromkeys([name, *others]) if new not in names]
    matrix.entry_values += [AllowedCollisionEntry() for _ in names[len(matrix.entry_values) :]]
    # MoveIt takes a new pair as written, even if one of the two may touch anything by default.
    defaults = dict(zip(matrix.default_entry_names, matrix.default_entry_values, strict=True))
    for first, row in zip(names, matrix.entry_values, strict=True):
        row.enabled += [
            defaults.get(first, defaults.get(new, False)) for new in names[len(row.enabled) :]
        ]
    own = names.index(name)
    for other in map(names.index, others):
        matrix.entry_values[own].enabled[other] = matrix.entry_values[other].enabled[own] = True
    return matrix


def main() -> None:
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)  # so that `finally` can send
    try:
        ExamplePlanner().clear_heap()
    except KeyboardInterrupt:
        pass
    finally:
        rclpy.try_shutdown()
