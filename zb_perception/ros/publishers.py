"""The output topics on ROS."""

import importlib
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from zb_perception.messages.cdr import Serialised, serialise
from zb_perception.pipeline.failures import FailureRecorder
from zb_perception.pipeline.loop_outputs import LOOP_TOPICS
from zb_perception.pipeline.outputs import MASK_TOPICS, TARGET_TOPICS
from zb_perception.pipeline.planner import ID_TOPICS, RESET_TOPIC


def ros_type(type_name: str) -> Any:
    """Return rclpy's class for a type name such as `sensor_msgs/msg/Image`."""
    package, _, name = type_name.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


class Publishers:
    """The node's output topics.

    They are reliable and volatile, so any subscriber can hear them and none gets an old result. Targets have a queue of
    one, so that a slow subscriber is not sent those that newer ones replace. `recorder` is given what a replay needs to
    follow the planner.
    """

    def __init__(self, node: Node, recorder: FailureRecorder | None = None) -> None:
        self._node, self._recorder = node, recorder
        self._publishers = {
            topic: node.create_publisher(ros_type(type_name), f"~/{topic}", 5 if topic in MASK_TOPICS else 1)
            for topic, type_name in (MASK_TOPICS | TARGET_TOPICS | LOOP_TOPICS | RESET_TOPIC).items()
        }

    def send(self, topic: str, build: Callable[[], Any]) -> None:
        """Publish `build()` if the topic is wanted.

        It goes as bytes, since Humble's rclpy checks every field in Python.
        """
        publisher = self._publishers[topic]
        recorder = self._recorder if topic in ID_TOPICS or topic in RESET_TOPIC else None
        if topic == "detections" or recorder or publisher.get_subscription_count():
            content = build()
            publisher.publish(data := bytes(serialise(content)))
            if recorder:
                recorder.add(f"{self._node.get_fully_qualified_name()}/{topic}", Serialised(content.__msgtype__, data))

    def now_ns(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)

    def close(self) -> None:
        """Destroy the publishers."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
