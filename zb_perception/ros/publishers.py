"""Detections and masks as messages."""

import array
from collections.abc import Sequence

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray

from zb_perception.instances import Instances
from zb_perception.ros.target_messages import hypothesis


def image_message(header: Header, pixels: np.ndarray, encoding: str) -> Image:
    message = Image(header=header, height=pixels.shape[0], width=pixels.shape[1], encoding=encoding)
    message.step = pixels[0].nbytes
    # Given anything but an array.array, Humble checks the bytes one by one.
    data = array.array("B")
    data.frombytes(np.ascontiguousarray(pixels).data.cast("B"))
    message.data = data
    return message


def detections_message(header: Header, instances: Instances, ids: Sequence[str]) -> Detection2DArray:
    message = Detection2DArray(header=header)
    for (x0, y0, x1, y1), score, name, track in zip(
        instances.boxes.tolist(), instances.scores.tolist(), instances.class_names, ids, strict=True
    ):
        detection = Detection2D(header=header, results=[hypothesis(name, score)], id=track)
        detection.bbox.center.position.x, detection.bbox.center.position.y = (x0 + x1) / 2, (y0 + y1) / 2
        detection.bbox.size_x, detection.bbox.size_y = x1 - x0, y1 - y0
        message.detections.append(detection)
    return message


class Publishers:
    """The result topics: reliable, which every subscriber can hear, and volatile, so that none gets an old result."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._detections = node.create_publisher(Detection2DArray, "~/detections", 5)
        self._masks = node.create_publisher(Image, "~/masks", 5)
        self._standing: tuple[str, tuple[int, int]] | None = None

    def _send(self, header: Header, instances: Instances, ids: Sequence[str]) -> None:
        self._detections.publish(detections_message(header, instances, ids))
        if self._masks.get_subscription_count():
            self._masks.publish(image_message(header, instances.label_image(), "mono8"))

    def publish(self, header: Header, instances: Instances, ids: Sequence[str]) -> None:
        self._standing = header.frame_id, instances.size_hw
        self._send(header, instances, ids)

    def withdraw(self) -> None:
        """Replace the last result, once, by an empty one with the node's own time."""
        if self._standing is not None:
            (frame_id, size_hw), self._standing = self._standing, None
            nothing = Instances(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), (), (), size_hw)
            self._send(Header(stamp=self._node.get_clock().now().to_msg(), frame_id=frame_id), nothing, ())

    def close(self) -> None:
        for publisher in (self._detections, self._masks):
            self._node.destroy_publisher(publisher)
