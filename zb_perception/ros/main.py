"""The node's process."""

import signal
import time

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from zb_perception.errors import ZbError
from zb_perception.ros import dds
from zb_perception.ros.node import PerceptionNode

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# Time for DDS to deliver the empty messages that withdraw the last result.
_FAREWELL_SECONDS = 0.1


def _spin(node: PerceptionNode) -> None:
    """Until a signal. ROS's own handlers would end the context before the node could withdraw its results."""
    received: list[int] = []
    for number in _SIGNALS:
        signal.signal(number, lambda number, _: received.append(number))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not received:
        executor.spin_once(timeout_sec=0.1)


def run(arguments: list[str]) -> None:
    dds.use_profile()
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise ZbError(f"bad ROS arguments: {error}") from error
    node = PerceptionNode()
    try:
        if node.settings.autostart:
            node.trigger_configure()
            if node.failure:
                raise ZbError(node.failure)
            if node.trigger_activate().name != "SUCCESS":
                raise ZbError("the node could not be activated")
        _spin(node)
    finally:
        node.on_deactivate()
        time.sleep(_FAREWELL_SECONDS)
        node.on_cleanup()
        node.destroy_node()
        rclpy.try_shutdown()
