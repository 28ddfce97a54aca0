"""An answer as a MuJoCo model, to try grasps and motions in."""

from xml.etree.ElementTree import Element, SubElement

import numpy as np

from hidden_support_ros._util.arrays import Vector
from hidden_support_ros.cell.robot import find_robot
from hidden_support_ros.cell.survey import _NO_SLOPE
from hidden_support_ros.frame import Frame
from hidden_support_ros.geometry.field import signed_distances
from hidden_support_ros.geometry.poses import LEVEL, invert, transform
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.mjcf import Model, placing, text
from hidden_support_ros.scene import Scene, SceneObject

FORMAT = 1
_GRAVITY, _FRICTION = 9.81, 0.8
_SPIN_AND_ROLL = (0.005, 0.002)  # metres: MuJoCo's other two frictions, without which cans creep
_SUNK, _LEANING = -0.003, 0.008  # metres from a box
_HIDDEN, _OPAQUE, _GLASSY = (1.0, 0.5, 0.1), 1.0, 0.35
_LOOKS, _HULLS = "2", "3"  # geom groups: MuJoCo's viewer shows the first, and hides the second
_STIFF = {"solref": "0.004 1", "solimp": "0.99 0.999 0.001"}  # or a weld would sag by millimetres
_OPENGL = np.diag([1.0, -1.0, -1.0, 1.0])  # MuJoCo's cameras look along -z


def to_mjcf(frame: Frame, scene: Scene, library: Library) -> str:
    """A self-contained MJCF document in the scene's world, with a body named after each id.

    What the answer itself does not expect to stand is held by a weld of the same name.
    """
    model = Model(scene.world_from_table, (_FRICTION, *_SPIN_AND_ROLL))
    model.root.set("model", "hidden_support")
    model.geoms.set("condim", "6")
    model.option.set("gravity", text(-_GRAVITY * _up(scene)))
    SubElement(SubElement(model.root, "custom"), "numeric", name="format", data=str(FORMAT))
    _add_camera(model, frame, scene)
    for box in frame.fixtures:
        _paint(model, model.add(box.body, free=False), box.body, box.body.model.color, _GLASSY)
    bodies = {item.id: item.body(library) for item in scene.objects}
    for item in scene.objects:
        body = bodies[item.id]
        element = model.add(body, free=not item.fixed)
        element.set("name", item.id)
        color = _HIDDEN if item.kind == "hidden" else body.model.color
        _paint(model, element, body, color, _GLASSY if item.fixed else _OPAQUE)

    welded = _unsupported(frame, scene, bodies)
    contact, equality = SubElement(model.root, "contact"), SubElement(model.root, "equality")
    for bound in filter(_only_bounds, scene.objects):
        welded |= set() if bound.fixed else {bound.id}
        for item in scene.objects:
            if item is bound or item.fixed:
                continue
            gap = _gap(bodies[item.id], bodies[bound.id])
            if gap < _SUNK:  # or MuJoCo would throw them apart
                SubElement(contact, "exclude", body1=bound.id, body2=item.id)
            if gap < _SUNK or (gap < _LEANING and not bound.fixed):
                welded.add(item.id)
    for name in sorted(welded):
        SubElement(equality, "weld", _STIFF, name=name, body1=name)
    return str(model)


def _up(scene: Scene) -> Vector:
    """As the answer took it: the floor's normal, unless the floor slopes. None is known without."""
    if scene.world_from_table is None:
        return np.zeros(3)
    normal = scene.world_from_table[:3, 2]
    return normal if normal[2] > _NO_SLOPE else LEVEL


def _unsupported(frame: Frame, scene: Scene, bodies: dict[str, Body]) -> set[str]:
    """What falls in the answer, or is in the robot's grip."""
    robot = find_robot(frame, np.ones(frame.depth.shape, bool))
    camera_from_world = invert(scene.world_from_camera)
    return {
        item.id
        for item in scene.objects
        if not item.fixed
        and (item.unexplained or (robot and robot.holds(bodies[item.id].moved(camera_from_world))))
    }


def _only_bounds(item: SceneObject) -> bool:
    return bool(item.size) and not item.cuboid


def _gap(first: Body, second: Body) -> float:
    return min(
        float(
            signed_distances(b.model.field, b.pose, transform(a.pose, a.model.outline[:, :3])).min()
        )
        for a, b in ((first, second), (second, first))
    )


def _paint(
    model: Model, element: Element, body: Body, color: tuple[float, ...], alpha: float
) -> None:
    """A mesh is drawn as itself, and its convex parts only collide."""
    if not body.model.box:
        for hull in element.iter("geom"):
            hull.set("group", _HULLS)
        name, (vertices, faces) = body.model.name, body.model.mesh
        if all(mesh.get("name") != name for mesh in model.assets):
            SubElement(
                model.assets,
                "mesh",
                name=name,
                vertex=text(vertices),
                face=text(faces),
                inertia="shell",
            )
        inert = {"contype": "0", "conaffinity": "0", "group": _LOOKS}
        SubElement(element, "geom", inert, type="mesh", mesh=name)
    for geom in element.iter("geom"):
        geom.set("rgba", text([*color, alpha]))


def _add_camera(model: Model, frame: Frame, scene: Scene) -> None:
    """The frame's, with a light beside it."""
    pose = scene.world_from_camera @ _OPENGL
    fovy = np.degrees(2 * np.arctan(frame.camera.height / 2 / frame.camera.fy))
    SubElement(model.world, "camera", placing(pose), name="camera", fovy=text(fovy))
    SubElement(model.world, "light", pos=text(pose[:3, 3]), dir=text(-pose[:3, 2]))
