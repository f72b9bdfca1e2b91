"""The output topics on ROS."""

import importlib
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from zb_perception.io.messages import serialise
from zb_perception.topics.outputs import MASK_TOPICS, TARGET_TOPICS


def ros_type(type_name: str) -> Any:
    package, _, name = type_name.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


class Publishers:
    """Reliable, which every subscriber can hear, and volatile, so that none gets an old result.

    Targets have a queue of one, so that a slow subscriber is not sent those that newer ones replace.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers = {
            topic: node.create_publisher(ros_type(type_name), f"~/{topic}", 5 if topic in MASK_TOPICS else 1)
            for topic, type_name in (MASK_TOPICS | TARGET_TOPICS).items()
        }

    def send(self, topic: str, build: Callable[[], Any]) -> None:
        """As bytes: rclpy's own messages check every field in Python on Humble."""
        if topic == "detections" or self._publishers[topic].get_subscription_count():
            self._publishers[topic].publish(bytes(serialise(build())))

    def now_ns(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
