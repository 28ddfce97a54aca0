"""The `imagine` lifecycle node."""

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger

from hidden_support_ros.errors import InputError
from hidden_support_ros.objects.fixtures import boxes_of_fixtures
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.ros.batches import Batches
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.health import Status, diagnostics_message
from hidden_support_ros.ros.logs import core_log_to
from hidden_support_ros.ros.loop import AnswerLoop
from hidden_support_ros.ros.move_group import MoveGroup
from hidden_support_ros.ros.parameters import Parameters
from hidden_support_ros.ros.planning_scene import PlanningSceneKeeper
from hidden_support_ros.ros.process import every
from hidden_support_ros.ros.saving import save_frame
from hidden_support_ros.ros.scene_reader import SceneReader
from hidden_support_ros.ros.transforms import Transforms

REPORT_PERIOD = 1.0  # seconds
UNCONFIGURED = Status("WARN", "not configured")
WARMING_UP = Status("WARN", "warming up; the first start compiles kernels")
INACTIVE = Status("WARN", "configured, but not active")


@dataclass(frozen=True)
class _Configured:
    """What exists between configure and cleanup."""

    config: NodeConfig
    pipeline: Pipeline
    transforms: Transforms | None
    keeper: PlanningSceneKeeper


class ImagineNode(LifecycleNode):
    """Configuring loads and warms up the pipeline; activating connects it to the camera."""

    def __init__(self) -> None:
        super().__init__("imagine")
        self._lifetime = ExitStack()
        self._lifetime.enter_context(core_log_to(self))
        self._configured: _Configured | None = None
        self._loop: AnswerLoop | None = None
        self._idle_status = UNCONFIGURED
        self._settings = Parameters(self, NodeConfig, in_use=lambda: self._configured is not None)
        self._move_group = MoveGroup(self)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        every(self, REPORT_PERIOD, self._report)
        self._looks = Batches(self, self._look)
        # A service drops the requests that overflow its queue, which by default holds ten.
        queue, group = QoSProfile(depth=1000), ReentrantCallbackGroup()
        patient = {"~/imagine": self._imagine, "~/clear": self._clear, "~/reset": self._reset}
        for name, serve in patient.items():
            self.create_service(Trigger, name, serve, qos_profile=queue, callback_group=group)
        self.create_service(Trigger, "~/save_frame", self._save_frame)
        autostart = self._settings.read().autostart
        if autostart and self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("configure", self._configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("activate", self._activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("deactivate", self._deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("clean up", self._clean_up)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("shut down", self._clean_up)

    def destroy_node(self) -> None:
        self._clean_up()
        self._lifetime.close()
        super().destroy_node()

    def _transition(self, name: str, step: Callable[[], None]) -> TransitionCallbackReturn:
        """rclpy would swallow the exception."""
        try:
            step()
        except Exception as error:
            self._idle_status = Status("ERROR", f"could not {name}: {error}")
            expected = isinstance(error, InputError)
            self.get_logger().error(
                self._idle_status.message if expected else traceback.format_exc()
            )
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        config = self._settings.read()
        transforms = self._transforms if config.world_frame else None
        self._idle_status = WARMING_UP
        self.get_logger().info(WARMING_UP.message)
        with self._reporting_meanwhile():
            boxes_of_fixtures(config.fixtures)  # refuses a bad mesh now, and caches a good one
            pipeline = Pipeline(config.without_cell())
            self.get_logger().info(f"device: {pipeline.device}")
            pipeline.warm_up()
        keeper = PlanningSceneKeeper(
            self, config.planning_scene, pipeline.library, self._move_group, transforms
        )
        self._configured = _Configured(config, pipeline, transforms, keeper)
        self._idle_status = INACTIVE

    def _activate(self) -> None:
        parts = self._configured
        assert parts is not None  # the state machine activates only a configured node
        config, pipeline, transforms = parts.config, parts.pipeline, parts.transforms
        reader = SceneReader(
            self,
            config.planning_scene,
            pipeline.library,
            self._move_group,
            transforms,
            parts.keeper,
        )
        self._loop = AnswerLoop(self, config, pipeline, transforms, reader, parts.keeper.offer)
        self.get_logger().info("active")

    def _deactivate(self) -> None:
        loop, self._loop, self._idle_status = self._loop, None, INACTIVE
        if loop:
            loop.close()

    def _clean_up(self) -> None:
        self._deactivate()
        if self._configured:
            self._configured.keeper.close()
        self._configured, self._idle_status = None, UNCONFIGURED

    @cached_property
    def _transforms(self) -> Transforms:
        """Made once: a tf2 buffer cannot be detached from its node."""
        return Transforms(self)

    async def _imagine(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        return await self._looks.result()

    async def _look(self) -> Trigger.Response:
        if not (self._configured and self._loop):
            return Trigger.Response(success=False, message=self._idle_status.message)
        keeper = self._configured.keeper
        try:
            answer = await self._loop.next_answer()
        except InputError as error:
            return Trigger.Response(success=False, message=str(error))
        success, report = await keeper.send(answer)
        message = f"{answer.summary}; {report}; stamp {answer.stamp}"
        return Trigger.Response(success=success, message=message)

    async def _clear(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not self._configured:
            return Trigger.Response(success=False, message=self._idle_status.message)
        success, report = await self._configured.keeper.clear()
        return Trigger.Response(success=success, message=report)

    async def _reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not self._configured:
            return Trigger.Response(success=False, message=self._idle_status.message)
        if self._loop:
            self._loop.forget()
        success, report = await self._configured.keeper.start_over()
        return Trigger.Response(success=success, message=f"the memory is empty; {report}")

    def _save_frame(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not (self._configured and self._loop):
            return Trigger.Response(success=False, message=self._idle_status.message)
        if (question := self._loop.question) is None:
            return Trigger.Response(success=False, message=self._loop.status().message)
        try:
            folder = save_frame(question, self._configured.config)
        except InputError as error:
            return Trigger.Response(success=False, message=str(error))
        return Trigger.Response(success=True, message=str(folder))

    def _report(self) -> None:
        misspelt = "; ".join(self._settings.misspelt)
        statuses = {
            "perception": self._loop.status() if self._loop else self._idle_status,
            "planning scene": (
                self._configured.keeper.status() if self._configured else UNCONFIGURED
            ),
            "fixtures": self._loop.fixtures_status() if self._loop else self._idle_status,
            "robot": self._loop.robot_status() if self._loop else self._idle_status,
            "calibration": self._loop.calibration_status() if self._loop else self._idle_status,
            "parameters": Status("WARN", misspelt) if misspelt else Status("OK", "all are known"),
        }
        self._diagnostics.publish(diagnostics_message(self, statuses))

    @contextmanager
    def _reporting_meanwhile(self) -> Iterator[None]:
        """Keep diagnostics going while a transition holds the executor."""
        done = threading.Event()

        def report() -> None:
            while not done.wait(REPORT_PERIOD):
                self._report()

        reporter = threading.Thread(target=report, daemon=True)
        reporter.start()
        try:
            yield
        finally:
            done.set()
            reporter.join()
