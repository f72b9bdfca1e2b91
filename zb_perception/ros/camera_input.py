"""A subscription that suits whatever camera publishes on its topic."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock

# rclpy.node is the one module that offers SubscriptionEventCallbacks on both Humble and Jazzy.
from rclpy.node import Node, SubscriptionEventCallbacks
from rclpy.qos import QoSProfile, ReliabilityPolicy

from zb_perception.io.arrival import COMPRESSED, RAW, Arrival
from zb_perception.ros.publishers import ros_type

_LOOK_EVERY_SECONDS = 0.2


class CameraInput:
    """Follows the type and the reliability of the topic's publishers.

    Best effort would match every publisher, but loses most large frames from a reliable one with default DDS settings.
    """

    def __init__(self, node: Node, topic: str, on_frame: Callable[[Arrival], None], clock: Clock) -> None:
        self._node, self._name, self._on_frame = node, topic, on_frame
        self.topic: str = node.resolve_topic_name(topic)
        self.publishers = 0
        self._subscription: Any = None
        compressed = self.topic.endswith(("/compressed", "/compressedDepth"))
        self._kind = COMPRESSED if compressed else RAW, ReliabilityPolicy.RELIABLE
        self._follow_publishers()
        self._timer = node.create_timer(_LOOK_EVERY_SECONDS, self._follow_publishers, clock=clock)

    def _follow_publishers(self) -> None:
        offers = [
            info for info in self._node.get_publishers_info_by_topic(self.topic) if info.topic_type in (RAW, COMPRESSED)
        ]
        self.publishers, kind = len(offers), self._kind
        if offers:
            reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in offers)
            message_type = max(info.topic_type for info in offers)
            kind = message_type, ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        if self._subscription is not None:
            if kind == self._kind:
                return
            self._node.destroy_subscription(self._subscription)
        self._kind = kind
        self._subscription = self._node.create_subscription(
            ros_type(kind[0]),
            self._name,
            lambda serialised: self._on_frame(Arrival(serialised, kind[0], time.monotonic())),
            QoSProfile(depth=1, reliability=kind[1]),
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            raw=True,
        )

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)
