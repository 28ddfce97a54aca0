"""A scene as RViz markers. Each kind of thing has a namespace, which RViz can switch off."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from hidden_support_ros._util.arrays import Matrix3, Points, Pose, Vector
from hidden_support_ros.geometry.poses import axes_around, make_pose, transform
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.objects.model import Body
from hidden_support_ros.physics.lift import DISTANCE
from hidden_support_ros.picture.subject import likeliest_classes
from hidden_support_ros.planning.picks import SAFE
from hidden_support_ros.ros.labels import Label, Rank, lay_out
from hidden_support_ros.ros.messages import (
    color_message,
    point_messages,
    pose_message,
    vector_message,
)
from hidden_support_ros.scene import Occupancy, Scene, SceneObject

Color = tuple[float, float, float]

_ORANGE, _VIOLET, _WHITE = (1.0, 0.5, 0.05), (0.6, 0.4, 1.0), (1.0, 1.0, 1.0)
_GREEN, _RED, _YELLOW = (0.3, 0.9, 0.4), (1.0, 0.25, 0.2), (1.0, 0.9, 0.3)
_BLUE, _CYAN, _GREY = (0.25, 0.55, 1.0), (0.2, 0.85, 0.95), (0.7, 0.7, 0.7)
_MOSS = (0.2, 0.42, 0.25)
_FLOOR_LINES = np.linspace(-0.4, 0.4, 17)  # metres from the floor's origin, under the heap
# Corners are numbered by three bits, and those of an edge differ in one.
_EDGE_ENDS = [end for a in range(8) for bit in (1, 2, 4) if a & bit for end in (a - bit, a)]
_LENS = 0.03 * np.array([(0, 0, 0), (1, 0.75, 2), (-1, 0.75, 2), (-1, -0.75, 2), (1, -0.75, 2)])
_LENS_ENDS = [0, 1, 0, 2, 0, 3, 0, 4, 1, 2, 2, 3, 3, 4, 4, 1]
_ARROW = Vector3(x=0.003, y=0.009, z=0.012)  # the shaft's width, and the head's width and length
_FIRST_PICKS = 3
_RANKS = {"probability": Rank.HEADLINE, "ids": Rank.MINOR}  # by namespace
_LOWEST_VIEW = np.radians(15)  # from which a hidden object must show
_GLASS, _MUTED = 0.22, 0.45  # the opacity of what would cover it, and of all else beside it


def color_for(item: SceneObject, library: Library) -> ColorRGBA:
    """In MoveIt's planning scene."""
    if item.kind == "hidden":
        return color_message(_ORANGE, alpha=0.6)
    return color_message(item.body(library).model.color, alpha=0.5 if item.size else 1.0)


class _Line(NamedTuple):
    """Of a label."""

    namespace: str
    text: str
    color: Color


class Markers:
    """Meshes go as triangle lists, since RViz may run on a machine without our files."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._corners: dict[str, list[Point]] = {}

    def message(self, header: Header, scene: Scene, fixtures: Sequence[Box] = ()) -> MarkerArray:
        # Only this marker has the empty namespace, in which it clears all the others.
        markers = [Marker(header=header, action=Marker.DELETEALL)]
        bodies = {item.id: item.body(self._library) for item in scene.objects}
        drawn = [
            *self._objects(scene, bodies),
            *self._doubts(scene),
            *_labels(scene, bodies),
            *_arrows(scene, bodies),
            *_cell(scene, fixtures),
        ]
        for number, marker in enumerate(drawn):
            marker.header, marker.id = header, number
        return MarkerArray(markers=markers + drawn)

    def _objects(self, scene: Scene, bodies: Mapping[str, Body]) -> Iterator[Marker]:
        """The hidden ones are solid, and show through the rest."""
        up, hidden = _axes(scene)[:, 2], [bodies[item.id] for item in scene.hidden]
        for item in scene.objects:
            body = bodies[item.id]
            if item.kind == "hidden":
                color = color_message(_ORANGE)
            elif hidden:
                covers = any(_may_cover(body, other, up) for other in hidden)
                pale = (1 + np.array(body.model.color)) / 2
                color = color_message(pale, _GLASS if covers else _MUTED)
            else:
                color = color_for(item, self._library)
            yield self._shape(item.kind, item, color)

    def _doubts(self, scene: Scene) -> Iterator[Marker]:
        for number, alternative in enumerate(scene.alternatives, start=1):
            color = color_message(_VIOLET, alpha=0.1 + alternative.weight)
            for item in alternative.unlike(scene):
                yield self._shape(f"alternative_{number}", item, color)
        if scene.hidden_occupancy and len(scene.hidden_occupancy.centres):
            yield _cubes(scene.hidden_occupancy)
        if view := scene.next_view:
            yield _lines("next_view", view.world_from_camera, _LENS[_LENS_ENDS], _CYAN, 0.001)

    def _shape(self, namespace: str, item: SceneObject, color: ColorRGBA) -> Marker:
        if item.size:
            scale = vector_message(np.array(item.size))
            return _marker(namespace, Marker.CUBE, item.world_from_object, color, scale=scale)
        if item.class_name not in self._corners:
            mesh = self._library[item.class_name].coarse_mesh
            self._corners[item.class_name] = point_messages(mesh.vertices[mesh.faces.ravel()])
        looks = {"scale": Vector3(x=1.0, y=1.0, z=1.0), "points": self._corners[item.class_name]}
        return _marker(namespace, Marker.TRIANGLE_LIST, item.world_from_object, color, **looks)


def _axes(scene: Scene) -> Matrix3:
    """Level, and otherwise as near to the world's as can be."""
    floor = np.eye(4) if scene.world_from_table is None else scene.world_from_table
    return axes_around(floor[:3, 2], np.eye(3)[0])


