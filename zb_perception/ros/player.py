"""A bag's camera and TF on live topics. Unlike `ros2 bag play`, it waits for the node, and leaves out old results."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from zb_perception.bags.camera_topics import find_camera
from zb_perception.bags.reader import TF_TOPICS, Bag
from zb_perception.bags.storage import Entry
from zb_perception.bags.timeline import Timeline
from zb_perception.messages.cdr import as_cdr
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.ros import isolation
from zb_perception.ros.process import ros_context
from zb_perception.ros.publishers import ros_type

Spin = Callable[[float], None]
_ANSWER_TIMEOUT_SECONDS, _SETTLE_SECONDS, _LONGEST_PAUSE_SECONDS = 10, 1, 10
_log = logging.getLogger(__name__)


def _wait(spin: Spin, end: float, until: Callable[[], bool] = bool) -> None:
    while (left := end - time.monotonic()) > 0 and not until():
        spin(min(left, 0.1))


class Player:
    """Publishes a bag's messages and its clock."""

    def __init__(self, node: Any, types: Mapping[str, str], image: str, *, relative: bool = False) -> None:
        """`types` are those of the topics to play. If `relative`, they go into the namespace of `node`."""
        self._image, self._publishers = image, {}
        self.sent_at: dict[int, float] = {}
        """When each awaited colour frame was published, by its stamp."""
        for topic, type_name in types.items():
            durability = DurabilityPolicy.TRANSIENT_LOCAL if topic == "/tf_static" else DurabilityPolicy.VOLATILE
            profile = QoSProfile(depth=100 if topic in TF_TOPICS else 5, durability=durability)
            self._publishers[topic] = node.create_publisher(ros_type(type_name), topic[relative:], profile)
        self._clock = node.create_publisher(Clock, "/clock"[relative:], 1)

    def heard_on(self, topics: Iterable[str]) -> bool:
        """Return whether each of `topics` has a subscriber."""
        return all(self._publishers[topic].get_subscription_count() for topic in topics)

    def play(
        self, entries: Iterable[Entry], spin: Spin, rate: float = 1, answered: Callable[[int], bool] | None = None
    ) -> None:
        """Publish `entries` at `rate` times their recorded speed.

        With `answered`, wait until it is true of each frame's stamp, so that a slow computer drops none.
        """
        due, latest_ns, awaited = time.monotonic(), None, None
        for entry in entries:
            if entry.topic not in self._publishers:
                continue
            due += min(
                max(entry.recorded_ns - (latest_ns or entry.recorded_ns), 0) / 1e9 / rate, _LONGEST_PAUSE_SECONDS
            )
            latest_ns = max(entry.recorded_ns, latest_ns or 0)
            spin(0)
            _wait(spin, due)
            if entry.topic == self._image and answered:
                if awaited:
                    _wait(spin, time.monotonic() + _ANSWER_TIMEOUT_SECONDS, awaited)
                stamp_ns, due = (
                    SerializedImage(entry.serialised, entry.type_name, ros1=entry.ros1).stamp_ns,
                    time.monotonic(),
                )
                self.sent_at[stamp_ns], awaited = due, partial(answered, stamp_ns)
            self._clock.publish(Clock(clock=Time(nanoseconds=latest_ns).to_msg()))
            self._publishers[entry.topic].publish(as_cdr(entry.serialised, entry.type_name, ros1=entry.ros1))
        if awaited:
            _wait(spin, time.monotonic() + _ANSWER_TIMEOUT_SECONDS, awaited)


def run(
    arguments: list[str],
    path: Path,
    given: tuple[str | None, ...],
    rate: float,
    namespace: str | None,
    *,
    loop: bool,
    isolate: bool,
) -> None:
    """Play a bag's camera and TF. `given` are the colour, info and depth topics, where the user has named them."""
    bag = Bag(path)
    camera = find_camera(bag.topics, *given, namespace=namespace)
    if isolate:
        isolation.apply(changes := isolation.environment_changes())
        _log.info("%s", isolation.describe(changes))
    with closing(Timeline(bag, camera, namespace)) as timeline, ros_context(arguments) as stopping:
        node = rclpy.create_node("zb_player")

        def spin(seconds: float) -> None:
            if stopping.wait(seconds):
                raise SystemExit(0)

        player = Player(node, timeline.types, camera.image)
        for sentence in bag.damage.values():
            _log.warning("%s", sentence)
        _log.info("waiting for subscribers on %s", ", ".join(filter(None, camera)))
        _wait(spin, float("inf"), lambda: player.heard_on(filter(None, camera)))
        spin(_SETTLE_SECONDS)
        player.play(timeline, spin, rate)
        while loop:
            player.play(timeline, spin, rate)
        spin(_SETTLE_SECONDS)
