"""A bag, published at the pace of its recording."""

import importlib
import time
from collections.abc import Callable, Iterable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from sensor_msgs.msg import CompressedImage

from zb_perception.io.bags import Entry

Spin = Callable[[float], None]
_COLOUR = "/camera/color/image_raw/compressed"


class Player:
    """Its topics go into the namespace of `node`."""

    def __init__(self, node: Any, entries: list[Entry]) -> None:
        self._entries = entries
        self.sent_at: dict[int, float] = {}
        """When each colour frame was published, by its stamp."""
        self._publishers = {}
        for topic, type_name in {(entry.topic, entry.type_name) for entry in self._entries}:
            package, _, name = type_name.split("/")
            kind = getattr(importlib.import_module(f"{package}.msg"), name)
            durability = DurabilityPolicy.TRANSIENT_LOCAL if topic == "/tf_static" else DurabilityPolicy.VOLATILE
            self._publishers[topic] = node.create_publisher(
                kind, topic[1:], QoSProfile(depth=20, durability=durability)
            )

    def heard_on(self, topics: Iterable[str]) -> bool:
        return all(self._publishers[f"/{topic}"].get_subscription_count() for topic in topics)

    @staticmethod
    def wait(spin: Spin, seconds: float, until: Callable[[], bool] = bool) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and not until():
            spin(left)

    def play(self, spin: Spin) -> None:
        start = time.monotonic()
        for entry in self._entries:
            self.wait(spin, start + (entry.recorded_ns - self._entries[0].recorded_ns) / 1e9 - time.monotonic())
            if entry.topic == _COLOUR:
                stamp = deserialize_message(entry.serialised, CompressedImage).header.stamp
                self.sent_at[Time.from_msg(stamp).nanoseconds] = time.monotonic()
            self._publishers[entry.topic].publish(entry.serialised)
