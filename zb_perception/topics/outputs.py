"""Which message goes on which topic, and when."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import cv2
import numpy as np

from zb_perception.instances import Instances
from zb_perception.io import messages
from zb_perception.io.transforms import stamp_ns
from zb_perception.overlay import draw_cuts, draw_overlay, draw_targets
from zb_perception.pipeline import Frame, Located, cut_points
from zb_perception.targets.target import Target
from zb_perception.topics.images import cut_points_message, detections_message, image_message
from zb_perception.topics.markers import markers_message
from zb_perception.topics.targets import cloud_message, poses_message, targets_message

MASK_TOPICS = {"detections": "vision_msgs/msg/Detection2DArray", "masks": "sensor_msgs/msg/Image"}
TARGET_TOPICS = {
    "prune_targets": "vision_msgs/msg/Detection3DArray",
    "pick_targets": "vision_msgs/msg/Detection3DArray",
    "prune_poses": "geometry_msgs/msg/PoseArray",
    "pick_poses": "geometry_msgs/msg/PoseArray",
    "refused_targets": "vision_msgs/msg/Detection3DArray",
    "obstacles": "sensor_msgs/msg/PointCloud2",
    "markers": "visualization_msgs/msg/MarkerArray",
    "cut_points": "vision_msgs/msg/Detection2DArray",
    "overlay": "sensor_msgs/msg/Image",
}


class Sink(Protocol):
    def send(self, topic: str, build: Callable[[], Any]) -> None:
        """Calls `build` only if the topic is wanted."""

    def now_ns(self) -> int: ...


def overlay(frame: Frame, located: Located | None) -> np.ndarray:
    picture = draw_overlay(frame.rgb, frame.instances)
    if located:
        draw_targets(picture, located.targets, located.scene.camera)
    else:
        draw_cuts(picture, cut_points(frame, None))
    return picture


def _moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return cv2.transform(points[:, None], matrix[:3])[:, 0] if len(points) else points


class MaskOutputs:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._standing: tuple[str, tuple[int, int]] | None = None

    def publish(self, header: Any, frame: Frame) -> None:
        self._standing = header.frame_id, frame.instances.size_hw
        self._sink.send("detections", lambda: detections_message(header, frame))
        self._sink.send("masks", lambda: image_message(header, frame.instances.label_image(), "mono8"))

    def withdraw(self) -> None:
        """Replace the last result, once, by an empty one with the sink's own time."""
        if self._standing is not None:
            (frame_id, size_hw), now_ns = self._standing, self._sink.now_ns()
            self.publish(messages.header(now_ns, frame_id), Frame(now_ns, np.zeros(0), Instances.none(size_hw), ()))
            self._standing = None


class TargetOutputs:
    def __init__(self, sink: Sink, target_frame: str) -> None:
        self._sink, self._target_frame = sink, target_frame
        self._standing: str | None = None

    def _send(self, image_header: Any, targets: list[Target], points: Callable[[], np.ndarray]) -> None:
        self._standing, send = image_header.frame_id, self._sink.send
        header = messages.header(stamp_ns(image_header), self._target_frame or image_header.frame_id)
        for name, is_cut in (("prune", True), ("pick", False)):
            offered = [target for target in targets if not target.refusal and target.is_cut == is_cut]
            send(f"{name}_targets", partial(targets_message, header, offered))
            send(f"{name}_poses", partial(poses_message, header, offered))
        send("refused_targets", lambda: targets_message(header, [target for target in targets if target.refusal]))
        send("obstacles", lambda: cloud_message(header, points()))
        send("markers", lambda: markers_message(header, targets))

    def publish_targets(self, header: Any, located: Located, target_from_camera: np.ndarray) -> list[Target]:
        """Returns them as they were published."""
        targets = [target.moved(target_from_camera) for target in located.targets]
        self._send(header, targets, lambda: _moved(located.obstacles(), target_from_camera))
        return targets

    def publish_no_targets(self, header: Any) -> None:
        self._send(header, [], lambda: np.zeros((0, 3)))

    def publish_in_image(self, header: Any, frame: Frame, located: Located | None) -> None:
        self._standing = header.frame_id
        self._sink.send("cut_points", lambda: cut_points_message(header, frame, cut_points(frame, located)))
        self._sink.send("overlay", lambda: image_message(header, overlay(frame, located), "rgb8"))

    def withdraw(self) -> None:
        """Replace the last results, once, by empty ones with the sink's own time."""
        if self._standing is not None:
            header = messages.header(self._sink.now_ns(), self._standing)
            self.publish_no_targets(header)
            self._sink.send("cut_points", lambda: messages.message(TARGET_TOPICS["cut_points"], header=header))
            self._standing = None
