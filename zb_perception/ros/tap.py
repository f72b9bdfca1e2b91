"""Copying the node's messages into the ring buffer of `failure_folder`."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.serialization import serialize_message
from std_srvs.srv import Trigger

from zb_perception.messages.cdr import Serialised
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.pipeline.failures import FailureRecorder
from zb_perception.pipeline.settings import Settings

# The process must end within two seconds.
_CLOSE_SECONDS = 1.0


class Tap:
    """Serves `~/save_bag` until `stack` closes. With no `failure_folder`, it leaves every callback as it is."""

    def __init__(self, node: Node, settings: Settings, stack: ExitStack) -> None:
        self._node, self.recorder = node, None
        if settings.failure_folder:
            folder, disk_bytes = Path(settings.failure_folder).expanduser(), settings.failure_disk_mb * 1e6
            self.recorder = FailureRecorder(folder, settings.failure_seconds, disk_bytes, self._report)
            stack.callback(self.recorder.close, _CLOSE_SECONDS)
        stack.callback(node.destroy_service, node.create_service(Trigger, "~/save_bag", self._serve))

    def _report(self, sentence: str, saved: bool) -> None:
        # rclpy ties a severity to each line that logs.
        if saved:
            self._node.get_logger().info(sentence)
        else:
            self._node.get_logger().error(sentence)

    def _serve(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = self.recorder is not None
        response.message = str(self.recorder.save("asked")) if self.recorder else "failure_folder is not set"
        return response

    def on_failure(self, reason: str) -> None:
        """Save a bag, if any are saved."""
        if self.recorder:
            self.recorder.save(reason)

    def images(self, callback: Callable[[SerializedImage], None]) -> Callable[[SerializedImage], None]:
        """Return a callback for images that also records them."""
        if (recorder := self.recorder) is None:
            return callback

        def record(image: SerializedImage) -> None:
            recorder.add(image.topic, Serialised(image.type_name, image.serialised))
            callback(image)

        return record

    def messages(self, kind: type, topic: str, callback: Callable[[Any], object]) -> Callable[[Any], object]:
        """Return a callback for the messages of `topic` that also records them."""
        if (recorder := self.recorder) is None:
            return callback
        type_name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        topic = topic if topic in ("/tf", "/tf_static") else self._node.resolve_topic_name(topic)

        def record(message: Any) -> None:
            recorder.add(topic, Serialised(type_name, serialize_message(message)))
            callback(message)

        return record
