"""The active node's loop: the newest capture goes to a worker, and its answer to the topics."""

import math
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from rclpy.node import Node

from hidden_support_ros.errors import InputError
from hidden_support_ros.inputs.capture import Capture
from hidden_support_ros.memory import Memory
from hidden_support_ros.pipeline import Pipeline
from hidden_support_ros.ros.answer import CALIBRATION, Answer, Question, answer_for
from hidden_support_ros.ros.config import NodeConfig
from hidden_support_ros.ros.health import Meter, Status
from hidden_support_ros.ros.inputs import Inputs
from hidden_support_ros.ros.outputs import Outputs
from hidden_support_ros.ros.process import every, until
from hidden_support_ros.ros.scene_reader import SceneReader
from hidden_support_ros.ros.transforms import Transforms

_Result = TypeVar("_Result")

TICK = 0.1  # seconds between looks for new publishers and late transforms


class AnswerLoop:
    """Only `answer_for` and drawing run on the worker; all but the memory is the executor's."""

    def __init__(
        self,
        node: Node,
        config: NodeConfig,
        pipeline: Pipeline,
        transforms: Transforms | None,
        reader: SceneReader,
        on_answer: Callable[[Answer], None],
    ) -> None:
        """`on_answer` gets only the answers that a planner may rely on."""
        self._node, self._config, self._pipeline = node, config, pipeline
        self._reader, self._on_answer = reader, on_answer
        self._inputs = Inputs(node, config, transforms, self._advance)
        self._outputs = Outputs(node, config, pipeline.library)
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="imagine")
        self._answering: Future[Answer] | None = None
        self._void: Future[Answer] | None = None  # it began before the memory was emptied
        self._drawing: Future[None] | None = None
        self._started, self._answered = Meter(), Meter()
        self._latest: Answer | None = None
        self.question: Question | None = None  # the last one tried, even if it failed
        self._memory, self._remembered_in = Memory(), (0, "")
        self._latency = 0.0
        self._is_late = False  # whether the camera lagged when the last answer was given
        self._failure = ""  # of the last frame
        self._failures = 0
        self._requests, self._asked_at = 0, 0.0  # how many wait, and since when the last does
        self._closed = False
        self._job_done = node.create_guard_condition(self._advance)
        self._timer = every(node, TICK, self._tick)

    def close(self) -> None:
        self._closed = True
        self._worker.shutdown(cancel_futures=True)
        self._node.destroy_timer(self._timer)
        self._node.destroy_guard_condition(self._job_done)
        self._inputs.close()
        self._outputs.erase()
        self._outputs.close()

    async def next_answer(self) -> Answer:
        """The answer to a frame taken after this call. Raises `InputError` if none comes."""
        await self._reader.read()
        self._asked_at, timeout = time.monotonic(), self._config.request_timeout
        self._requests += 1
        await until(self._node, lambda: self._closed or self._fresh() is not None, timeout)
        self._requests -= 1
        if self._closed:
            raise InputError("the node was deactivated")
        if (answer := self._fresh()) is None:
            raise InputError(f"no new frame was answered in {timeout:g} s: {self._hindrance()}")
        if answer.is_inconclusive:
            raise InputError(
                f"{answer.summary}; the planning scene is left alone; stamp {answer.stamp}"
            )
        return answer

    def forget(self) -> None:
        """Everything, and the frame that is being answered with it. No id is used again."""
        self._memory = Memory(ids_after=self._memory)
        self._void, self._latest = self._answering, None
        self._outputs.erase()

    def fixtures_status(self) -> Status:
        return self._reader.status(self._latest.verdicts if self._latest else {})

    def robot_status(self) -> Status:
        return self._inputs.robot_status()

    def calibration_status(self) -> Status:
        metres, radians = self._memory.misalignment
        values = {
            "misalignment (mm)": f"{1000 * metres:.1f}",
            "misalignment (degrees)": f"{math.degrees(radians):.2f}",
        }
        if error := dict(self._latest.scene.warnings if self._latest else ()).get(CALIBRATION):
            return Status("WARN", error, values)
        return Status("OK", "no steady misalignment between views", values)

    def status(self) -> Status:
        depth, masks, latest = self._inputs.depth.meter, self._inputs.awaited, self._latest
        codes = [notice.code for notice in latest.scene.warnings] if latest else []
        values: dict[str, object] = {
            "depth rate (Hz)": f"{depth.rate():.1f}",
            "segmentation rate (Hz)": f"{masks.image_topic.meter.rate() if masks else 0:.1f}",
            "answer rate (Hz)": f"{self._answered.rate():.1f}",
            "latency (ms)": f"{self._latency * 1000:.0f}",
            "frames answered": self._answered.count,
            "frames failed": self._failures,
            "frames dropped": depth.count - self._started.count,
            "camera clock": "shared" if self._inputs.clock.is_shared else "other",
            "masks": self._config.masks,
            "label names from": masks.source if masks else "",
            "colour received": bool(latest and latest.frame.color is not None),
            "warnings": ", ".join(codes),
            "device": self._pipeline.device,
        }
        patience = self._config.sync.max_delay + 1 / self._config.max_rate
        if self._failure and self._started.idle() <= patience:
            return Status("ERROR", self._failure, {"state": "failed"} | values)
        if latest is None:
            return Status("WARN", self._hindrance(), {"state": "waiting"} | values)
        if (idle := self._answered.idle()) > patience:
            cause = f"the last answer is {idle:.0f} s old: {self._hindrance()}"
            return Status("WARN", cause, {"state": "stale"} | values)
        if self._is_late or self._inputs.clock.is_late:
            return Status("WARN", self._hindrance(), {"state": "stale"} | values)
        if codes:
            state = "inconclusive" if latest.is_inconclusive else "incomplete"
            return Status("WARN", latest.summary, {"state": state} | values)
        state = "answering" if latest.scene.objects else "empty"
        return Status("OK", latest.summary, {"state": state} | values)

    def _fresh(self) -> Answer | None:
        """The latest answer, if it will do for the last call."""
        latest, is_live = self._latest, self._inputs.clock.is_live and not self._is_late
        return latest if latest and is_live and latest.capture.taken_at >= self._asked_at else None

    def _hindrance(self) -> str:
        causes = "; ".join(filter(None, [self._inputs.missing(), self._failure]))
        return causes or ("working on a frame" if self._answering else "waiting for a new frame")

    def _tick(self) -> None:
        self._inputs.follow()
        self._outputs.target_topic.follow()
        self._reader.poll()
        self._advance()

    def _advance(self) -> None:
        """Collect what the worker has finished, and give it the newest capture if it is free."""
        if self._closed:
            return
        if self._answering and self._answering.done():
            job, self._answering = self._answering, None
            if job is not self._void:
                self._collect(job)
        if self._drawing and self._drawing.done():
            drawing, self._drawing = self._drawing, None
            drawing.result()
        is_due = self._started.idle() >= 1 / self._config.max_rate
        is_free = not (self._answering or self._drawing or self._reader.is_awaited)
        is_asked = self._requests and not self._fresh()
        capture = self._inputs.take() if is_free and (is_due or is_asked) else None
        # A call lifts the limit on the rate, but only for a frame that can answer it.
        if capture and (is_due or capture.taken_at >= self._asked_at):
            self._started.tick()
            capture = replace(capture, carried=self._reader.carried(capture.header))
            self.question = Question(capture, self._reader.placed(capture.header))
            self._answering = self._submit(
                answer_for, self.question, self._pipeline, self._config, self._memory_for(capture)
            )

    def _memory_for(self, capture: Capture) -> Memory | None:
        """A memory is void after a jump back in time, or in another frame of reference."""
        setting = (self._inputs.restarts, capture.header.frame_id)
        if setting != self._remembered_in:
            self._memory, self._remembered_in = Memory(ids_after=self._memory), setting
        self._memory.forget(self._reader.taken(capture.taken_at))
        return self._memory if self._config.memory else None

    def _submit(self, work: Callable[..., _Result], *arguments: object) -> Future[_Result]:
        job = self._worker.submit(work, *arguments)
        job.add_done_callback(lambda _: self._job_done.trigger())
        return job

    def _collect(self, job: Future[Answer]) -> None:
        try:
            answer = job.result()
            self._outputs.publish(answer)
        except Exception as error:
            self._failures += 1
            expected = isinstance(error, InputError)
            self._failure = f"bad frame: {error}" if expected else f"internal error: {error!r}"
            details = self._failure if expected else traceback.format_exc()
            self._node.get_logger().error(details, throttle_duration_sec=5)
            return
        self._answered.tick()
        self._latest, self._failure = answer, ""
        self._latency = time.monotonic() - answer.capture.taken_at
        self._is_late = self._inputs.clock.is_late
        if answer.scene.warnings:
            self._node.get_logger().warning(answer.summary, throttle_duration_sec=30)
        if not (self._is_late or answer.is_inconclusive):
            self._on_answer(answer)
        self._drawing = self._submit(self._outputs.draw, answer)
