"""A few seconds of a live camera and TF, in the form of a bag's messages."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.qos import qos_profile_sensor_data

from zb_perception.bags.camera_topics import CameraTopics
from zb_perception.bags.reader import INFO_TYPE, TF_TYPE
from zb_perception.bags.storage import Entry
from zb_perception.io.camera_presets import camera_preset
from zb_perception.messages.camera_info import info_topics_beside
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.ros.camera_input import CameraInput, input_topics
from zb_perception.ros.process import ros_context
from zb_perception.ros.publishers import ros_type
from zb_perception.ros.target_inputs import TF_QOS

_DISCOVERY_TIMEOUT_SECONDS = 8


@contextmanager
def sampling(
    given: tuple[str | None, ...], preset_name: str, seconds: float
) -> Iterator[tuple[CameraTopics, Iterator[Entry]]]:
    """Subscribe as the node does. Yield the topics that it chose, and their messages over `seconds`.

    `given` are the colour, info and depth topics, where the user has named them.
    """
    preset, clock, queue = camera_preset(preset_name), Clock(clock_type=ClockType.STEADY_TIME), deque[Entry]()
    remappings = [f"{name}:={topic}" for name, topic in zip(CameraTopics._fields, given, strict=True) if topic]

    def add(topic: str, type_name: str, serialised: bytes) -> None:
        queue.append(Entry(topic, type_name, time.monotonic_ns(), serialised))

    def add_image(image: SerializedImage) -> None:
        add(image.topic, image.type_name, image.serialised)

    with ros_context(["zb", "--ros-args", *(word for rule in remappings for word in ("-r", rule))]) as stopping:
        node = rclpy.create_node("zb_doctor")

        def spin(until: float) -> Iterator[None]:
            while time.monotonic() < until:
                if stopping.is_set():
                    raise KeyboardInterrupt
                rclpy.spin_once(node, timeout_sec=0.05)
                yield

        def entries() -> Iterator[Entry]:
            for _ in spin(time.monotonic() + seconds):
                while queue:
                    yield queue.popleft()

        image, depth = (CameraInput(node, input_topics(node, n, preset), add_image, clock) for n in ("image", "depth"))
        infos = {node.resolve_topic_name(name): name for name in input_topics(node, "camera_info", preset)}
        for topic, name in ({topic: topic for topic in info_topics_beside(depth.topic)} | infos).items():
            callback = partial(add, topic, INFO_TYPE)
            node.create_subscription(ros_type(INFO_TYPE), name, callback, qos_profile_sensor_data, raw=True)
        for topic, qos in TF_QOS.items():
            node.create_subscription(ros_type(TF_TYPE), topic, partial(add, topic, TF_TYPE), qos, raw=True)
        # Streams are discovered one by one. Until all flow, images are dropped.
        heard: set[str] = set()
        kept: list[Entry] = []
        for _ in spin(time.monotonic() + _DISCOVERY_TIMEOUT_SECONDS):
            heard |= {entry.topic for entry in queue}
            kept += [entry for entry in queue if entry.type_name in (TF_TYPE, INFO_TYPE)]
            queue.clear()
            if {image.topic, depth.topic} <= heard and not heard.isdisjoint(infos):
                break
        queue.extend(kept)
        info = next(filter(heard.__contains__, infos), next(iter(infos)))
        yield CameraTopics(image.topic, info, depth.topic), entries()
