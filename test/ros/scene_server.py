"""A planning scene behind move_group's two services, with the rules of MoveIt 2 Jazzy."""

from moveit_msgs.msg import (
    AttachedCollisionObject,
    CollisionObject,
    PlanningScene,
    PlanningSceneComponents,
)
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene
from shape_msgs.msg import SolidPrimitive


class SceneServer:
    def __init__(self, graph, frames=("world",), others=("table",)):
        self.node = graph.add_node("move_group")
        self.frames = set(frames)
        self.world = {name: box(name) for name in others}
        self.attached = {}
        self.allowed_collisions = set(self.world)
        self.diffs = []
        self.node.create_service(GetPlanningScene, "get_planning_scene", self._get)
        self.node.create_service(ApplyPlanningScene, "apply_planning_scene", self._apply)

    def attach(self, name, link, pose):
        """As a grasp does: the object leaves the world."""
        body = self.world.pop(name)
        body.header.frame_id, body.pose = link, pose
        self.attached[name] = AttachedCollisionObject(link_name=link, object=body)

    def _get(self, request, response):
        wanted = request.components.components
        if wanted & PlanningSceneComponents.WORLD_OBJECT_NAMES:
            response.scene.world.collision_objects = [CollisionObject(id=n) for n in self.world]
        if wanted & PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS:
            response.scene.robot_state.attached_collision_objects = list(self.attached.values())
        return response

    def _apply(self, request, response):
        scene: PlanningScene = request.scene
        self.diffs.append(scene)
        if not scene.is_diff:
            self.world.clear()
        if not scene.robot_state.is_diff:
            self.attached.clear()
        if not scene.is_diff or scene.allowed_collision_matrix.entry_names:
            self.allowed_collisions.clear()
        outcomes = [self._change(body) for body in scene.world.collision_objects]
        response.success = all(outcomes)  # what succeeded stays
        return response

    def _change(self, body):
        if body.operation == CollisionObject.REMOVE:
            if not body.id:
                self.world.clear()
                return True
            self.allowed_collisions.discard(body.id)
            return self.world.pop(body.id, None) is not None
        assert body.operation == CollisionObject.ADD
        if body.header.frame_id not in self.frames or not (body.meshes or body.primitives):
            return False
        self.world[body.id] = body
        return True


def box(name):
    return CollisionObject(id=name, primitives=[SolidPrimitive(type=SolidPrimitive.BOX)])
