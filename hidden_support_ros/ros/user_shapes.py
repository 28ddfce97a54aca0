"""The shapes of collision objects that were read from MoveIt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import trimesh
from moveit_msgs.msg import CollisionObject
from shape_msgs.msg import Mesh, SolidPrimitive

from hidden_support_ros._util.arrays import Ints, Pose, Vector
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry import mesh as geometry
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.mesh_boxes import TOLERANCE, boxes_of_mesh
from hidden_support_ros.ros.messages import pose_of

_DIMENSIONS = {
    SolidPrimitive.BOX: 3,
    SolidPrimitive.SPHERE: 1,
    SolidPrimitive.CYLINDER: 2,
    SolidPrimitive.CONE: 2,
}
_SAME_SIZE = 0.1  # of each side


@dataclass(frozen=True, eq=False)
class UserObject:
    """Covering a mesh with boxes may take seconds, so it is left to the first use."""

    body: CollisionObject
    library: Library

    @cached_property
    def shapes(self) -> list[list[Box]] | str:
        """The boxes of each, in the frame of its header; or why not. Planes are left out."""
        body = self.body
        try:
            shapes = [*map(_boxes_of_primitive, body.primitives), *map(_boxes_of, body.meshes)]
            poses = [pose_of(pose) for pose in (*body.primitive_poses, *body.mesh_poses)]
            placed = zip(shapes, poses, strict=True)
            return [[box.moved(pose_of(body.pose) @ pose) for box in own] for own, pose in placed]
        except ValueError as error:
            return str(error)

    @cached_property
    def is_part(self) -> bool:
        """Whether it stands for a thing in the heap, as do the objects of another such node."""
        body = self.body
        if body.type.key in ("unknown", *self.library.names):
            return True
        sizes = [*map(_size_of_primitive, body.primitives), *map(_size_of, body.meshes)]
        known = np.sort([np.ptp(model.bounds, axis=0) for model in self.library]).reshape(-1, 3)
        if len(sizes) != 1:
            return False
        return bool((abs(known - np.sort(sizes[0])) <= _SAME_SIZE * known).all(axis=1).any())


def meshes_of(body: CollisionObject) -> list[tuple[geometry.Mesh, Pose]]:
    """Each shape and its pose in the frame of the header. A primitive is the box around it."""
    sizes = map(_size_of_primitive, body.primitives)
    shapes = [
        *(Box(np.eye(4), size).body.model.mesh for size in sizes),
        *(geometry.Mesh.of(np.array(_vertices(own)), np.array(_faces(own))) for own in body.meshes),
    ]
    poses = (pose_of(body.pose) @ pose_of(own) for own in (*body.primitive_poses, *body.mesh_poses))
    return list(zip(shapes, poses, strict=False))


def _faces(mesh: Mesh) -> list[Ints]:
    return [face.vertex_indices for face in mesh.triangles]


def _vertices(mesh: Mesh) -> list[tuple[float, float, float]]:
    return [(point.x, point.y, point.z) for point in mesh.vertices]


def _size_of(mesh: Mesh) -> Vector:
    return np.asarray(np.ptp(_vertices(mesh) or np.zeros((1, 3)), axis=0))


def _boxes_of(mesh: Mesh) -> list[Box]:
    return boxes_of_mesh(_vertices(mesh), _faces(mesh))


def _size_of_primitive(shape: SolidPrimitive) -> Vector:
    """All zeros if it is malformed."""
    sides = np.array(shape.dimensions)[: _DIMENSIONS.get(shape.type, 0)]
    if len(sides) != _DIMENSIONS.get(shape.type) or not np.isfinite(sides).all():
        return np.zeros(3)
    if shape.type == SolidPrimitive.BOX:
        return sides
    width = 2 * sides[-1]  # the radius comes last, and any height first
    return np.array([width, width, width if shape.type == SolidPrimitive.SPHERE else sides[0]])


def _boxes_of_primitive(shape: SolidPrimitive) -> list[Box]:
    size = _size_of_primitive(shape)
    if size.min() <= 0:
        raise InputError("a primitive is no box, sphere, cylinder or cone with a size")
    if shape.type == SolidPrimitive.BOX:
        return [Box(np.eye(4), size)]
    radius, height = size[0] / 2, size[2]
    # With n sides, a polygon is r (1 - cos(pi / n)) inside its circle.
    sides = max(int(np.ceil(np.pi / np.arccos(max(1 - TOLERANCE / radius, 0)))), 8)
    if shape.type == SolidPrimitive.SPHERE:
        mesh = trimesh.creation.uv_sphere(radius, count=[7, 6])
    elif shape.type == SolidPrimitive.CYLINDER:
        mesh = trimesh.creation.cylinder(radius, height, sides)
    else:
        centred: Pose = make_pose(translation=[0, 0, -height / 2])
        mesh = trimesh.creation.cone(radius, height, sides, centred)
    return boxes_of_mesh(mesh.vertices, mesh.faces)
