"""A depth renderer: triangles into a z-buffer."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hidden_support_ros._util.arrays import DepthImage, Floats, IdImage, Indices, Pose
from hidden_support_ros._util.kernels import kernel
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.field import apply
from hidden_support_ros.geometry.mesh import Mesh

NOTHING = -1
HIDDEN_SHARE = 30 / (640 * 480)  # of an image: an object that shows less is hidden
_NEAR = 0.01  # metres; triangles that reach closer than this are left out


class Rendering(NamedTuple):
    depth: DepthImage  # float32 metres; infinite where nothing is drawn
    instances: IdImage  # int16: which mesh is in front, or NOTHING


def render(
    camera: Camera, meshes: Iterable[tuple[Mesh, Floats]], background: DepthImage | None = None
) -> Rendering:
    """Draw meshes, each with its `camera_from_object`, over an optional background depth."""
    shape = (camera.height, camera.width)
    depth = np.full(shape, np.inf, np.float32) if background is None else background.copy()
    instances = np.full(shape, NOTHING, np.int16)
    for index, (mesh, camera_from_object) in enumerate(meshes):
        draw(camera, mesh, camera_from_object, index, depth, instances)
    return Rendering(depth, instances)


def pixel_counts(instances: IdImage, meshes: int) -> Indices:
    return np.bincount(instances[instances != NOTHING], minlength=meshes)


def plane_depth(camera: Camera, plane_from_camera: Pose) -> DepthImage:
    """The depth image of the plane z = 0, infinite above its horizon."""
    a, b, c, height = plane_from_camera[2].tolist()
    x = (np.arange(camera.width, dtype=np.float32) - camera.cx) / camera.fx
    y = (np.arange(camera.height, dtype=np.float32) - camera.cy) / camera.fy
    descent = -(a * x + (b * y + c)[:, None]) / height
    return np.divide(1, descent, out=np.full_like(descent, np.inf), where=descent > 1e-3)


@kernel
def draw(
    camera: Camera, mesh: Mesh, pose: Pose, index: int, depth: DepthImage, instances: IdImage
) -> None:
    projected = np.empty((len(mesh.vertices), 3))  # column, row and inverse depth
    for i in range(len(mesh.vertices)):
        x, y, z = apply(pose, mesh.vertices[i, 0], mesh.vertices[i, 1], mesh.vertices[i, 2])
        inverse = 1 / z if z > _NEAR else 0.0
        projected[i, 0] = camera.fx * x * inverse + camera.cx
        projected[i, 1] = camera.fy * y * inverse + camera.cy
        projected[i, 2] = inverse
    for face in range(len(mesh.faces)):
        a, b, c = mesh.faces[face, 0], mesh.faces[face, 1], mesh.faces[face, 2]
        ua, va, wa = projected[a, 0], projected[a, 1], projected[a, 2]
        ub, vb, wb = projected[b, 0], projected[b, 1], projected[b, 2]
        uc, vc, wc = projected[c, 0], projected[c, 1], projected[c, 2]
        area = (ub - ua) * (vc - va) - (vb - va) * (uc - ua)
        if area == 0 or min(wa, wb, wc) == 0:
            continue
        left = max(int(np.ceil(min(ua, ub, uc))), 0)
        right = min(int(np.floor(max(ua, ub, uc))), camera.width - 1)
        top = max(int(np.ceil(min(va, vb, vc))), 0)
        bottom = min(int(np.floor(max(va, vb, vc))), camera.height - 1)
        for row in range(top, bottom + 1):
            for column in range(left, right + 1):
                share_a = ((ub - column) * (vc - row) - (vb - row) * (uc - column)) / area
                share_b = ((uc - column) * (va - row) - (vc - row) * (ua - column)) / area
                share_c = 1 - share_a - share_b
                if min(share_a, share_b, share_c) >= -1e-9:
                    z = 1 / (share_a * wa + share_b * wb + share_c * wc)
                    if z < depth[row, column]:
                        depth[row, column] = z
                        instances[row, column] = index
