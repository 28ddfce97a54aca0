"""Objects as RViz markers."""

from collections.abc import Iterable

from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from hidden_support_ros.geometry.poses import make_pose
from hidden_support_ros.objects.library import Library
from hidden_support_ros.ros.messages import color_message, point_messages, pose_message
from hidden_support_ros.scene import SceneObject

HIDDEN_COLOR = color_message((1.0, 0.45, 0.1), alpha=0.6)
TEXT_COLOR = color_message((1.0, 1.0, 1.0))
TEXT_HEIGHT = 0.03


def color_for(item: SceneObject, library: Library) -> ColorRGBA:
    return HIDDEN_COLOR if item.kind == "hidden" else color_message(library[item.class_name].color)


class Markers:
    """Meshes go as triangle lists, since RViz may run on a machine without our files."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._corners: dict[str, list[Point]] = {}

    def message(self, header: Header, objects: Iterable[SceneObject]) -> MarkerArray:
        # Only this marker has the empty namespace, in which it clears all the others.
        markers = [Marker(header=header, action=Marker.DELETEALL)]
        for number, item in enumerate(objects):
            markers.append(self._shape(header, number, item))
            if item.kind == "hidden":
                markers.append(self._probability(header, number, item))
        return MarkerArray(markers=markers)

    def _shape(self, header: Header, number: int, item: SceneObject) -> Marker:
        if item.class_name not in self._corners:
            mesh = self._library[item.class_name].coarse_mesh
            self._corners[item.class_name] = point_messages(mesh.vertices[mesh.faces.ravel()])
        return Marker(
            header=header,
            ns=item.kind,
            id=number,
            type=Marker.TRIANGLE_LIST,
            pose=pose_message(item.world_from_object),
            scale=Vector3(x=1.0, y=1.0, z=1.0),
            color=color_for(item, self._library),
            points=self._corners[item.class_name],
        )

    def _probability(self, header: Header, number: int, item: SceneObject) -> Marker:
        centre = make_pose(translation=self._library[item.class_name].centre)
        return Marker(
            header=header,
            ns="probability",
            id=number,
            type=Marker.TEXT_VIEW_FACING,
            pose=pose_message(item.world_from_object @ centre),
            scale=Vector3(z=TEXT_HEIGHT),
            color=TEXT_COLOR,
            text=f"{item.probability:.0%}",
        )
