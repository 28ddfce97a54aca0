"""A scene as RViz markers. Each kind of thing has a namespace, which RViz can switch off."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from hidden_support_ros._util.arrays import Floats, Points, Pose, Vector
from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.box import Box
from hidden_support_ros.objects.library import Library
from hidden_support_ros.picture.subject import likeliest_classes
from hidden_support_ros.ros.messages import (
    color_message,
    point_messages,
    pose_message,
    vector_message,
)
from hidden_support_ros.scene import Occupancy, Scene, SceneObject

_ORANGE, _VIOLET, _WHITE = (1.0, 0.45, 0.1), (0.6, 0.4, 1.0), (1.0, 1.0, 1.0)
_GREEN, _RED = (0.3, 0.9, 0.4), (1.0, 0.25, 0.2)
_BLUE, _GREY = (0.25, 0.55, 1.0), (0.7, 0.7, 0.7)
_FLOOR_LINES = np.linspace(-0.4, 0.4, 17)  # metres from the floor's origin, under the heap
# Corners are numbered by three bits, and those of an edge differ in one.
_EDGE_ENDS = [end for a in range(8) for bit in (1, 2, 4) if a & bit for end in (a - bit, a)]
_TEXT_HEIGHT = 0.03
_ARROW = Vector3(x=0.004, y=0.012, z=0.015)  # the shaft's width, and the head's width and length


def color_for(item: SceneObject, library: Library) -> ColorRGBA:
    if item.kind == "hidden":
        return color_message(_ORANGE, alpha=0.6)
    return color_message(item.body(library).model.color, alpha=0.5 if item.size else 1.0)


class Markers:
    """Meshes go as triangle lists, since RViz may run on a machine without our files."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._corners: dict[str, list[Point]] = {}

    def message(self, header: Header, scene: Scene, fixtures: Sequence[Box] = ()) -> MarkerArray:
        # Only this marker has the empty namespace, in which it clears all the others.
        markers = [Marker(header=header, action=Marker.DELETEALL)]
        for number, marker in enumerate(
            [
                *self._objects(scene),
                *self._doubts(scene),
                *self._supports(scene),
                *_cell(scene, fixtures),
            ]
        ):
            marker.header, marker.id = header, number
            markers.append(marker)
        return MarkerArray(markers=markers)

    def _objects(self, scene: Scene) -> Iterator[Marker]:
        line = (
            _TEXT_HEIGHT
            * (np.eye(4) if scene.world_from_table is None else scene.world_from_table)[:3, 2]
        )
        for item in scene.objects:
            centre = self._centre(item)
            yield self._shape(item.kind, item, color_for(item, self._library))
            if item.kind == "hidden":
                yield _text("probability", centre, f"{item.probability:.0%}")
            if item.classes:
                yield _text("classes", centre - line, "\n".join(likeliest_classes(item)), size=0.4)
            if item.unexplained:
                yield _text("unexplained", centre + 3 * line, "unexplained", _RED, size=0.6)
            if item.id in scene.pick_order:
                place = scene.pick_order.index(item.id) + 1
                yield _text("pick_order", centre + 2 * line, str(place), _GREEN)

    def _doubts(self, scene: Scene) -> Iterator[Marker]:
        for number, alternative in enumerate(scene.alternatives, start=1):
            color = color_message(_VIOLET, alpha=0.1 + alternative.weight)
            for item in alternative.unlike(scene):
                yield self._shape(f"alternative_{number}", item, color)
        if scene.hidden_occupancy and len(scene.hidden_occupancy.centres):
            yield _cubes(scene.hidden_occupancy)

    def _supports(self, scene: Scene) -> Iterator[Marker]:
        for supporter, supported, probability in scene.supports:
            ends = point_messages(
                np.array([self._centre(scene[i]) for i in (supporter, supported)])
            )
            color = color_message(_WHITE, alpha=probability)
            yield _marker("supports", Marker.ARROW, np.eye(4), color, scale=_ARROW, points=ends)

    def _shape(self, namespace: str, item: SceneObject, color: ColorRGBA) -> Marker:
        if item.size:
            scale = vector_message(np.array(item.size))
            return _marker(namespace, Marker.CUBE, item.world_from_object, color, scale=scale)
        if item.class_name not in self._corners:
            mesh = self._library[item.class_name].coarse_mesh
            self._corners[item.class_name] = point_messages(mesh.vertices[mesh.faces.ravel()])
        looks = {"scale": Vector3(x=1.0, y=1.0, z=1.0), "points": self._corners[item.class_name]}
        return _marker(namespace, Marker.TRIANGLE_LIST, item.world_from_object, color, **looks)

    def _centre(self, item: SceneObject) -> Floats:
        return item.body(self._library).centre


def _cell(scene: Scene, fixtures: Sequence[Box]) -> Iterator[Marker]:
    """Lines only, so that nothing of the heap is covered."""
    if scene.world_from_table is not None:
        along_y = np.array([(x, y, 0) for x in _FLOOR_LINES for y in _FLOOR_LINES[[0, -1]]])
        ends = np.vstack([along_y, along_y[:, [1, 0, 2]]])
        yield _lines("floor", scene.world_from_table, ends, _GREEN, 0.001)
    if scene.region:
        yield _lines("region", np.eye(4), scene.region.corners[_EDGE_ENDS], _BLUE, 0.003)
    if fixtures:
        ends = np.vstack([box.corners[_EDGE_ENDS] for box in fixtures])
        yield _lines("fixtures", np.eye(4), ends, _GREY, 0.001)


def _lines(
    namespace: str, pose: Pose, ends: Points, rgb: tuple[float, ...], width: float
) -> Marker:
    looks = {"scale": Vector3(x=width), "points": point_messages(ends)}
    return _marker(namespace, Marker.LINE_LIST, pose, color_message(rgb), **looks)


def _text(
    namespace: str, place: Vector, text: str, rgb: tuple[float, ...] = _WHITE, size: float = 1.0
) -> Marker:
    looks = {"scale": Vector3(z=size * _TEXT_HEIGHT), "text": text}
    pose = make_pose(translation=place)
    return _marker(namespace, Marker.TEXT_VIEW_FACING, pose, color_message(rgb), **looks)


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
