"""A planning scene behind move_group's two services, with the rules of MoveIt 2 Jazzy."""

from dataclasses import replace

import numpy as np
from moveit_msgs.msg import (
    AllowedCollisionEntry,
    AllowedCollisionMatrix,
    AttachedCollisionObject,
    CollisionObject,
    PlanningScene,
    PlanningSceneComponents,
)
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from hidden_support_ros.geometry.poses import invert, make_pose
from hidden_support_ros.geometry.render import NOTHING
from hidden_support_ros.objects.box import Box
from hidden_support_ros.picture.subject import render_bodies
from hidden_support_ros.ros.messages import pose_message

ROBOT = "base_link"  # which may touch each of the user's objects


class SceneServer:
    def __init__(self, graph, frames=("world",), others=("table",)):
        self.node = graph.add_node("move_group")
        self.frames = set(frames)
        self.world = {name: box(name) for name in others}
        self.attached = {}
        self.allowed_pairs = {frozenset([ROBOT, name]) for name in self.world}
        self.diffs = []
        self.node.create_service(GetPlanningScene, "get_planning_scene", self._get)
        self.node.create_service(ApplyPlanningScene, "apply_planning_scene", self._apply)

    @property
    def allowed_collisions(self):
        """The objects that may touch something."""
        return set().union(*self.allowed_pairs) - {ROBOT}

    def allow(self, name):
        self.allowed_pairs.add(frozenset([ROBOT, name]))

    def attach(self, name, link, pose):
        """As a grasp does: the object leaves the world."""
        body = self.world.pop(name)
        body.header.frame_id, body.pose = link, pose
        self.attached[name] = AttachedCollisionObject(link_name=link, object=body)

    def _get(self, request, response):
        wanted, scene = request.components.components, response.scene
        if wanted & PlanningSceneComponents.WORLD_OBJECT_GEOMETRY:
            scene.world.collision_objects = list(self.world.values())
        elif wanted & PlanningSceneComponents.WORLD_OBJECT_NAMES:
            scene.world.collision_objects = [CollisionObject(id=name) for name in self.world]
        if wanted & PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS:
            scene.robot_state.attached_collision_objects = list(self.attached.values())
        if wanted & PlanningSceneComponents.ALLOWED_COLLISION_MATRIX:
            names = sorted(set().union(*self.allowed_pairs))
            rows = [[frozenset([a, b]) in self.allowed_pairs for b in names] for a in names]
            scene.allowed_collision_matrix = AllowedCollisionMatrix(
                entry_names=names, entry_values=[AllowedCollisionEntry(enabled=row) for row in rows]
            )
        return response

    def _apply(self, request, response):
        scene: PlanningScene = request.scene
        self.diffs.append(scene)
        if not scene.is_diff:
            self.world.clear()
        if not scene.robot_state.is_diff:
            self.attached.clear()
        for grasp in scene.robot_state.attached_collision_objects:
            self._hold(grasp)
        matrix = scene.allowed_collision_matrix
        if not scene.is_diff or matrix.entry_names:
            self.allowed_pairs = pairs_in(matrix)
        outcomes = [self._change(body) for body in scene.world.collision_objects]
        response.success = all(outcomes)  # what succeeded stays
        return response

    def _hold(self, grasp):
        """An id alone moves an object from the world to a link, or back."""
        name = grasp.object.id
        if grasp.object.operation == CollisionObject.ADD:
            body = self.world.pop(name)
            self.attached[name] = AttachedCollisionObject(link_name=grasp.link_name, object=body)
        else:
            self.world[name] = self.attached.pop(name).object

    def _change(self, body):
        if body.operation == CollisionObject.REMOVE:
            if not body.id:
                self.world.clear()
                return True
            self.allowed_pairs = {pair for pair in self.allowed_pairs if body.id not in pair}
            return self.world.pop(body.id, None) is not None
        assert body.operation == CollisionObject.ADD
        if body.header.frame_id not in self.frames or not (body.meshes or body.primitives):
            return False
        self.world[body.id] = body
        return True


def pairs_in(matrix):
    return {
        frozenset([first, second])
        for first, row in zip(matrix.entry_names, matrix.entry_values, strict=True)
        for second, allowed in zip(matrix.entry_names, row.enabled, strict=True)
        if allowed
    }


def box(name):
    return collision_object(name, [at(0, 0, -0.02, size=(2, 2, 0.04))])


def at(*place, size):
    return Box(make_pose(translation=place), np.array(size, float))


def walled(frame, walls):
    """The frame with these boxes in view, unlabelled."""
    bodies = [wall.moved(invert(frame.world_from_camera)).body for wall in walls]
    depth, ids = render_bodies(frame.camera, bodies, frame.depth.copy())
    return replace(frame, depth=depth, labels=frame.labels * (ids == NOTHING), color=None)


def collision_object(name, boxes, frame="world"):
    return CollisionObject(
        id=name,
        header=Header(frame_id=frame),
        pose=pose_message(np.eye(4)),
        primitives=[
            SolidPrimitive(type=SolidPrimitive.BOX, dimensions=b.size.tolist()) for b in boxes
        ],
        primitive_poses=[pose_message(box.pose) for box in boxes],
    )
