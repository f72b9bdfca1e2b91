"""A bag, published at the pace of its recording or as fast as the node answers."""

import importlib
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from sensor_msgs.msg import CompressedImage

from zb_perception.io.bags import Entry

Spin = Callable[[float], None]
_COLOUR = "/camera/color/image_raw/compressed"
_FRAME_SECONDS, _PATIENCE_SECONDS = 1 / 15, 10


def _wait(spin: Spin, end: float, until: Callable[[], bool] = bool) -> None:
    while (left := end - time.monotonic()) > 0 and not until():
        spin(min(left, 0.1))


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

    def play(self, spin: Spin, answered: Callable[[int], bool]) -> None:
        """It pauses for the answer to each frame, so that a slow computer finds the same targets as a fast one."""
        start = time.monotonic()
        for entry in self._entries:
            due = start + (entry.recorded_ns - self._entries[0].recorded_ns) / 1e9
            _wait(spin, due)
            if entry.topic != _COLOUR:
                self._publishers[entry.topic].publish(entry.serialised)
                continue
            stamp = Time.from_msg(deserialize_message(entry.serialised, CompressedImage).header.stamp).nanoseconds
            self.sent_at[stamp] = time.monotonic()
            self._publishers[entry.topic].publish(entry.serialised)
            _wait(spin, time.monotonic() + _PATIENCE_SECONDS, partial(answered, stamp))
            start += max(time.monotonic() - due - _FRAME_SECONDS, 0)
