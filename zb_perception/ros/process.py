"""The start and the end of a ROS process."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.signals import SignalHandlerOptions

from zb_perception.errors import ZbError
from zb_perception.ros import dds

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE_SECONDS = 1.5


def _watch(pipe: int, stopping: threading.Event) -> None:
    """End the process soon after a signal.

    Python's own handlers wait for the main thread, which may be building an engine.
    """
    while os.read(pipe, 1)[0] not in _SIGNALS:
        pass
    stopping.set()
    time.sleep(_GRACE_SECONDS)
    os._exit(0)


@contextmanager
def ros_context(arguments: list[str]) -> Iterator[threading.Event]:
    """Initialise rclpy, and yield an event that SIGINT or SIGTERM sets.

    ROS's own handlers would end the context before the results were withdrawn.
    """
    stopping, (reading, writing) = threading.Event(), os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_watch, args=(reading, stopping), name="zb_signals", daemon=True).start()
    dds.use_profile()
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise ZbError(f"bad ROS arguments: {error}") from error
    try:
        yield stopping
    finally:
        rclpy.try_shutdown()
