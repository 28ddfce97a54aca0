"""When the planning scene changes, and whether it has."""

import time

import numpy as np
from moveit_msgs.msg import CollisionObject
from rclpy.node import Node
from std_msgs.msg import Header

from hidden_support_ros._util.arrays import Pose
from hidden_support_ros.errors import InputError
from hidden_support_ros.objects.library import Library
from hidden_support_ros.ros.answer import Answer
from hidden_support_ros.ros.config import PlanningSceneConfig
from hidden_support_ros.ros.health import Status
from hidden_support_ros.ros.move_group import MoveGroup, Peers
from hidden_support_ros.ros.obstacles import Obstacles, SceneEntry
from hidden_support_ros.ros.process import every, until
from hidden_support_ros.ros.transforms import Transforms

TICK = 0.25  # seconds between looks for move_group
MAX_RETRY_DELAY = 30.0  # seconds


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
        self._sent: dict[str, CollisionObject] = {}  # for where nothing serves get_planning_scene
        self._peers = Peers()
        self._ever_heard = False
        self._discovered_by = time.monotonic() + config.timeout
        self._pending = False  # whether `_wanted` needs another attempt
        self._begun = self._finished = 0  # attempts, one at a time
        self._retry_at = self._retry_delay = 0.0
        self._failure = ""
        self._timer = every(node, TICK, self._advance)

    def close(self) -> None:
        """Leaves the obstacles where they are: the planner may still be moving among them."""
        self._node.destroy_timer(self._timer)
        self._wanted = None

    def offer(self, answer: Answer) -> None:
        """Take note of a streamed answer, and send it if the settings say so."""
        least = self._config.min_probability
        objects = (o for o in answer.scene.objects if o.kind != "hidden" or o.probability >= least)
        self._latest = Obstacles(answer.capture.header, tuple(objects), self._library)
        updates = self._config.updates
        if updates == "never":
            return
        if not self._settled or (updates == "continuous" and self._out_of_date()):
            self._wanted, self._pending = self._latest, True
            self._advance()

    async def send_latest(self) -> tuple[bool, str]:
        """Whether the planning scene can be relied on, and what became of it."""
        if self._config.updates == "never" or self._latest is None:
            return True, "the planning scene is left alone"
        await self._discovery()
        done, report = await self._insist(self._latest)
        return done or not self._ever_heard, report  # a robot without MoveIt has not failed

    async def clear(self) -> tuple[bool, str]:
        await self._discovery()
        return await self._insist(Obstacles(Header(), (), self._library))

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
        self._pending |= obstacles is not self._wanted
        self._wanted, self._settled, self._retry_at = obstacles, True, 0.0
        attempt = self._begun + self._pending
        self._advance()
        if not self._peers.listening:
            return False, f"the planning scene was not updated: {self._move_group.absence}"
        # An attempt makes two calls, and another attempt may be ahead of ours.
        if not await until(self._node, lambda: self._finished >= attempt, 4 * self._config.timeout):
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
        prefix, timeout, header = self._config.id_prefix, self._config.timeout, obstacles.header
        bodies, attached = list(self._sent.values()), []
        if (scene := await self._move_group.contents(timeout)) is not None:
            bodies = scene.world.collision_objects
            attached = [entry.object for entry in scene.robot_state.attached_collision_objects]
        in_world, held = (
            {
                b.id: SceneEntry(b, self._frame_of(b, header))
                for b in group
                if b.id.startswith(prefix)
            }
            for group in (bodies, attached)
        )
        diff = obstacles.diff(prefix, in_world, held)
        changes = {body.id: body for body in diff.world.collision_objects}
        if not changes:
            return
        sent = {name: entry.body for name, entry in in_world.items()} | changes
        self._sent = sent
        self._doubt_what_was_sent()  # until there is a reply
        if not await self._move_group.apply(diff, timeout):
            adds = any(body.operation == CollisionObject.ADD for body in changes.values())
            hint = f"; does it know the frame {header.frame_id!r}?" if adds else ""
            raise RuntimeError(f"MoveIt refused a part of the change{hint}")
        self._sent = {n: body for n, body in sent.items() if body.operation == CollisionObject.ADD}

    def _doubt_what_was_sent(self) -> None:
        """The ids may be there, but with no shape to match, each is sent or removed again."""
        self._sent = {name: CollisionObject(id=name) for name in self._sent}

    def _frame_of(self, body: CollisionObject, header: Header) -> Pose | None:
        """The pose of a body's frame in ours when the picture was taken, if it is known."""
        if body.header.frame_id == header.frame_id:
            return np.eye(4)
        if not (self._transforms and body.header.frame_id and header.frame_id):
            return None
        try:
            return self._transforms.lookup(header, body.header.frame_id)
        except InputError:
            return None
