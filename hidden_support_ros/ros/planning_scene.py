"""When the planning scene changes, and whether it has."""

import time
from collections.abc import Iterable

import numpy as np
from moveit_msgs.msg import CollisionObject, PlanningScene
from rclpy.node import Node
from std_msgs.msg import Header

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.objects.library import Library
from hidden_support_ros.ros.answer import Answer
from hidden_support_ros.ros.config import PlanningSceneConfig
from hidden_support_ros.ros.grasps import Grasps
from hidden_support_ros.ros.health import Status
from hidden_support_ros.ros.move_group import MoveGroup, Peers, Reading
from hidden_support_ros.ros.obstacles import Obstacles, SceneEntry
from hidden_support_ros.ros.process import every, until
from hidden_support_ros.ros.transforms import Transforms

TICK = 0.25  # seconds between looks for move_group
MAX_RETRY_DELAY = 30.0  # seconds
CARRIED = 0.02  # metres or radians by which only the robot would have moved an obstacle


class PlanningSceneKeeper:
    """Holds the obstacles that MoveIt should have, and reconciles until it has them."""

    def __init__(
        self,
        node: Node,
        config: PlanningSceneConfig,
        library: Library,
        move_group: MoveGroup,
        transforms: Transforms | None,
    ) -> None:
        self._node, self._config, self._library = node, config, library
        self._move_group, self._transforms = move_group, transforms
        self._latest: Obstacles | None = None  # what the camera shows
        self._wanted: Obstacles | None = None  # what MoveIt should have
        self._settled = False  # whether `_wanted` was sent or asked for, and so stays
        self._sent: dict[str, CollisionObject] = {}  # what MoveIt had after our last change
        self._peers = Peers()
        self._ever_heard = False
        self._discovered_by = time.monotonic() + config.timeout
        self._pending = False  # whether `_wanted` needs another attempt
        self._begun = self._finished = 0  # attempts, one at a time
        self._retry_at = self._retry_delay = 0.0
        self._failure = ""
        self.grasps = Grasps(node, config.id_prefix)
        self._timer = every(node, TICK, self._advance)

    def close(self) -> None:
        """Leaves the obstacles where they are: the planner may still be moving among them."""
        self._node.destroy_timer(self._timer)
        self.grasps.close()
        self._wanted = None

    async def read(self, with_world: bool = True) -> Reading | None:
        """Also notes what the robot has picked up. Raises `TimeoutError`."""
        sent = self._sent
        reading = await self._move_group.read(self._config.timeout, with_world)
        if reading:
            is_current = self._sent is sent  # no change of ours crossed the reading
            moved = self._carried_off(reading) if is_current else []
            self.grasps.read((body.id for body in reading.attached), moved)
        return reading

    def offer(self, answer: Answer) -> None:
        """Take note of a streamed answer, and send it if the settings say so."""
        self._latest = self._obstacles_of(answer)
        updates = self._config.updates
        if updates == "never":
            return
        if not self._settled or (updates == "continuous" and self._out_of_date()):
            self._wanted, self._pending = self._latest, True
            self._advance()

    async def send(self, answer: Answer) -> tuple[bool, str]:
        """Whether the planning scene can be relied on, and what became of it."""
        if self._config.updates == "never":
            return True, "the planning scene is left alone"
        await self._discovery()
        done, report = await self._insist(self._obstacles_of(answer))
        return done or not self._ever_heard, report  # a robot without MoveIt has not failed

    async def clear(self) -> tuple[bool, str]:
        await self._discovery()
        return await self._insist(Obstacles(Header(), (), self._library))

    async def start_over(self) -> tuple[bool, str]:
        """Clear, and send the next answer by itself, as the first one was."""
        self._latest = None
        if self._config.updates == "never":
            return True, "the planning scene is left alone"
        done, report = await self.clear()
        self._settled = False
        return done or not self._ever_heard, report

    def status(self) -> Status:
        if self._config.updates == "never" and self._wanted is None:
            return Status("OK", "left alone: planning_scene.updates is never")
        if not self._peers.listening:
            return Status("WARN" if self._ever_heard else "OK", self._move_group.absence)
        if self._failure:
            return Status("ERROR", self._failure)
        if self._wanted is None:
            return Status("WARN", "waiting for the first answer")
        if self._config.updates == "on_request" and self._out_of_date():
            return Status("WARN", "out of date; call ~/imagine")
        idle = self._begun == self._finished and not self._pending
        return Status("OK", "up to date" if idle else "being updated")

    def _out_of_date(self) -> bool:
        latest, wanted = self._latest, self._wanted
        return bool(latest and wanted and not wanted.matches(latest, self._config.tolerance))

    async def _discovery(self) -> None:
        """Just after a start, a MoveIt that is running may not have been heard from yet."""
        if (left := self._discovered_by - time.monotonic()) > 0 and not self._peers.appliers:
            await until(self._node, lambda: bool(self._move_group.peers().appliers), left)

    async def _insist(self, obstacles: Obstacles) -> tuple[bool, str]:
        """Send now, and wait for the outcome. What cannot be sent now is sent later."""
        self._pending = True
        self._wanted, self._settled, self._retry_at = obstacles, True, 0.0
        attempt = self._begun + 1
        self._advance()
        if not self._peers.listening:
            return False, f"the planning scene was not updated: {self._move_group.absence}"
        # An attempt makes up to three calls, and another attempt may be ahead of ours.
        if not await until(self._node, lambda: self._finished >= attempt, 6 * self._config.timeout):
            return False, "the planning scene was not updated: MoveIt did not reply"
        if self._failure:
            return False, f"the planning scene was not updated: {self._failure}"
        if self._peers.appliers:
            return True, "MoveIt has confirmed the planning scene"
        return True, "the planning scene was published, which nothing confirms"

    def _advance(self) -> None:
        before, self._peers = self._peers, self._move_group.peers()
        self._ever_heard |= self._peers.listening
        if self._wanted is None or not self._peers.listening:
            return
        if self._peers.joined_since(before):
            self._pending, self._retry_at = True, 0.0
            self._doubt_what_was_sent()
        if self._pending and self._begun == self._finished and time.monotonic() >= self._retry_at:
            self._pending, self._settled = False, True
            self._begun += 1
            assert self._node.executor is not None  # it is running this callback
            self._node.executor.create_task(self._attempt, self._wanted)

    async def _attempt(self, obstacles: Obstacles) -> None:
        try:
            await self._reconcile(obstacles)
            self._failure, self._retry_delay = "", 0.0
        except Exception as error:
            self._failure, self._pending = str(error), True
            self._retry_delay = min(2 * self._retry_delay or 1.0, MAX_RETRY_DELAY)
            self._retry_at = time.monotonic() + self._retry_delay
            self._node.get_logger().error(f"planning scene: {error}")
        self._finished += 1
        self._advance()

    async def _reconcile(self, obstacles: Obstacles) -> None:
        header, reading = obstacles.header, await self.read()
        worlds = reading.worlds if reading else []
        if not (reading and reading.is_whole):  # move_group may be the one that was silent
            worlds.append(list(self._sent.values()))
        entries = [self._entries(world, header) for world in worlds]
        held = self._entries(reading.attached if reading else [], header)
        diff = obstacles.diff(self._config.id_prefix, entries, held)
        present = {name: entry.body for world in entries for name, entry in world.items()}
        self._sent = sent = present | {body.id: body for body in diff.world.collision_objects}
        if diff.world.collision_objects:
            self._doubt_what_was_sent()  # until there is a reply
            await self._apply(diff, header.frame_id)
        self._sent = {n: body for n, body in sent.items() if body.operation == CollisionObject.ADD}

    async def _apply(self, diff: PlanningScene, frame_id: str) -> None:
        """MoveIt refuses to remove only what it lacks, so after a refusal the additions decide."""
        timeout, changes = self._config.timeout, diff.world.collision_objects
        additions = [body for body in changes if body.operation == CollisionObject.ADD]
        if await self._move_group.apply(diff, timeout):
            return
        diff.world.collision_objects = additions
        if len(additions) == len(changes) or not await self._move_group.apply(diff, timeout):
            hint = f"; does it know the frame {frame_id!r}?" if additions else ""
            raise RuntimeError(f"MoveIt refused a part of the change{hint}")

    def _obstacles_of(self, answer: Answer) -> Obstacles:
        """What has once been seen is an obstacle, however doubtful its pose."""
        objects = (
            item
            for item in answer.scene.objects
            if item.origin != "imagined" or item.probability >= self._config.min_probability
        )
        return Obstacles(answer.capture.header, tuple(objects), self._library)

    def _carried_off(self, reading: Reading) -> list[str]:
        """Our objects that are in MoveIt's world, but not where we put them."""
        header = Header(frame_id=self._wanted.header.frame_id if self._wanted else "")
        worlds = [self._entries(world, header) for world in reading.worlds]
        moved = []
        for name, entry in self._entries(self._sent.values(), header).items():
            if (sent := entry.pose) is None:
                continue
            poses = [p for w in worlds if name in w and (p := w[name].pose) is not None]
            if poses and min(np.abs(pose - sent).max() for pose in poses) > CARRIED:
                moved.append(name)
        return moved

    def _entries(self, bodies: Iterable[CollisionObject], header: Header) -> dict[str, SceneEntry]:
        ours = (body for body in bodies if body.id.startswith(self._config.id_prefix))
        return {body.id: SceneEntry(body, self._frame_of(body, header)) for body in ours}

    def _doubt_what_was_sent(self) -> None:
        """The ids may be there, but with no shape to match, each is sent or removed again."""
        self._sent = {name: CollisionObject(id=name) for name in self._sent}

    def _frame_of(self, body: CollisionObject, header: Header) -> Pose | None:
        """The pose of a body's frame in ours when the picture was taken, if it is known."""
        if not (body.header.frame_id and header.frame_id):
            return None
        if body.header.frame_id == header.frame_id:
            return np.eye(4)
        if not self._transforms:
            return None
        try:
            return self._transforms.lookup(header, body.header.frame_id)
        except InputError:
            return None
