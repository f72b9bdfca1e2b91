"""The subscriptions that targets need beside the colour image: depth, calibration, TF and the planner's reports."""

from collections.abc import Callable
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
from zb_perception.messages.camera_info import info_topics_beside
from zb_perception.pipeline import Pipeline
from zb_perception.pipeline.settings import SyncSettings
from zb_perception.pipeline.synchronizer import FrameSynchronizer
from zb_perception.ros.camera_input import CameraInput, input_topics

# Depth that runs ahead of colour must not push out the image that the newest colour frame needs.
_DEPTH_QUEUE = 4
TF_QOS = {
    "/tf": QoSProfile(depth=100),
    "/tf_static": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}


def _subscribe(node: Node, stack: ExitStack, *arguments: Any) -> None:
    stack.callback(node.destroy_subscription, node.create_subscription(*arguments))


def listen_to_sensors(
    node: Node, synchronizer: FrameSynchronizer, settings: SyncSettings, clock: Clock, stack: ExitStack
) -> CameraInput:
    """Subscribe to depth, calibration and TF until `stack` closes. Return the depth input."""
    preset = camera_preset(settings.camera_preset)
    depth = CameraInput(node, input_topics(node, "depth", preset), synchronizer.add_depth, clock, _DEPTH_QUEUE)
    stack.callback(depth.close)
    for topic in (infos := input_topics(node, "camera_info", preset)):
        _subscribe(node, stack, CameraInfo, topic, synchronizer.add_info, qos_profile_sensor_data)
    for topic in info_topics_beside(depth.topic):
        if node.resolve_topic_name(topic) not in map(node.resolve_topic_name, infos):
            _subscribe(node, stack, CameraInfo, topic, synchronizer.add_depth_info, qos_profile_sensor_data)
    for topic, qos in TF_QOS.items():
        # The static links show a body frame for what it is, even where no pose is needed.
        if settings.world_frame or settings.target_frame or topic == "/tf_static":
            add = partial(synchronizer.add_transforms, static=topic == "/tf_static")
            _subscribe(node, stack, TFMessage, topic, add, qos)
    return depth


def listen_to_planner(node: Node, pipeline: Pipeline, stack: ExitStack) -> None:
    """Serve `~/done`, `~/skip` and `~/reset` until `stack` closes."""

    def relay(action: Callable[[str], bool], outcome: str, message: String) -> None:
        if not action(message.data.strip()):
            node.get_logger().warning(f"no track has the id {message.data[:40]!r}, so none is {outcome}")

    def reset(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        pipeline.reset()
        response.success = True
        return response

    _subscribe(node, stack, String, "~/done", partial(relay, pipeline.done, "done"), 100)
    _subscribe(node, stack, String, "~/skip", partial(relay, pipeline.skip, "skipped"), 100)
    stack.callback(node.destroy_service, node.create_service(Trigger, "~/reset", reset))
