"""The robot's shape, read from its URDF, and the pixels of a depth image that show it."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import trimesh
import yourdfpy
from lxml import etree

from hidden_support_ros._util.arrays import DepthImage, Mask, Pose
from hidden_support_ros.cell.robot import readings_on
from hidden_support_ros.errors import InputError, reading
from hidden_support_ros.geometry.camera import Camera
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.geometry.poses import transform
from hidden_support_ros.geometry.render import render
from hidden_support_ros.objects.mesh_files import read_triangles

Shares = Callable[[str], str | Path]  # from a package's name to its share folder

# Metres.
_DETAIL = 0.004  # vertices so near each other are drawn as one
_NEAR = 0.04  # no camera reads anything closer, and its own housing would hide the rest
_FURNITURE = 0.15  # the least width of a table or a tote that is described with the robot

_COLUMNS = 160  # about so many are drawn


class RobotModel:
    """The links of a URDF as meshes, which mask the robot in a depth image.

    A link's visual geometry is used, or its collision geometry if it has none. A table that is
    described with the robot is left out, or all that lies on it would be masked too.
    """

    def __init__(self, urdf_text: str, share_of: Shares) -> None:
        """Raises `InputError` if the description or one of its meshes cannot be read."""
        robot = _parsed(urdf_text)
        working, self._meshes = _working_links(robot), dict[str, Mesh]()
        for link in robot.links:
            if parts := list(_parts(link, share_of)):
                whole = trimesh.Scene(parts).to_mesh()
                if link.name in working or np.median(whole.extents) < _FURNITURE:
                    self._meshes[link.name] = _coarse(whole)
        self.links = tuple(self._meshes)

    def mask(
        self,
        camera: Camera,
        camera_from_link: Mapping[str, Pose],
        depth: DepthImage,
        padding: float = 0.02,
        carried: Iterable[tuple[Mesh, Pose]] = (),
    ) -> Mask:
        """The pixels that read within `padding` metres of the robot, or read nothing there.

        A link with no pose is not drawn. Each of the `carried` meshes has its `camera_from_mesh`.
        """
        links = [
            (m, camera_from_link[name])
            for name, m in self._meshes.items()
            if name in camera_from_link
        ]
        meshes = [(_in_front(mesh, pose), np.eye(4)) for mesh, pose in [*links, *carried]]
        stride = max(camera.width // _COLUMNS, 1)
        # What is drawn just outside the image may really be inside it.
        coarse, border = camera.every(stride), _COLUMNS // 4
        wide = coarse._replace(
            cx=coarse.cx + border,
            cy=coarse.cy + border,
            width=coarse.width + 2 * border,
            height=coarse.height + 2 * border,
        )
        drawn = render(wide, meshes).depth
        return readings_on(drawn, wide.fx, padding, depth, stride, border)


def _parsed(text: str) -> yourdfpy.Robot:
    try:
        # yourdfpy would salvage broken XML, and so lose links without a word.
        parser = etree.XMLParser(encoding="utf-8", resolve_entities=False)
        root = etree.fromstring(text.lstrip("\ufeff \t\r\n").encode(), parser)
        if root.tag != "robot" or root.xpath("//*[contains(namespace-uri(), 'xacro')]"):
            raise InputError("expected a <robot> element, with xacro already expanded")
        file = io.BytesIO(etree.tostring(root))
        return yourdfpy.URDF.load(file, build_scene_graph=False, load_meshes=False).robot
    except Exception as error:  # yourdfpy raises all kinds
        raise InputError(f"the robot's description is no valid URDF: {error}") from error


def _working_links(robot: yourdfpy.Robot) -> set[str]:
    """Those that a joint moves, and those that bear such a joint. With no such joint, all."""
    joints = [joint for joint in robot.joints if joint.type != "fixed"]
    moved = {joint.child for joint in joints}
    while more := {joint.child for joint in robot.joints if joint.parent in moved} - moved:
        moved |= more
    return moved | {joint.parent for joint in joints} or {link.name for link in robot.links}


def _parts(link: yourdfpy.Link, share_of: Shares) -> Iterator[trimesh.Trimesh]:
    for element in link.visuals or link.collisions:
        try:
            part = _shape(element.geometry, share_of)
        except InputError as error:
            raise InputError(f"the robot's link {link.name}: {error}") from error
        yield part if element.origin is None else part.apply_transform(element.origin)


def _shape(geometry: yourdfpy.Geometry, share_of: Shares) -> trimesh.Trimesh:
    if geometry.box:
        return trimesh.creation.box(geometry.box.size)
    if geometry.cylinder:
        return trimesh.creation.cylinder(geometry.cylinder.radius, geometry.cylinder.length)
    if geometry.sphere:
        return trimesh.creation.icosphere(2, geometry.sphere.radius)
    path = _path_of(geometry.mesh.filename or "", share_of)
    with reading(path, Exception):  # trimesh raises all kinds
        mesh = _read_collada(path) if path.suffix.lower() == ".dae" else read_triangles(path)
    mesh.vertices *= 1.0 if geometry.mesh.scale is None else geometry.mesh.scale
    return mesh


def _read_collada(path: Path) -> trimesh.Trimesh:
    """As RViz does, it heeds the file's unit and not its up axis."""
    with path.open("rb") as file:
        scene = trimesh.load_scene(file, "dae", ignore_broken=True)
    return scene.convert_units("meters").to_mesh()


def _path_of(address: str, share_of: Shares) -> Path:
    scheme, _, rest = address.rpartition("://")
    if scheme == "package":
        package, _, inside = rest.partition("/")
        try:
            return Path(share_of(package)) / unquote(inside).lstrip("/")
        except (LookupError, ValueError, OSError) as error:
            raise InputError(f"{address}: the package {package} is not installed here") from error
    if scheme not in ("", "file"):
        raise InputError(f"{address}: a mesh must be at package://, file:// or a path")
    return Path(unquote(rest))


def _coarse(mesh: trimesh.Trimesh) -> Mesh:
    """Vertex clustering: its error is bounded, whatever the mesh is like."""
    cells = (mesh.vertices / _DETAIL).round()
    _, first, cluster = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    faces = np.unique(np.sort(cluster.ravel()[mesh.faces], axis=1), axis=0)
    return Mesh.of(mesh.vertices[first], faces[np.diff(faces, axis=1).all(axis=1)])


def _in_front(mesh: Mesh, camera_from_mesh: Pose) -> Mesh:
    """In the camera frame, and cut off at `_NEAR`: the renderer would drop whole triangles."""
    vertices, faces = transform(camera_from_mesh, mesh.vertices), mesh.faces
    is_ahead = vertices[:, 2] > _NEAR
    if is_ahead.any() and not is_ahead.all():
        ahead = np.array([0.0, 0.0, 1.0])
        vertices, faces, _ = trimesh.intersections.slice_faces_plane(
            vertices, faces, ahead, _NEAR * ahead
        )
    return Mesh.of(vertices, faces if is_ahead.any() else faces[:0])