def _vertices(body: Body) -> Points:
    return transform(body.pose, body.model.coarse_mesh.vertices)


def _may_cover(body: Body, hidden: Body, up: Vector) -> bool:
    """Whether it rises into the cone of the views from which the hidden one must show."""
    rays = _vertices(body) - hidden.centre
    return bool((rays @ up > np.sin(_LOWEST_VIEW) * np.linalg.norm(rays, axis=1)).any())


def _labels(scene: Scene, bodies: Mapping[str, Body]) -> Iterator[Marker]:
    texts = {item.id: _label_of(item, scene) for item in scene.objects if not item.fixed}
    if not texts:
        return
    heap = np.vstack([_vertices(bodies[name]) for name in texts])
    labels = [
        Label(
            bodies[name].centre,
            [line.text for line in lines],
            _RANKS.get(lines[0].namespace, Rank.PLAIN),
        )
        for name, lines in texts.items()
    ]
    for lines, place in zip(texts.values(), lay_out(labels, heap, _axes(scene)), strict=True):
        namespace, _, color = lines[0]
        yield _lines(namespace, np.eye(4), place.leader, color, place.height / 24)
        for line, centre in zip(lines, place.lines, strict=True):
            yield _text(line, centre, place.height * (0.65 if line.namespace == "classes" else 1))


def _label_of(item: SceneObject, scene: Scene) -> list[_Line]:
    if item.kind == "hidden":
        lines = [_Line("probability", f"{item.id}  {item.probability:.0%}", _ORANGE)]
        if item.size:
            sides = " x ".join(f"{100 * side:.0f}" for side in item.size)
            lines.append(_Line("classes", f"a box of {sides} cm", _WHITE))
        elif classes := ", ".join(likeliest_classes(item)):
            lines.append(_Line("classes", classes, _WHITE))
        return lines
    place = scene.pick_order.index(item.id) + 1 if item.id in scene.pick_order else None
    text = f"{place}  {item.id}" if place else item.id
    if item.unexplained:
        return [_Line("unexplained", f"{text}  unexplained", _RED)]
    if place and place <= _FIRST_PICKS:
        return [_Line("pick_order", text, _pick_color(item))]
    return [_Line("ids", text, _GREY)]


def _pick_color(item: SceneObject) -> Color:
    return _GREEN if (item.disturbs or 0) < SAFE else _YELLOW


def _arrows(scene: Scene, bodies: Mapping[str, Body]) -> Iterator[Marker]:
    for supporter, supported, probability in scene.supports:
        ends = np.array([bodies[supporter].centre, bodies[supported].centre])
        yield _arrow("supports", ends, color_message(_WHITE, alpha=probability))
    for place, item in enumerate(map(scene.__getitem__, scene.pick_order)):
        if item.lift is not None:
            ends = bodies[item.id].centre + np.outer([0, DISTANCE], item.lift)
            namespace = "lifts" if place < _FIRST_PICKS else "later_lifts"
            yield _arrow(namespace, ends, color_message(_pick_color(item)))


def _arrow(namespace: str, ends: Points, color: ColorRGBA) -> Marker:
    looks = {"scale": _ARROW, "points": point_messages(ends)}
    return _marker(namespace, Marker.ARROW, np.eye(4), color, **looks)


def _cell(scene: Scene, fixtures: Sequence[Box]) -> Iterator[Marker]:
    """Lines only, so that nothing of the heap is covered."""
    if scene.world_from_table is not None:
        along_y = np.array([(x, y, 0) for x in _FLOOR_LINES for y in _FLOOR_LINES[[0, -1]]])
        ends = np.vstack([along_y, along_y[:, [1, 0, 2]]])
        yield _lines("floor", scene.world_from_table, ends, _MOSS, 0.0007)
    if scene.region:
        yield _lines("region", np.eye(4), scene.region.corners[_EDGE_ENDS], _BLUE, 0.003)
    if fixtures:
        ends = np.vstack([box.corners[_EDGE_ENDS] for box in fixtures])
        yield _lines("fixtures", np.eye(4), ends, _GREY, 0.001)


def _lines(namespace: str, pose: Pose, ends: Points, rgb: Color, width: float) -> Marker:
    looks = {"scale": Vector3(x=width), "points": point_messages(ends)}
    return _marker(namespace, Marker.LINE_LIST, pose, color_message(rgb), **looks)


def _text(line: _Line, place: Vector, height: float) -> Marker:
    # x is the width of a space, which RViz 2 would otherwise make 0.6 m.
    looks = {"scale": Vector3(x=0.4 * height, z=height), "text": line.text}
    pose, color = make_pose(translation=place), color_message(line.color)
    return _marker(line.namespace, Marker.TEXT_VIEW_FACING, pose, color, **looks)


def _cubes(grid: Occupancy) -> Marker:
    side = 0.5 * grid.voxel  # with gaps, through which the objects show
    return _marker(
        "hidden_occupancy",
        Marker.CUBE_LIST,
        grid.world_from_grid,
        color_message(_VIOLET),
        scale=Vector3(x=side, y=side, z=side),
        points=point_messages(grid.centres),
        colors=[color_message(_VIOLET, alpha) for alpha in grid.probabilities.tolist()],
    )


def _marker(namespace: str, kind: int, pose: Pose, color: ColorRGBA, **looks: Any) -> Marker:
    return Marker(ns=namespace, type=kind, pose=pose_message(pose), color=color, **looks)
