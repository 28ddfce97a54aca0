"""Running a node: one thread for all callbacks, which wait without blocking it."""

import gc
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable

import rclpy
from rclpy.clock import Clock, ClockType, JumpHandle, JumpThreshold
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from rclpy.timer import Timer

from hidden_support_ros.errors import InputError

POLL_PERIOD = 0.02  # seconds
STOP_LATENCY = 0.25  # seconds


def every(node: Node, period: float, callback: Callable[[], None]) -> Timer:
    """A timer in real time, which keeps going while simulated time stands still."""
    return node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def on_jump_back(node: Node, callback: Callable[[], None]) -> JumpHandle:
    """Call back when the node's clock jumps back or changes source. Keep the handle."""
    any_jump_back = JumpThreshold(
        min_forward=None, min_backward=Duration(nanoseconds=-1), on_clock_change=True
    )
    return node.get_clock().create_jump_callback(any_jump_back, post_callback=lambda _: callback())


async def until(node: Node, condition: Callable[[], bool], timeout: float) -> bool:
    """Let other callbacks run until the condition holds. False if time runs out first."""
    deadline = time.monotonic() + timeout
    over = Future(executor=node.executor)

    def check() -> None:
        if not over.done() and (condition() or time.monotonic() > deadline):
            over.set_result(None)

    timer = every(node, POLL_PERIOD, check)
    try:
        await over
    finally:
        node.destroy_timer(timer)
    return condition()


def run(make_node: Callable[[], Node]) -> None:
    """Spin a node until SIGINT or SIGTERM. Bad settings exit 2 with one line."""
    # Start-up may take a minute and has changed nothing yet. Numba's compiler would swallow
    # a KeyboardInterrupt.
    _on_stop(lambda *_: os._exit(0))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make_node()
        gc.freeze()  # or each full collection would pause for 0.1 s over PyTorch and Numba
        _spin(node)
        node.destroy_node()
    except InputError as error:
        get_logger("hidden_support_ros").fatal(str(error))
        sys.exit(2)
    finally:
        rclpy.shutdown()


def _spin(node: Node) -> None:
    stop_signals: list[int] = []
    _on_stop(lambda number, _: stop_signals.append(number))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not stop_signals:
        try:
            executor.spin_once(timeout_sec=STOP_LATENCY)
        except Exception:
            # rclpy raises for other nodes' mistakes too, such as an invalid lifecycle request.
            node.get_logger().error(traceback.format_exc(), throttle_duration_sec=5)
    _on_stop(signal.SIG_IGN)  # under `ros2 launch`, one Ctrl-C arrives twice


def _on_stop(handler: Callable[..., None] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
