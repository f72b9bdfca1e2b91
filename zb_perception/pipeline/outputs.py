"""Which message goes on which topic, and when."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from zb_perception.geometry.vectors import transformed
from zb_perception.instances import Instances
from zb_perception.messages import cdr
from zb_perception.messages.cdr import stamp_ns
from zb_perception.messages.detections import cut_points_message, detections_message
from zb_perception.messages.images import image_message
from zb_perception.messages.markers import markers_message
from zb_perception.messages.targets import cloud_message, poses_message, targets_message
from zb_perception.pipeline.frames import Frame, Located, cut_points
from zb_perception.targets.target import Target
from zb_perception.viz.overlay import draw_cuts, draw_overlay, draw_targets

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
    """Where output messages go: to ROS publishers, or into a bag."""

    def send(self, topic: str, build: Callable[[], Any]) -> None:
        """Publish `build()` on `topic`. `build` is called only if the topic is wanted."""

    def now_ns(self) -> int:
        """Return the time with which to stamp a withdrawal."""


def overlay(frame: Frame, located: Located | None) -> np.ndarray:
    """Draw a frame's masks on its image, with its targets or, if it has no depth, its cut points."""
    assert frame.rgb is not None
    picture = draw_overlay(frame.rgb, frame.instances)
    if located:
        draw_targets(picture, located.targets, located.scene.camera)
    else:
        draw_cuts(picture, cut_points(frame, None))
    return picture


class MaskOutputs:
    """Publishes the topics of `MASK_TOPICS`."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._unwithdrawn: tuple[str, tuple[int, int]] | None = None

    def publish(self, header: Any, frame: Frame) -> None:
        """Publish a frame's detections and masks under its image's header."""
        self._unwithdrawn = header.frame_id, frame.instances.size_hw
        self._sink.send("detections", lambda: detections_message(header, frame.instances, frame.ids))
        self._sink.send("masks", lambda: image_message(header, frame.instances.label_image(), "mono8"))

    def withdraw(self) -> None:
        """Replace the last result, once, by an empty one with the sink's own time."""
        if self._unwithdrawn is not None:
            (frame_id, size_hw), now_ns = self._unwithdrawn, self._sink.now_ns()
            self.publish(cdr.header(now_ns, frame_id), Frame(now_ns, None, Instances.none(size_hw), ()))
            self._unwithdrawn = None


class TargetOutputs:
    """Publishes the topics of `TARGET_TOPICS`. 3D results are in `target_frame`, or else in the image's frame."""

    def __init__(self, sink: Sink, target_frame: str) -> None:
        self._sink, self._target_frame = sink, target_frame
        self._unwithdrawn: str | None = None

    def _send(self, image_header: Any, targets: list[Target], points: Callable[[], np.ndarray]) -> None:
        self._unwithdrawn, send = image_header.frame_id, self._sink.send
        header = cdr.header(stamp_ns(image_header), self._target_frame or image_header.frame_id)
        for name, is_cut in (("prune", True), ("pick", False)):
            offered = [target for target in targets if not target.refusal and target.is_cut == is_cut]
            send(f"{name}_targets", partial(targets_message, header, offered))
            send(f"{name}_poses", partial(poses_message, header, offered))
        send("refused_targets", lambda: targets_message(header, [target for target in targets if target.refusal]))
        send("obstacles", lambda: cloud_message(header, points()))
        send("markers", lambda: markers_message(header, targets))

    def publish_targets(self, header: Any, located: Located, target_from_camera: np.ndarray) -> list[Target]:
        """Publish a frame's targets and obstacles. Return the targets in the frame that they were published in."""
        targets = [target.transformed(target_from_camera) for target in located.targets]
        self._send(header, targets, lambda: transformed(target_from_camera, located.obstacles()))
        return targets

    def publish_no_targets(self, header: Any) -> None:
        """Publish empty 3D results under an image's stamp."""
        self._send(header, [], lambda: np.zeros((0, 3)))

    def publish_in_image(self, header: Any, frame: Frame, located: Located | None) -> None:
        """Publish a frame's cut points and overlay."""
        self._unwithdrawn = header.frame_id
        self._sink.send(
            "cut_points", lambda: cut_points_message(header, frame.instances, frame.ids, cut_points(frame, located))
        )
        self._sink.send("overlay", lambda: image_message(header, overlay(frame, located), "rgb8"))

    def withdraw(self) -> None:
        """Replace the last results, once, by empty ones with the sink's own time."""
        if self._unwithdrawn is not None:
            header = cdr.header(self._sink.now_ns(), self._unwithdrawn)
            self.publish_no_targets(header)
            self._sink.send("cut_points", lambda: cdr.message(TARGET_TOPICS["cut_points"], header=header))
            self._unwithdrawn = None
