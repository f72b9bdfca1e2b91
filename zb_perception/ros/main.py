"""The node's process."""

import time

from rclpy.executors import SingleThreadedExecutor

from zb_perception.errors import ZbError
from zb_perception.ros.arguments import GivenParameters
from zb_perception.ros.node import PerceptionNode
from zb_perception.ros.process import ros_context

# Time for DDS to deliver the empty messages that withdraw the last result.
_FAREWELL_SECONDS = 0.1


def run(arguments: list[str]) -> None:
    """Run the node with these ROS arguments until SIGINT or SIGTERM."""
    given = GivenParameters(arguments[1:])
    with ros_context(arguments) as stopping:
        node, executor = PerceptionNode(given), SingleThreadedExecutor()
        try:
            if node.settings.autostart:
                node.trigger_configure()
                if node.failure:
                    raise ZbError(node.failure)
                if node.trigger_activate().name != "SUCCESS":
                    raise ZbError("the node could not be activated")
            executor.add_node(node)
            while not stopping.is_set():
                executor.spin_once(timeout_sec=0.1)
        finally:
            node.on_deactivate()
            time.sleep(_FAREWELL_SECONDS)
            node.on_cleanup()
            node.destroy_node()
