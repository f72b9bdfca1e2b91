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
from zb_perception.messages import cdr
from zb_perception.messages.camera_info import info_topics_beside
from zb_perception.pipeline import Pipeline
from zb_perception.pipeline.outputs import Sink
from zb_perception.pipeline.planner import ORDERS, RESET_TOPIC, obey
from zb_perception.pipeline.settings import SyncSettings
from zb_perception.pipeline.synchronizer import FrameSynchronizer
from zb_perception.ros.camera_input import CameraInput, input_topics
from zb_perception.ros.tap import Tap

# Depth that runs ahead of colour must not push out the image that the newest colour frame needs.
_DEPTH_QUEUE = 4
TF_QOS = {
    "/tf": QoSProfile(depth=100),
    "/tf_static": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}


def _subscribe(
    node: Node, tap: Tap, stack: ExitStack, kind: Any, topic: str, callback: Callable[[Any], object], qos: Any
) -> None:
    subscription = node.create_subscription(kind, topic, tap.messages(kind, topic, callback), qos)
    stack.callback(node.destroy_subscription, subscription)


def listen_to_sensors(
    node: Node, tap: Tap, synchronizer: FrameSynchronizer, settings: SyncSettings, clock: Clock, stack: ExitStack
) -> CameraInput:
    """Subscribe to depth, calibration and TF until `stack` closes. Return the depth input."""
    preset = camera_preset(settings.camera_preset)
    depth = CameraInput(
        node, input_topics(node, "depth", preset), tap.images(synchronizer.add_depth), clock, _DEPTH_QUEUE
    )
    stack.callback(depth.close)
    for topic in (infos := input_topics(node, "camera_info", preset)):
        _subscribe(node, tap, stack, CameraInfo, topic, synchronizer.add_info, qos_profile_sensor_data)
    for topic in info_topics_beside(depth.topic):
        if node.resolve_topic_name(topic) not in map(node.resolve_topic_name, infos):
            _subscribe(node, tap, stack, CameraInfo, topic, synchronizer.add_depth_info, qos_profile_sensor_data)
    for topic, qos in TF_QOS.items():
        # The static links show a body frame for what it is, even where no pose is needed.
        if settings.world_frame or settings.target_frame or topic == "/tf_static":
            add = partial(synchronizer.add_transforms, static=topic == "/tf_static")
            _subscribe(node, tap, stack, TFMessage, topic, add, qos)
    return depth


def listen_to_planner(node: Node, tap: Tap, pipeline: Pipeline, sink: Sink, stack: ExitStack) -> None:
    """Serve `~/claim`, `~/done`, `~/skip`, `~/retry` and `~/reset` until `stack` closes."""

    def relay(order: str, message: String) -> None:
        if warning := obey(pipeline, order, message.data):
            node.get_logger().warning(warning)

    def reset(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        pipeline.reset()
        for topic, type_name in RESET_TOPIC.items():
            sink.send(topic, partial(cdr.message, type_name))
        response.success = True
        return response

    for order in ORDERS:
        _subscribe(node, tap, stack, String, f"~/{order}", partial(relay, order), 100)
    stack.callback(node.destroy_service, node.create_service(Trigger, "~/reset", reset))
