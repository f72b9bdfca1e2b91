"""The topics of `zb sim`. Time moves on only when the planner gives a command, and then waits for the node's answer."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Empty
from vision_msgs.msg import Detection3DArray

from zb_perception.errors import ZbError
from zb_perception.messages import cdr
from zb_perception.ros.publishers import ros_type

COMMANDS = dict.fromkeys(("move_camera", "move_tool", "feed_tool"), PoseStamped) | {"close": Empty, "wait": Empty}
_LATCHED = ("tf_static", "zb_sim/job", "zb_sim/arrived", "zb_sim/refused")
_ANSWER_TIMEOUT_SECONDS, _GREETING_SECONDS, _MAX_WAITING_COMMANDS = 120, 2, 100


class Simulator(Protocol):
    """What `zb_training.sim.topics.Simulator` offers. The robot side does not import the training side."""

    @property
    def stamp_ns(self) -> int: ...
    def lasting(self) -> Mapping[str, Any]: ...
    def obey(self, command: str, message: Any) -> None: ...
    def frame(self) -> Mapping[str, Any]: ...
    def arrived(self) -> Mapping[str, Any]: ...
    def hear_claim(self, message: Any) -> None: ...
    def hear_inventory(self, message: Any) -> None: ...


class SimulatorNode:
    """Serves a simulator in `namespace`. `check` is called while it waits, and raises if there is no point in that.

    `record` is given each message that is sent, and each of the topics `also_heard`, with the simulator's time.
    """

    def __init__(
        self,
        simulator: Simulator,
        namespace: str,
        check: Callable[[], None],
        record: Callable[[str, int, Any], None],
        also_heard: Mapping[str, str],
    ) -> None:
        self._simulator, self._check, self._record = simulator, check, record
        self._node, self._executor = rclpy.create_node("zb_sim", namespace=namespace), SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._publishers: dict[str, Any] = {}
        self._commands: deque[tuple[str, Any]] = deque(maxlen=_MAX_WAITING_COMMANDS)
        self._answered_ns = 0
        self._publisher("zb_sim/refused", "std_msgs/msg/String")
        listen = partial(self._node.create_subscription, qos_profile=10)
        for command, kind in COMMANDS.items():
            listen(kind, f"zb_sim/{command}", partial(self._on_command, command))
        listen(Detection3DArray, "zb_perception/claimed_target", self._on_claim)
        listen(Detection3DArray, "zb_perception/inventory", simulator.hear_inventory)
        for topic, type_name in also_heard.items():
            listen(ros_type(type_name), topic, partial(self._on_heard, topic, type_name), raw=True)

    def _on_command(self, command: str, message: Any) -> None:
        self._commands.append((command, message))

    def _on_heard(self, topic: str, type_name: str, data: bytes) -> None:
        message = cdr.deserialise(data, type_name)
        # A planner's word has no stamp. It follows the last frame that was answered, even if the next is on its way.
        self._record(topic, self._simulator.stamp_ns if hasattr(message, "header") else self._answered_ns, message)

    def _on_claim(self, message: Any) -> None:
        if cdr.stamp_ns(message.header) == self._simulator.stamp_ns:
            self._answered_ns = self._simulator.stamp_ns
            self._simulator.hear_claim(message)

    def _publisher(self, topic: str, type_name: str) -> Any:
        if topic not in self._publishers:
            durability = DurabilityPolicy.TRANSIENT_LOCAL if topic in _LATCHED else DurabilityPolicy.VOLATILE
            profile = QoSProfile(depth=1, durability=durability)
            self._publishers[topic] = self._node.create_publisher(ros_type(type_name), topic, profile)
        return self._publishers[topic]

    def _send(self, messages: Mapping[str, Any]) -> None:
        for topic, message in messages.items():
            self._publisher(topic, message.__msgtype__).publish(bytes(cdr.serialise(message)))
            self._record(topic, self._simulator.stamp_ns, message)

    def spin(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        """Listen for up to `seconds`. Return whether `until` came true."""
        end = time.monotonic() + seconds
        while not until() and time.monotonic() < end:
            self._check()
            self._executor.spin_once(timeout_sec=0.1)
        return bool(until())

    def _show_frame(self, timeout_seconds: float) -> bool:
        self._send(self._simulator.frame())
        return self.spin(timeout_seconds, lambda: self._answered_ns == self._simulator.stamp_ns)

    def greet(self) -> None:
        """Wait for the node to start, and show it frames until it answers one."""
        self.spin(float("inf"), lambda: self._node.count_subscribers("camera/color/camera_info"))
        self._send(self._simulator.lasting())
        # The first frame makes the publishers, so the node is unlikely to hear it.
        self._show_frame(0)
        self.spin(_ANSWER_TIMEOUT_SECONDS, self._publishers["camera/color/image_raw"].get_subscription_count)
        for _ in range(_ANSWER_TIMEOUT_SECONDS // _GREETING_SECONDS):
            self._simulator.obey("wait", None)
            if self._show_frame(_GREETING_SECONDS):
                self._send(self._simulator.arrived())
                return
        raise ZbError("the node answers no frame")

    def serve(self, finished: Callable[[], bool]) -> None:
        """Carry out commands until `finished`. Each gets one reply, on `zb_sim/arrived` or `zb_sim/refused`."""
        while self.spin(float("inf"), lambda: self._commands or finished()) and not finished():
            try:
                self._simulator.obey(*self._commands.popleft())
            except ZbError as error:
                self._send({"zb_sim/refused": cdr.message("std_msgs/msg/String", data=str(error))})
                continue
            if not self._show_frame(_ANSWER_TIMEOUT_SECONDS):
                raise ZbError(f"the node has not answered a frame for {_ANSWER_TIMEOUT_SECONDS} s")
            self._send(self._simulator.arrived())


@contextmanager
def simulator_node(*arguments: Any) -> Iterator[SimulatorNode]:
    """Initialise rclpy for as long as the block lasts, and yield a `SimulatorNode` with these arguments."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield SimulatorNode(*arguments)
    finally:
        rclpy.shutdown()
