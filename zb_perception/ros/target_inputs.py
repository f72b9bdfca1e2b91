"""What targets need beside the colour image: depth, calibration, TF, and the planner's word."""

from contextlib import ExitStack
from typing import Any

from rclpy.clock import Clock
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from zb_perception.pipeline import Pipeline
from zb_perception.placement import Placement
from zb_perception.ros.camera_input import CameraInput
from zb_perception.targets.target import Refusal

_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def _subscribe(node: Node, stack: ExitStack, *arguments: Any) -> None:
    stack.callback(node.destroy_subscription, node.create_subscription(*arguments))


def listen_to_sensors(node: Node, placement: Placement, clock: Clock, stack: ExitStack, *, tf: bool) -> CameraInput:
    """Until `stack` closes. Returns the depth input."""
    depth = CameraInput(node, "depth", placement.add_depth, clock)
    stack.callback(depth.close)
    _subscribe(node, stack, CameraInfo, "camera_info", placement.add_info, qos_profile_sensor_data)
    if tf:
        _subscribe(node, stack, TFMessage, "/tf", lambda tfs: placement.add_transforms(tfs, static=False), 100)
        _subscribe(
            node, stack, TFMessage, "/tf_static", lambda tfs: placement.add_transforms(tfs, static=True), _LATCHED
        )
    return depth


def listen_to_planner(node: Node, pipeline: Pipeline, stack: ExitStack) -> None:
    def close(message: String, reason: Refusal) -> None:
        if not pipeline.close(message.data.strip(), reason):
            node.get_logger().warning(f"no track has the id {message.data[:40]!r}, so none is {reason}")

    def reset(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        pipeline.reset()
        response.success = True
        return response

    _subscribe(node, stack, String, "~/done", lambda message: close(message, "done"), 100)
    _subscribe(node, stack, String, "~/skip", lambda message: close(message, "skipped"), 100)
    stack.callback(node.destroy_service, node.create_service(Trigger, "~/reset", reset))
