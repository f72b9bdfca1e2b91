"""A camera and a planner in this process, for a node in another."""

import array
import itertools
import signal
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pytest
from helpers import wait_for

rclpy = pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from lifecycle_msgs.msg import Transition  # noqa: E402
from lifecycle_msgs.srv import ChangeState  # noqa: E402
from rcl_interfaces.srv import SetParameters  # noqa: E402
from rclpy.parameter import Parameter  # noqa: E402
from rclpy.qos import QoSProfile, ReliabilityPolicy  # noqa: E402
from sensor_msgs.msg import Image  # noqa: E402
from vision_msgs.msg import Detection2DArray  # noqa: E402

from zb_perception.ros.dds import PROFILE_VARIABLES, use_profile  # noqa: E402

_stamps, _namespaces = itertools.count(1), itertools.count()


def new_namespace():
    return f"/robot{next(_namespaces)}"


def image_message(rgb, **fields):
    values = {"height": rgb.shape[0], "width": rgb.shape[1], "encoding": "rgb8", "step": rgb.shape[1] * 3}
    return Image(**values | {"data": array.array("B", rgb.tobytes())} | fields)


def pixels(message):
    return np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, -1).squeeze()


class Rig:
    def __init__(self, process, namespace, image_topic):
        self.process, self.name, self.image_topic = process, f"{namespace}/zb_perception", image_topic
        self.node = rclpy.create_node("rig", namespace=namespace)
        self.heard = {"detections": [], "masks": [], "overlay": []}
        self.statuses, self.camera, self.clients = [], None, {}
        for topic, kind in (("detections", Detection2DArray), ("masks", Image), ("overlay", Image)):
            self.node.create_subscription(kind, f"{self.name}/{topic}", self.heard[topic].append, 500)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._note_status, 10)

    def _note_status(self, message):
        self.statuses += [status for status in message.status if status.name == self.name]

    def spin(self, seconds=0.01):
        assert self.process.poll() is None, "the node has died"
        rclpy.spin_once(self.node, timeout_sec=seconds)

    def until(self, condition):
        return wait_for(condition, between=self.spin)

    def connect(self, kind=Image, reliability=ReliabilityPolicy.RELIABLE):
        """Replace the camera."""
        if self.camera is not None:
            self.node.destroy_publisher(self.camera)
        self.camera = self.node.create_publisher(kind, self.image_topic, QoSProfile(depth=5, reliability=reliability))
        self.until(self.camera.get_subscription_count)

    def send(self, message):
        message.header.stamp.sec, message.header.frame_id = next(_stamps), "camera_optical"
        self.camera.publish(message)
        return message.header.stamp.sec

    def answers(self, stamp):
        found = {topic: m for topic, messages in self.heard.items() for m in messages if m.header.stamp.sec == stamp}
        return found if len(found) == len(self.heard) else None

    def ask(self, message):
        """The node's three messages for a frame. It is sent again if discovery was not yet complete."""
        for _ in range(20):
            stamp, deadline = self.send(message), time.monotonic() + 2
            while time.monotonic() < deadline:
                self.spin()
                if found := self.answers(stamp):
                    return found
        raise AssertionError(f"no answer; the last status was {self.statuses[-1:]}")

    def status(self, condition=lambda status: True):
        """The next status that meets `condition`, and its values."""
        self.statuses.clear()
        status = self.until(lambda: next(filter(condition, self.statuses), None))
        return status, {value.key: value.value for value in status.values}

    def call(self, kind, service, **request):
        if service not in self.clients:
            self.clients[service] = self.node.create_client(kind, f"{self.name}/{service}")
            self.until(self.clients[service].service_is_ready)
            # The node drops its reply if it has not yet discovered this client.
            for _ in range(3):
                self.status()
        future = self.clients[service].call_async(kind.Request(**request))
        self.until(future.done)
        return future.result()


def set_parameter(rig, name, value):
    return rig.call(
        SetParameters, "set_parameters", parameters=[Parameter(name, value=value).to_parameter_msg()]
    ).results[0]


def change_state(rig, transition):
    return rig.call(ChangeState, "change_state", transition=Transition(id=transition)).success


@contextmanager
def running(command, namespace, image_topic="image", **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name in PROFILE_VARIABLES:
                patch.setenv(name, "")
            use_profile()
            rclpy.init()
            try:
                yield Rig(process, namespace, image_topic)
            finally:
                rclpy.shutdown()
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(20)
        finally:
            process.kill()
