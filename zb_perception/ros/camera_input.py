"""A subscription that suits whatever camera publishes on its topic."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.clock import Clock

# rclpy.node is the one module that offers SubscriptionEventCallbacks on both Humble and Jazzy.
from rclpy.node import Node, SubscriptionEventCallbacks
from rclpy.qos import QoSProfile, ReliabilityPolicy

from zb_perception.io.camera_presets import CameraPreset
from zb_perception.messages.serialized_image import COMPRESSED, RAW, SerializedImage
from zb_perception.ros.publishers import ros_type

_LOOK_EVERY_SECONDS = 0.2


def input_topics(node: Node, name: str, preset: CameraPreset) -> Sequence[str]:
    """Return the candidates for the input `name`: the topic that it is remapped to, or else the preset's."""
    remapped = node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True)
    return [name] if remapped else preset.topics(name) or [name]


class CameraInput:
    """Subscribes to the first of `topics` that has a publisher, with the publishers' type and reliability.

    Best effort would match every publisher, but loses most large frames from a reliable one with default DDS settings.
    `queue` frames may wait for a busy executor.
    """

    def __init__(
        self,
        node: Node,
        topics: Sequence[str],
        on_frame: Callable[[SerializedImage], None],
        clock: Clock,
        queue: int = 1,
    ) -> None:
        self._node, self._on_frame, self._queue = node, on_frame, queue
        self._names: dict[str, str] = {node.resolve_topic_name(name): name for name in topics}
        self.topic = next(iter(self._names))
        self.candidates = " or ".join(self._names)
        self.publishers = 0
        self._subscription: Any = None
        compressed = self.topic.endswith(("/compressed", "/compressedDepth"))
        self._source = self.topic, COMPRESSED if compressed else RAW, ReliabilityPolicy.RELIABLE
        self._follow_publishers()
        self._timer = node.create_timer(_LOOK_EVERY_SECONDS, self._follow_publishers, clock=clock)

    def _publishers_on(self, topic: str) -> list[Any]:
        return [info for info in self._node.get_publishers_info_by_topic(topic) if info.topic_type in (RAW, COMPRESSED)]

    def _follow_publishers(self) -> None:
        source, self.publishers = self._source, 0
        for candidate in self._names:
            if offers := self._publishers_on(candidate):
                reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in offers)
                policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
                source, self.publishers = (candidate, max(info.topic_type for info in offers), policy), len(offers)
                break
        if self._subscription is not None:
            if source == self._source:
                return
            self._node.destroy_subscription(self._subscription)
        self._source = topic, type_name, reliability = source
        self.topic = topic
        self._subscription = self._node.create_subscription(
            ros_type(type_name),
            self._names[topic],
            lambda serialised: self._on_frame(SerializedImage(serialised, type_name, time.monotonic(), topic=topic)),
            QoSProfile(depth=self._queue, reliability=reliability),
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            raw=True,
        )

    def close(self) -> None:
        """Stop subscribing."""
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)
