"""Subscribes to the node as a planner would, and keeps count."""

import time
from collections import Counter
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.time import Time
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from zb_perception.errors import ZbError
from zb_perception.io.image_messages import raw_to_rgb

_PRINT_EVERY = 5


def _stamp(message: Any) -> int:
    return int(Time.from_msg(message.header.stamp).nanoseconds)


def _classes(message: Any) -> Counter[str]:
    return Counter(detection.results[0].hypothesis.class_id for detection in message.detections)


class Listener:
    def __init__(self, node: Any, sent_at: dict[int, float], quiet: bool) -> None:
        self._sent_at, self._quiet = sent_at, quiet
        self._heard_at: dict[int, float] = {}
        self._overlays: dict[int, Image] = {}
        self._found: Counter[str] = Counter()
        self._statuses: list[dict[str, str]] = []
        self._node_name = f"{node.get_namespace()}/zb_perception"
        node.create_subscription(Detection2DArray, "zb_perception/detections", self._on_detections, 50)
        node.create_subscription(Image, "zb_perception/overlay", self._on_overlay, 50)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    @property
    def connected(self) -> bool:
        """By its second report, the node has had time to find these subscriptions too."""
        return len(self._statuses) >= 2

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        own = [status for status in message.status if status.name == self._node_name]
        self._statuses += [{value.key: value.value for value in status.values} for status in own]

    def _on_overlay(self, message: Image) -> None:
        self._overlays[_stamp(message)] = message

    def _on_detections(self, message: Detection2DArray) -> None:
        if (stamp := _stamp(message)) not in self._sent_at:
            return
        self._heard_at[stamp] = time.monotonic()
        self._found += _classes(message)
        if not self._quiet and len(self._heard_at) % _PRINT_EVERY == 1:
            found = ", ".join(f"{count} {name}" for name, count in sorted(_classes(message).items()))
            latency_ms = 1000 * (self._heard_at[stamp] - self._sent_at[stamp])
            print(
                f"{(stamp - min(self._sent_at)) / 1e9:4.1f} s  {latency_ms:4.0f} ms  {found or 'nothing'}", flush=True
            )

    def has_answer_to(self, stamp: int) -> bool:
        return stamp in self._heard_at and stamp in self._overlays

    def pictures(self) -> dict[int, np.ndarray]:
        return {stamp: raw_to_rgb(message) for stamp, message in sorted(self._overlays.items())}

    def summary(self) -> dict[str, Any]:
        if min(len(self._heard_at), len(self._overlays)) < 2:
            raise ZbError(f"the node answered {len(self._heard_at)} of {len(self._sent_at)} frames")
        latencies_ms = [1000 * (heard - self._sent_at[stamp]) for stamp, heard in self._heard_at.items()]
        times = list(self._heard_at.values())
        return {
            "model": self._statuses[-1]["model"],
            "backend": self._statuses[-1]["backend"],
            "frames_played": len(self._sent_at),
            "frames_answered": len(times),
            "rate_hz": round((len(times) - 1) / (times[-1] - times[0]), 1),
            "median_latency_ms": round(float(np.median(latencies_ms)), 1),
            "worst_latency_ms": round(max(latencies_ms), 1),
            "detections_a_frame": {name: round(count / len(times), 1) for name, count in sorted(self._found.items())},
        }
