"""The topics that follow from a frame's geometry."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from zb_perception.overlay import draw_cuts, draw_overlay, draw_targets
from zb_perception.pipeline import Frame, Located, cut_points
from zb_perception.ros.markers import markers_message
from zb_perception.ros.publishers import image_message
from zb_perception.ros.target_messages import cloud_message, cut_points_message, poses_message, targets_message
from zb_perception.targets.target import Target
from zb_perception.vectors import transformed

_TOPICS = {
    "prune_targets": Detection3DArray,
    "pick_targets": Detection3DArray,
    "prune_poses": PoseArray,
    "pick_poses": PoseArray,
    "refused_targets": Detection3DArray,
    "obstacles": PointCloud2,
    "markers": MarkerArray,
    "cut_points": Detection2DArray,
    "overlay": Image,
}


class TargetPublishers:
    """Reliable and volatile. A queue of one, so that a slow subscriber is not sent results that newer ones replace."""

    def __init__(self, node: Node, target_frame: str) -> None:
        self._node, self._target_frame = node, target_frame
        self._publishers = {name: node.create_publisher(kind, f"~/{name}", 1) for name, kind in _TOPICS.items()}
        self._standing: str | None = None

    def _send(self, topic: str, build: Callable[[], Any]) -> None:
        if self._publishers[topic].get_subscription_count():
            self._publishers[topic].publish(build())

    def _send_targets(self, image_header: Header, targets: list[Target], points: Callable[[], np.ndarray]) -> None:
        header = Header(stamp=image_header.stamp, frame_id=self._target_frame or image_header.frame_id)
        for name, is_cut in (("prune", True), ("pick", False)):
            offered = [target for target in targets if not target.refusal and target.is_cut == is_cut]
            self._send(f"{name}_targets", partial(targets_message, header, offered))
            self._send(f"{name}_poses", partial(poses_message, header, offered))
        self._send("refused_targets", lambda: targets_message(header, [target for target in targets if target.refusal]))
        self._send("obstacles", lambda: cloud_message(header, points()))
        self._send("markers", lambda: markers_message(header, targets))

    def publish_targets(self, header: Header, located: Located, target_from_camera: np.ndarray) -> None:
        targets = [target.moved(target_from_camera) for target in located.targets]
        self._send_targets(header, targets, lambda: transformed(target_from_camera, located.obstacles()))

    def publish_no_targets(self, header: Header) -> None:
        self._send_targets(header, [], lambda: np.zeros((0, 3)))

    def publish_in_image(self, header: Header, frame: Frame, located: Located | None) -> None:
        self._standing, cuts = header.frame_id, cache(lambda: cut_points(frame, located))

        def overlay() -> Image:
            picture = draw_overlay(frame.rgb, frame.instances)
            if located:
                draw_targets(picture, located.targets, located.scene.camera)
            else:
                draw_cuts(picture, cuts())
            return image_message(header, picture, "rgb8")

        self._send("cut_points", lambda: cut_points_message(header, frame, cuts()))
        self._send("overlay", overlay)

    def withdraw(self) -> None:
        """Replace the last results, once, by empty ones with the node's own time."""
        if self._standing is not None:
            header, self._standing = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._standing), None
            self.publish_no_targets(header)
            self._send("cut_points", lambda: Detection2DArray(header=header))

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
