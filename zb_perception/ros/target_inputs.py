"""What targets need beside the colour image: depth, calibration, TF, and the planner's word."""

from contextlib import ExitStack
from functools import partial
from typing import Any

from rclpy.clock import Clock
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from zb_perception.io.camera_presets import camera_preset
from zb_perception.pipeline import Pipeline
from zb_perception.placement import Placement, PlacementSettings
from zb_perception.ros.camera_input import CameraInput, input_topics
from zb_perception.targets.target import Refusal

TF_QOS = {
    "/tf": QoSProfile(depth=100),
    "/tf_static": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}


def _subscribe(node: Node, stack: ExitStack, *arguments: Any) -> None:
    stack.callback(node.destroy_subscription, node.create_subscription(*arguments))


def listen_to_sensors(
    node: Node, placement: Placement, settings: PlacementSettings, clock: Clock, stack: ExitStack
) -> CameraInput:
    """Subscribe to depth, calibration and TF until `stack` closes. Return the depth input."""
    preset = camera_preset(settings.camera_preset)
    depth = CameraInput(node, input_topics(node, "depth", preset), placement.add_depth, clock)
    stack.callback(depth.close)
    for topic in input_topics(node, "camera_info", preset):
        _subscribe(node, stack, CameraInfo, topic, placement.add_info, qos_profile_sensor_data)
    if settings.world_frame or settings.target_frame:
        for topic, qos in TF_QOS.items():
            add = partial(placement.add_transforms, static=topic == "/tf_static")
            _subscribe(node, stack, TFMessage, topic, add, qos)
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
