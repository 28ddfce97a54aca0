"""A scanned object, with what the cameras saw of it and where they should look next."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import trimesh

from hidden_support_ros._util.arrays import DepthImage, Flags, Pose, Vector
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.poses import about_z, invert, look_at, make_pose, transform, unit
from hidden_support_ros.geometry.render import render
from hidden_support_ros.scanning.fusion import fused
from hidden_support_ros.scanning.shots import gather_shots

# Where a camera may stand, by the world's axes. The sides are seen from 30 degrees up.
_COMPASS = ("+x", "+x+y", "+y", "-x+y", "-x", "-x-y", "-y", "+x-y")
SIDES = {"above": unit(np.array([0, -1e-3, 1]))} | {
    name: unit(np.array([np.cos(turn * np.pi / 4), np.sin(turn * np.pi / 4), 0.58]))
    for turn, name in enumerate(_COMPASS)
}

_AGREEMENT = 0.004  # metres between a face and a reading of it, besides the noise
_GRAZING = 0.15  # the cosine under which a face is seen too obliquely to count
_UNDERSIDE = -0.5  # the z of a normal that no camera over the table faces
_WORTH_A_VIEW = 0.04  # of the surface
_DISTANCE = 6.0  # of a drawing camera, in radii of the object


class Scan(NamedTuple):
    """The mesh is centred on its bounding box, with z up as it stood and x along its length."""

    mesh: trimesh.Trimesh
    world_from_object: Pose
    seen: Flags  # for each face
    views: int

    @classmethod
    def of(cls, frames: Iterable[Frame]) -> "Scan":
        shots, world_from_stand = gather_shots(frames)
        mesh = fused(shots)
        seen = [_shown(mesh, s.camera, s.pose, s.depth, _AGREEMENT + 2 * s.noise) for s in shots]
        flat = trimesh.bounds.oriented_bounds_2D(mesh.vertices[:, :2])[0]
        turn = about_z(np.arctan(flat[1, 0] / (flat[0, 0] or 1e-12)))
        vertices = transform(turn, mesh.vertices)
        centring = make_pose(translation=-(vertices.min(axis=0) + vertices.max(axis=0)) / 2) @ turn
        mesh.apply_transform(centring)
        return cls(mesh, world_from_stand @ invert(centring), np.any(seen, axis=0), len(shots))

    @property
    def missed(self) -> Flags:
        """The faces that were made up, although a camera could have seen them."""
        return np.asarray(~self.seen & (self.mesh.face_normals[:, 2] > _UNDERSIDE))

    def share(self, faces: Flags) -> float:
        return float(self.mesh.area_faces[faces].sum() / self.mesh.area)

    def wanted_views(self) -> dict[str, float]:
        """The sides to look from, each with the share of the surface that only it would add."""
        shape, missed, shown = Mesh.of(self.mesh.vertices, self.mesh.faces), self.missed, {}
        for name, direction in SIDES.items():
            camera, pose = self.viewpoint(direction, 200)
            depth = render(camera, [(shape, invert(pose))]).depth
            shown[name] = _shown(self.mesh, camera, pose, depth, _AGREEMENT)
        wanted: dict[str, float] = {}
        while True:
            gain, name = max((self.share(missed & faces), name) for name, faces in shown.items())
            if gain < _WORTH_A_VIEW:
                return wanted
            wanted[name], missed = gain, missed & ~shown[name]

    def viewpoint(self, direction: Vector, pixels: int) -> tuple[Camera, Pose]:
        """A camera that holds all of it from a direction of the world, and its pose by the mesh."""
        radius = float(np.linalg.norm(self.mesh.vertices, axis=1).max())
        focal, middle = 0.47 * pixels * _DISTANCE, (pixels - 1) / 2
        pose = look_at(_DISTANCE * radius * direction, np.zeros(3))
        camera = Camera(focal, focal, middle, middle, pixels, pixels)
        return camera, make_pose(self.world_from_object[:3, :3].T) @ pose


def _shown(
    mesh: trimesh.Trimesh, camera: Camera, pose: Pose, depth: DepthImage, tolerance: float
) -> Flags:
    """The faces that a depth image agrees with."""
    centres = transform(invert(pose), mesh.triangles_center)
    facing = -(mesh.face_normals @ pose[:3, :3] * unit(centres)).sum(axis=1)
    columns, rows = (camera.project(centres).round().astype(int) + 1).T
    readings = np.pad(depth, 1)[rows.clip(0, camera.height + 1), columns.clip(0, camera.width + 1)]
    gaps = np.abs(readings - centres[:, 2]) * facing.clip(0.3)
    return np.asarray((facing > _GRAZING) & (gaps < tolerance))
