"""A scene as MoveIt obstacles, and the one diff that brings a planning scene up to it."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from moveit_msgs.msg import CollisionObject, ObjectColor, PlanningScene
from shape_msgs.msg import Mesh, MeshTriangle, SolidPrimitive
from std_msgs.msg import Header

from hidden_support_ros._util.arrays import Floats, Points, Pose, Vector
from hidden_support_ros.geometry.poses import transform, unit
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import ObjectModel
from hidden_support_ros.ros.detections import object_from_centre
from hidden_support_ros.ros.markers import color_for
from hidden_support_ros.ros.messages import point_messages, pose_message, pose_of
from hidden_support_ros.scene import SceneObject

SAME_PLACE = 0.001  # metres: an object that is no farther off is not sent again
TWIN_DISTANCE = 0.04  # metres between the centres of a held object and of its sighting
ALIAS_MARK = "+"
CENTRE = "centre"  # the subframe
DIRECTIONS = unit(np.array([d for d in itertools.product((-1.0, 0.0, 1.0), repeat=3) if any(d)]))


class SceneEntry(NamedTuple):
    """An object that MoveIt has."""

    body: CollisionObject
    ours_from_its: Pose | None  # from the frame of its header to that of the obstacles

    @property
    def pose(self) -> Pose | None:
        """Of its first shape, or else of its origin, in the frame of the obstacles."""
        if self.ours_from_its is None:
            return None
        pose = self.ours_from_its @ pose_of(self.body.pose)
        shapes = [*self.body.mesh_poses, *self.body.primitive_poses]
        return pose @ pose_of(shapes[0]) if shapes else pose

    @property
    def centre(self) -> Vector | None:
        corners = [[p.x, p.y, p.z] for mesh in self.body.meshes[:1] for p in mesh.vertices]
        pose = self.pose
        return None if pose is None else transform(pose, _middle(np.array(corners or [[0, 0, 0]])))


@dataclass(frozen=True, eq=False)
class Obstacles:
    header: Header
    objects: tuple[SceneObject, ...]
    library: Library

    def matches(self, other: "Obstacles", tolerance: float) -> bool:
        """Whether both fill the same space, whatever the ids and the turns of symmetric objects."""
        if len(self.objects) != len(other.objects):
            return False
        if not self.objects:
            return True
        close = np.abs(self._reaches[:, None] - other._reaches).max(axis=-1) <= tolerance
        same_frame = self.header.frame_id == other.header.frame_id
        return bool(same_frame and close.any(axis=0).all() and close.any(axis=1).all())

    def diff(
        self,
        prefix: str,
        worlds: Sequence[Mapping[str, SceneEntry]],
        held: Mapping[str, SceneEntry],
    ) -> PlanningScene:
        """A diff that is right for each of these worlds, any of which may be MoveIt's.

        It adds each object that some world lacks, and removes our other ids that some world has.
        """
        # Without either is_diff, MoveIt would wipe the user's world or attached objects.
        diff = PlanningScene(is_diff=True)
        diff.robot_state.is_diff = True
        wanted = self._free_objects(prefix, held)
        # ADD replaces. Removing first would also erase the object's allowed collisions.
        diff.world.collision_objects = [
            CollisionObject(header=self.header, id=name, operation=CollisionObject.REMOVE)
            for name in sorted(set[str]().union(*worlds))
            if name.startswith(prefix) and name not in wanted
        ] + [
            self._addition(name, item)
            for name, item in wanted.items()
            if not all(name in world and self._is_there(item, world[name]) for world in worlds)
        ]
        diff.object_colors = [
            ObjectColor(id=name, color=color_for(item, self.library))
            for name, item in wanted.items()
        ]
        return diff

    def _is_there(self, item: SceneObject, entry: SceneEntry) -> bool:
        if entry.body.type.key != item.class_name or (pose := entry.pose) is None:
            return False
        if CENTRE not in entry.body.subframe_names:
            return False
        if item.size and [tuple(box.dimensions) for box in entry.body.primitives] != [item.size]:
            return False
        offsets = transform(pose - item.world_from_object, self._vertices(item))
        return bool(np.abs(offsets).max() < SAME_PLACE)

    def _free_objects(self, prefix: str, held: Mapping[str, SceneEntry]) -> dict[str, SceneObject]:
        """The objects by collision id, less those in a gripper: a twin would collide with it."""
        free = {prefix + item.id: item for item in self.objects}
        for name, entry in held.items():
            # An unseen object of a held one's id is only its memory.
            is_unseen = name in free and (
                free[name].origin != "seen" or free[name].kind == "hidden"
            )
            if (centre := entry.centre) is None or is_unseen:
                free.pop(name, None)
                continue
            gaps = {key: np.linalg.norm(self._centre(item) - centre) for key, item in free.items()}
            if gaps and min(gaps.values()) <= TWIN_DISTANCE:
                del free[min(gaps, key=lambda key: float(gaps[key]))]
        for name in held.keys() & free.keys():  # another object has taken the held one's id
            alias = name
            while alias in held or alias in free:
                alias += ALIAS_MARK
            free[alias] = free.pop(name)
        return free

    def _addition(self, name: str, item: SceneObject) -> CollisionObject:
        addition = CollisionObject(
            header=self.header,
            id=name,
            operation=CollisionObject.ADD,
            pose=pose_message(item.world_from_object),
            subframe_names=[CENTRE],
            subframe_poses=[pose_message(object_from_centre(item, self.library))],
        )
        addition.type.key = item.class_name
        if item.size:
            addition.primitives = [SolidPrimitive(type=SolidPrimitive.BOX, dimensions=item.size)]
            addition.primitive_poses = [pose_message(np.eye(4))]
        else:
            addition.meshes = [_mesh_message(self.library[item.class_name])]
            addition.mesh_poses = [pose_message(np.eye(4))]
        return addition

    def _vertices(self, item: SceneObject) -> Points:
        return item.body(self.library).model.coarse_mesh.vertices

    def _centre(self, item: SceneObject) -> Vector:
        return transform(item.world_from_object, _middle(self._vertices(item)))

    @cached_property
    def _reaches(self) -> Floats:
        """How far each object reaches in each direction."""
        entry = (transform(item.world_from_object, self._vertices(item)) for item in self.objects)
        return np.array([(vertices @ DIRECTIONS.T).max(axis=0) for vertices in entry])


@lru_cache(maxsize=64)
def _mesh_message(model: ObjectModel) -> Mesh:
    vertices, faces = model.coarse_mesh
    triangles = [MeshTriangle(vertex_indices=face) for face in faces.astype(np.uint32)]
    return Mesh(vertices=point_messages(vertices), triangles=triangles)


def _middle(vertices: Points) -> Vector:
    return np.asarray((vertices.min(axis=0) + vertices.max(axis=0)) / 2)
