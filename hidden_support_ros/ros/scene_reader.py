"""Reading from MoveIt the user's own objects, and what the robot carries. Nothing is written."""

import time
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import chain

from moveit_msgs.msg import CollisionObject
from rclpy.node import Node
from std_msgs.msg import Header

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.geometry.mesh import Mesh
from hidden_support_ros.objects.library import Library
from hidden_support_ros.ros.config import PlanningSceneConfig
from hidden_support_ros.ros.fixtures import Placed, Verdict
from hidden_support_ros.ros.health import Status
from hidden_support_ros.ros.move_group import MoveGroup
from hidden_support_ros.ros.planning_scene import PlanningSceneKeeper
from hidden_support_ros.ros.transforms import Transforms
from hidden_support_ros.ros.user_shapes import UserObject, meshes_of

PERIOD = 5.0  # seconds between readings
REST = 20  # times as long as a reading took, since decoding large meshes holds the executor


class SceneReader:
    """Keeps the last reading while MoveIt is away: the tote is still there."""

    def __init__(
        self,
        node: Node,
        config: PlanningSceneConfig,
        library: Library,
        move_group: MoveGroup,
        transforms: Transforms | None,
        keeper: PlanningSceneKeeper,
    ) -> None:
        self._node, self._config, self._library = node, config, library
        self._move_group, self._transforms = move_group, transforms
        self._keeper = keeper
        self._wants_fixtures = transforms is not None and "*" not in config.patterns
        self._objects: dict[str, UserObject] = {}
        self._carried: list[tuple[str, list[tuple[Mesh, Pose]]]] = []  # each with its link
        self._due_at = 0.0
        self._has_tried = False
        self._failure = ""

    @property
    def is_awaited(self) -> bool:
        """No frame should be answered before the fixtures and the robot's load are known."""
        is_behind = self._keeper.grasps.has_news or not self._has_tried
        return is_behind and self._move_group.can_be_read

    def poll(self) -> None:
        if (grasps := self._keeper.grasps).has_news:
            grasps.has_news, self._has_tried, self._due_at = False, False, 0.0
        if time.monotonic() >= self._due_at and self._move_group.can_be_read:
            self._due_at = time.monotonic() + self._config.timeout + PERIOD
            assert self._node.executor is not None  # it is running this callback
            self._node.executor.create_task(self.read)

    async def read(self) -> None:
        if not self._move_group.can_be_read:
            return
        rest, began = PERIOD, time.monotonic()
        try:
            if reading := await self._keeper.read(with_world=self._wants_fixtures):
                # The fullest world is the likeliest to be move_group's, so it has the last word.
                bodies = filter(self._is_users, chain(*sorted(reading.worlds, key=len)))
                self._carried = [(own.header.frame_id, meshes_of(own)) for own in reading.attached]
                found = {body.id: self._object_of(body) for body in bodies}
                if reading.is_whole:
                    self._objects, self._failure = found, ""
                    rest = max(PERIOD, REST * (time.monotonic() - began))
                else:
                    self._objects |= found
                    self._failure = "a server of get_planning_scene did not reply"
        except TimeoutError as error:
            self._failure = str(error)
        finally:
            self._has_tried, self._due_at = True, time.monotonic() + rest

    def taken(self, moment: float) -> set[str]:
        return self._keeper.grasps.taken(moment)

    def carried(self, header: Header) -> list[tuple[Mesh, Pose]]:
        """The shapes that are attached to the robot, in the header's frame at its stamp."""
        return [
            (mesh, ours_from_link @ pose)
            for link, shapes in self._carried
            if not isinstance(ours_from_link := self._pose(header, link), str)
            for mesh, pose in shapes
        ]

    def placed(self, header: Header) -> tuple[Placed, ...]:
        """Each object, and where its frame was in the header's at its stamp."""
        items = self._objects.values()
        return tuple(Placed(item, self._pose(header, item.body.header.frame_id)) for item in items)

    def status(self, verdicts: Mapping[str, Verdict]) -> Status:
        values = {name: verdict.text for name, verdict in verdicts.items()}
        faults = [f"{name} is {each.text}" for name, each in verdicts.items() if each.is_fault]
        if problems := "; ".join(filter(None, [self._failure, *faults])):
            return Status("WARN", problems, values)
        used = ", ".join(name for name, verdict in verdicts.items() if verdict.is_used)
        return Status("OK", f"from the planning scene: {used or 'none'}", values)

    def _is_users(self, body: CollisionObject) -> bool:
        is_ignored = any(fnmatchcase(body.id, pattern) for pattern in self._config.patterns)
        return not (is_ignored or body.id.startswith(self._config.id_prefix))

    def _object_of(self, body: CollisionObject) -> UserObject:
        known = self._objects.get(body.id)
        return known if known and known.body == body else UserObject(body, self._library)

    def _pose(self, header: Header, frame_id: str) -> Pose | str:
        if self._transforms is None:
            return "there is no world_frame"
        try:
            return self._transforms.lookup(header, frame_id)
        except InputError as error:
            return str(error)
