"""A planning scene behind move_group's two services, with the rules of MoveIt 2 Jazzy."""

from copy import deepcopy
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
from rclpy.callback_groups import ReentrantCallbackGroup
from scipy.optimize import linprog
from scipy.spatial import ConvexHull
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from hidden_support_ros.geometry.poses import invert, make_pose, transform
from hidden_support_ros.geometry.render import NOTHING
from hidden_support_ros.objects.box import Box
from hidden_support_ros.picture.subject import render_bodies
from hidden_support_ros.ros.messages import pose_message, pose_of
from hidden_support_ros.ros.process import until

ROBOT = "base_link"  # which may touch each of the user's objects
HAND = ("hand", "left_finger", "right_finger")
_TOUCH, _VOXEL = 0.005, 0.02  # metres


class SceneServer:
    """With `is_copy` it is Servo or MoveItPy, which serve only `get_planning_scene`."""

    def __init__(self, graph, frames=("world",), others=("table",), is_copy=False, delay=0.0):
        self.node = graph.add_node("servo" if is_copy else "move_group")
        self.frames, self.delay = set(frames), delay
        self.links = {link: np.eye(4) for link in (ROBOT, *HAND)}  # in the world
        self.world = {name: box(name) for name in others}
        self.attached = {}
        self.allowed_pairs = {frozenset([ROBOT, name]) for name in self.world}
        self.diffs = []
        patient = ReentrantCallbackGroup()  # or the timer of a delay could never run
        self.node.create_service(
            GetPlanningScene, "get_planning_scene", self._get, callback_group=patient
        )
        if not is_copy:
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

    def detach(self, name):
        body = self.attached.pop(name).object
        body.pose = pose_message(self.links[body.header.frame_id] @ pose_of(body.pose))
        body.header.frame_id = "world"
        self.world.setdefault(name, body)

    def move_hand(self, pose):
        """The pairs that collide there. MoveIt would plan no motion to or from such a state."""
        self.links |= dict.fromkeys(HAND, pose)
        touching = {
            (finger, name)
            for finger in HAND[1:]
            for name, body in self.world.items()
            if _holds(body, pose[:3, 3])
        }
        for name, grasp in self.attached.items():
            touching |= {(name, link) for link in HAND if link not in grasp.touch_links}
            held = _vertices(grasp.object, self.links[grasp.link_name])
            touching |= {
                (name, n) for n, body in self.world.items() if _meet(held, _vertices(body))
            }
            if held[:, 2].min() < _VOXEL:  # the camera has seen the table too
                touching.add((name, "<octomap>"))
        return {pair for pair in touching if frozenset(pair) not in self.allowed_pairs}

    async def _get(self, request, response):
        if self.delay:
            await until(self.node, lambda: False, self.delay)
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
        self.diffs.append(deepcopy(scene))
        if not scene.is_diff:
            self.world.clear()
        if not scene.robot_state.is_diff:
            self.attached.clear()
        for grasp in scene.robot_state.attached_collision_objects:
            self._hold(grasp)  # whose failure is not reported
        matrix = scene.allowed_collision_matrix
        if not scene.is_diff or matrix.entry_names:
            self.allowed_pairs = pairs_in(matrix)
        outcomes = [self._change(body) for body in scene.world.collision_objects]
        response.success = all(outcomes)  # what succeeded stays
        return response

    def _hold(self, grasp):
        """An id alone moves an object from the world to a link, or back, where the link is now."""
        name, link = grasp.object.id, grasp.link_name
        if grasp.object.operation == CollisionObject.ADD:
            if link in self.links and name in self.world:
                offset = invert(self.links[link]) @ pose_of(self.world[name].pose)
                self.attach(name, link, pose_message(offset))
                self.attached[name].touch_links = grasp.touch_links
        elif name in self.attached and link in ("", self.attached[name].link_name):
            self.detach(name)

    def _change(self, body):
        if body.operation == CollisionObject.REMOVE:
            if not body.id:
                self.world.clear()
                return True
            if self.world.pop(body.id, None) is None:
                return False
            self.allowed_pairs = {pair for pair in self.allowed_pairs if body.id not in pair}
            return True
        assert body.operation == CollisionObject.ADD
        assert len(body.subframe_names) == len(body.subframe_poses)  # or MoveIt reads past the end
        if body.header.frame_id not in self.frames or not (body.meshes or body.primitives):
            return False
        self.world[body.id] = body
        return True


def _vertices(body, world_from_frame=None):
    """Of its first shape, in the world."""
    if body.meshes:
        points = np.array([(p.x, p.y, p.z) for p in body.meshes[0].vertices])
    else:
        points = Box(
            pose_of(body.primitive_poses[0]), np.array(body.primitives[0].dimensions)
        ).corners
    pose = pose_of(body.pose) if world_from_frame is None else world_from_frame @ pose_of(body.pose)
    return transform(pose, points)


def _meet(first, second):
    """Whether some point is within reach of both convex hulls."""
    faces = np.vstack([ConvexHull(points).equations for points in (first, second)])
    return linprog(np.zeros(3), faces[:, :3], _TOUCH / 2 - faces[:, 3], bounds=(None, None)).success


def _holds(body, point):
    """Whether fingers that close on this point would be around it."""
    points = _vertices(body)
    return np.linalg.norm((points.min(axis=0) + points.max(axis=0)) / 2 - point) < 2 * _TOUCH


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
