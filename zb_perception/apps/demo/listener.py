"""Subscribes to the node as a planner would, and keeps count."""

import time
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.time import Time
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray, Detection3DArray

from zb_perception.errors import ZbError
from zb_perception.messages.images import raw_to_rgb


def _stamp(message: Any) -> int:
    return int(Time.from_msg(message.header.stamp).nanoseconds)


def _classes(message: Any) -> Counter[str]:
    return Counter(detection.results[0].hypothesis.class_id for detection in message.detections)


class Listener:
    """Hears the node's outputs, and prints each new target unless `quiet`. `sent_at` maps stamps to steady seconds."""

    def __init__(self, node: Any, sent_at: dict[int, float], quiet: bool) -> None:
        self._sent_at, self._quiet = sent_at, quiet
        self._masks_at: dict[int, float] = {}
        self._targets_at: dict[int, float] = {}
        self._offered: dict[str, set[str]] = {"cut": set(), "pick": set()}
        self._overlays: dict[int, Image] = {}
        self._found: Counter[str] = Counter()
        self._statuses: list[dict[str, str]] = []
        self._node_name = f"{node.get_namespace()}/zb_perception"
        node.create_subscription(Detection2DArray, "zb_perception/detections", self._on_detections, 50)
        for kind, topic in (("cut", "prune_targets"), ("pick", "pick_targets")):
            node.create_subscription(Detection3DArray, f"zb_perception/{topic}", partial(self._on_targets, kind), 50)
        node.create_subscription(Image, "zb_perception/overlay", self._on_overlay, 50)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    @property
    def connected(self) -> bool:
        """Whether the node has reported twice, by when it has found these subscriptions too."""
        return len(self._statuses) >= 2

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        own = [status for status in message.status if status.name == self._node_name]
        self._statuses += [{value.key: value.value for value in status.values} for status in own]

    def _on_overlay(self, message: Image) -> None:
        self._overlays[_stamp(message)] = message

    def _on_detections(self, message: Detection2DArray) -> None:
        if (stamp := _stamp(message)) in self._sent_at:
            self._masks_at[stamp] = time.monotonic()
            self._found += _classes(message)

    def _on_targets(self, kind: str, message: Detection3DArray) -> None:
        if (stamp := _stamp(message)) not in self._sent_at:
            return
        self._targets_at[stamp] = time.monotonic()
        for target in message.detections:
            if target.id not in self._offered[kind] and not self._quiet:
                result, size = target.results[0], target.bbox.size
                place, seconds = result.pose.pose.position, (stamp - min(self._sent_at)) / 1e9
                what = f"{kind:4} {target.id:>3}  {result.hypothesis.class_id:11} {1000 * size.y:3.0f} mm"
                where = f"({place.x:.3f}, {place.y:.3f}, {place.z:.3f}) in {message.header.frame_id}"
                print(f"{seconds:3.1f} s  {what}  at {where}", flush=True)
            self._offered[kind].add(target.id)

    def _latency(self, heard_at: dict[int, float]) -> str:
        milliseconds = [1000 * (heard - self._sent_at[stamp]) for stamp, heard in heard_at.items()]
        return f"median {np.median(milliseconds):.0f} ms, worst {max(milliseconds):.0f} ms"

    def has_answer_to(self, stamp: int) -> bool:
        """Return whether the targets and the overlay of the frame at `stamp` nanoseconds have come."""
        return stamp in self._targets_at and stamp in self._overlays

    def pictures(self) -> dict[int, np.ndarray]:
        """Return the RGB overlays by stamp, in order."""
        return {stamp: raw_to_rgb(message) for stamp, message in sorted(self._overlays.items())}

    def summary(self) -> dict[str, Any]:
        """Return counts, rates and latencies. Raise `ZbError` if the node hardly answered."""
        if min(len(self._targets_at), len(self._overlays)) < 2:
            raise ZbError(f"the node answered {len(self._targets_at)} of {len(self._sent_at)} frames")
        times = list(self._targets_at.values())
        return {
            "model": self._statuses[-1]["model"],
            "backend": self._statuses[-1]["backend"],
            "frames_played": len(self._sent_at),
            "frames_answered": len(times),
            "rate_hz": round((len(times) - 1) / (times[-1] - times[0]), 1),
            "latency_to_detections": self._latency(self._masks_at),
            "latency_to_targets": self._latency(self._targets_at),
            "cuts_offered": len(self._offered["cut"]),
            "picks_offered": len(self._offered["pick"]),
            "detections_a_frame": {
                name: round(count / len(self._masks_at), 1) for name, count in sorted(self._found.items())
            },
        }
