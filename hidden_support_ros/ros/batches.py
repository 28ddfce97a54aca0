"""Serving many calls with one piece of work."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from rclpy.node import Node
from rclpy.task import Future

from hidden_support_ros.ros.process import until

_Result = TypeVar("_Result")


class Batches(Generic[_Result]):
    """Calls that wait together share one run of the work, which starts after the last of them."""

    def __init__(self, node: Node, work: Callable[[], Awaitable[_Result]]) -> None:
        self._node, self._work = node, work
        self._waiting: list[Future] = []
        self._is_serving = False

    async def result(self) -> _Result:
        executor = self._node.executor
        assert executor is not None  # it is running this callback
        self._waiting.append(call := Future(executor=executor))
        if not self._is_serving:
            self._is_serving = True
            executor.create_task(self._serve)
        return await call

    async def _serve(self) -> None:
        while self._waiting:
            calls, self._waiting = self._waiting, []
            try:
                result = await self._work()
            except Exception as error:
                for call in calls:
                    call.set_exception(error)
                continue
            for call in calls:
                call.set_result(result)
                # One at a time, since a client keeps only its last ten unread replies.
                await until(self._node, lambda: True, 0)
        self._is_serving = False
