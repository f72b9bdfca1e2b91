"""The node for a long time at 30 Hz, with faults mixed in, each of which meets a claim. DDS stays on loopback.

python benchmarks/soak.py --minutes 30
"""

import copy
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
import typer
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from live_node import NODE_OPTIONS, tf_of_each_frame, there_and_back
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from zb_perception.apps.private_node import keep_to_this_computer
from zb_perception.bags.reader import Bag
from zb_perception.messages import cdr
from zb_perception.messages.cdr import stamp_ns
from zb_perception.messages.images import image_message
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.pipeline.loop_outputs import LOOP_TOPICS
from zb_perception.pipeline.outputs import MASK_TOPICS, TARGET_TOPICS
from zb_perception.pipeline.planner import ORDERS
from zb_perception.ros.publishers import ros_type
from zb_perception.shipped import DEMO_BAG

HZ, CYCLE_SECONDS, FAULT_SECONDS, WARM_UP_SHARE = 30, 8, 2, 0.2
START_NS = 10**18
FAULTS = (
    "truncated", "zero size", "unknown encoding", "too large", "black", "blown out", "camera stops", "camera restarts",
    "other resolution", "compressed", "depth stops", "info stops", "zero stamps", "repeated stamps", "late stamps",
    "loop", "flood", "frozen subscriber", "dead subscriber", "parameters", "done and retry", "skip and retry",
    "unknown ids",
)  # fmt: skip
MUST_ABORT = ("black", "blown out", "camera stops", "camera restarts", "depth stops", "zero stamps")
DAMAGE = {"zero size": {"width": 0}, "unknown encoding": {"encoding": "x"}, "too large": {"width": 2**20}}
SUBSCRIBER = """
import rclpy
from sensor_msgs.msg import Image
rclpy.init()
node = rclpy.create_node("slow")
node.create_subscription(Image, "/zb_perception/masks", lambda _: None, 1)
rclpy.spin(node)
"""


def views() -> list[dict[str, Any]]:
    """The demo's pass there and back, as raw images, each with its pose."""
    found, latest = [], {}
    for entry in Bag(DEMO_BAG):
        arrival = SerializedImage(entry.serialised, entry.type_name)
        if entry.topic.endswith("/compressedDepth"):
            latest["depth"] = image_message(None, arrival.decode_depth(), "32FC1")
        elif entry.topic.endswith("/compressed"):
            rgb = arrival.decode()[1]
            found.append(latest | {"image": image_message(None, rgb, "rgb8"), "jpeg": arrival.message(), "rgb": rgb})
        else:
            latest[entry.topic.rpartition("/")[2]] = arrival.message()
    return there_and_back([view | {"tf": tf} for view, tf in zip(found, tf_of_each_frame(), strict=True)])


class Robot:
    def __init__(self) -> None:
        self.node, self.publishers = rclpy.create_node("robot"), {}
        self.sent: dict[int, tuple[float, int, bool]] = {}
        self.latencies, self.offers, self.silences = defaultdict(list), Counter[int](), defaultdict(list)
        self.last_image, self.stopped = 0.0, set[str]()
        self.slow = subprocess.Popen([sys.executable, "-c", SUBSCRIBER])
        self.setter = self.node.create_client(SetParameters, "/zb_perception/set_parameters")
        self.orders = {name: self.node.create_publisher(String, f"/zb_perception/{name}", 10) for name in ORDERS}
        self.offered = self.claimed = self.says = ""
        self.granted, self.endings, self.unaborted = set[int](), Counter[str](), list[str]()
        self.cycle, readers = 0, {"pick_targets": self.on_picks, "claimed_target": self.on_claim}
        for topic, kind in (MASK_TOPICS | TARGET_TOPICS | LOOP_TOPICS).items():
            if topic != "overlay":
                hear, raw = readers.get(topic, lambda _: None), topic not in readers
                self.node.create_subscription(ros_type(kind), f"/zb_perception/{topic}", hear, 5, raw=raw)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self.on_status, 10)

    def noticed(self, what: str) -> None:
        if what in self.stopped:
            self.stopped.remove(what)
            self.silences[what].append(time.monotonic() - self.last_image)

    def tell(self, order: str, target_id: str) -> None:
        self.orders[order].publish(String(data=target_id))

    def on_claim(self, message: Any) -> None:
        self.says = next((one.results[-1].hypothesis.class_id for one in message.detections), "")
        if self.says.startswith("state:"):
            self.granted.add(self.cycle)

    def claim(self) -> None:
        """Claim what is offered, unless a claim holds."""
        if self.offered and not self.says.startswith("state:"):
            self.claimed = self.offered
            self.tell("claim", self.claimed)

    def end(self, fault: str) -> None:
        self.endings[self.says or "none"] += 1
        self.unaborted += [fault] * (fault in MUST_ABORT and self.says.startswith("state:"))
        self.tell("claim", "")
        self.tell("retry", self.claimed)

    def on_picks(self, message: Any) -> None:
        self.offered = message.detections[0].id if message.detections else ""
        if stamp_ns(message.header) > 1.5 * START_NS:  # The node's own clock.
            self.noticed("withdrawn")
        elif (sent := self.sent.pop(stamp_ns(message.header), None)) and sent[2]:
            self.latencies[sent[1]].append(1000 * (time.monotonic() - sent[0]))
            self.offers[sent[1]] += len(message.detections)

    def on_status(self, message: Any) -> None:
        if message.status[0].level == DiagnosticStatus.STALE:
            self.noticed("stale")

    def publish(self, topic: str, content: Any) -> None:
        kind = content.__msgtype__
        if topic in self.publishers and self.publishers[topic][0] != kind:
            self.node.destroy_publisher(self.publishers.pop(topic)[1])
        if topic not in self.publishers:
            durability = DurabilityPolicy.TRANSIENT_LOCAL if topic == "tf_static" else DurabilityPolicy.VOLATILE
            profile = QoSProfile(depth=5, durability=durability)
            self.publishers[topic] = kind, self.node.create_publisher(ros_type(kind), topic, profile)
        self.publishers[topic][1].publish(bytes(cdr.serialise(content)))

    def begin(self, fault: str, cycle: int) -> None:
        if fault in ("camera stops", "camera restarts"):
            self.stopped = {"withdrawn", "stale"}
        if fault == "camera restarts":
            for topic in ("image", "depth", "camera_info"):
                self.node.destroy_publisher(self.publishers.pop(topic)[1])
        elif fault == "frozen subscriber":
            self.slow.send_signal(signal.SIGSTOP)
        elif fault == "dead subscriber":
            self.slow.kill()
            self.slow.wait()
            self.slow = subprocess.Popen([sys.executable, "-c", SUBSCRIBER])
        elif fault.endswith("and retry"):
            self.tell(fault.split()[0], self.claimed)
        elif fault == "unknown ids":
            for order, target_id in itertools.product(ORDERS, ("nobody", "花" * 10**4)):
                self.tell(order, target_id)
        elif fault == "parameters":
            values = {"max_age": 0.5 + cycle / 1e6, "max_age_": 1.0, "max_range": -1.0}
            wishes = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
            self.setter.call_async(SetParameters.Request(parameters=wishes))

    def show(self, view: dict[str, Any], at_ns: int, fault: str) -> None:
        image = copy.copy(view["jpeg" if fault == "compressed" else "image"])
        vars(image).update(DAMAGE.get(fault, {}))
        if fault in ("black", "blown out", "truncated"):
            image.data = image.data[:-1] if fault == "truncated" else np.full_like(image.data, 255 * (fault != "black"))
        elif fault == "other resolution":
            image = image_message(None, view["rgb"].repeat(2, 0).repeat(2, 1), "rgb8")
        view["tf"].transforms[0].header = cdr.header(at_ns, "world")
        self.publish("tf", view["tf"])
        left_out = {"depth stops": "depth", "info stops": "camera_info"}.get(fault)
        for topic, content in (("camera_info", view["camera_info"]), ("depth", view["depth"]), ("image", image)):
            if topic != left_out:
                content.header = cdr.header(at_ns, view["jpeg"].header.frame_id)
                self.publish(topic, content)
        self.last_image = time.monotonic()


def megabytes(process: subprocess.Popen) -> float:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def soak(robot: Robot, node: subprocess.Popen, cycles: int) -> list[float]:
    """The node's memory at the end of each cycle, which is one fault and then a sound camera."""
    pictures, memory, at_ns, due = itertools.cycle(views()), [], START_NS, time.monotonic()
    robot.publish("tf_static", next(pictures)["tf_static"])
    for cycle, fault in zip(range(cycles), itertools.cycle(FAULTS)):
        robot.sent.clear()
        robot.begin(fault, cycle)
        at_ns -= 60 * 10**9 * (fault == "loop")
        for tick in range(CYCLE_SECONDS * HZ):
            now, view = fault if tick < FAULT_SECONDS * HZ else "", next(pictures)
            if tick == FAULT_SECONDS * HZ:
                robot.end(fault)
                robot.cycle = cycle + 1
            elif tick >= (CYCLE_SECONDS - 1) * HZ and tick % 3 == 0:
                robot.claim()
            for _ in range({"flood": 10, "camera stops": 0, "camera restarts": 0}.get(now, 1)):
                at_ns += 0 if now == "repeated stamps" else 10**9 // HZ // (10 if now == "flood" else 1)
                stamp = {"zero stamps": 0, "late stamps": at_ns - 10**8 * (tick % 2)}.get(now, at_ns)
                robot.sent[stamp] = time.monotonic(), cycle, tick >= (FAULT_SECONDS + 1) * HZ
                robot.show(view, stamp, now)
            due = max(due + 1 / HZ, time.monotonic())
            while (left := due - time.monotonic()) > 0:
                rclpy.spin_once(robot.node, timeout_sec=left)
        robot.slow.send_signal(signal.SIGCONT)
        if node.poll() is not None:
            raise SystemExit(f"the node died in cycle {cycle}: {fault}")
        memory.append(megabytes(node))
        print(f"{cycle} {fault}: {memory[-1]:.0f} MB, {robot.offers[cycle]} offers", file=sys.stderr)
    return memory


def main(minutes: float = 30) -> None:
    cycles, options = round(60 * minutes / CYCLE_SECONDS), NODE_OPTIONS
    with tempfile.TemporaryDirectory() as logs:
        keep_to_this_computer(logs)
        node = subprocess.Popen([sys.executable, "-m", "zb_perception", "node", "--ros-args", *options.split()])
        rclpy.init()
        robot = Robot()
        try:
            robot.setter.wait_for_service()
            memory, ending = soak(robot, node, cycles), time.monotonic()
        finally:
            robot.slow.kill()
            node.terminate()
        code, exit_seconds = node.wait(), time.monotonic() - ending
    parts = np.array_split(range(round(WARM_UP_SHARE * cycles), cycles), 4)
    latencies = [np.concatenate([robot.latencies[cycle] for cycle in part]) for part in parts]
    result = {
        "faults": cycles,
        "faults_with_no_offer_afterwards": [FAULTS[c % len(FAULTS)] for c in range(cycles) if not robot.offers[c]],
        "claims": {"granted": len(robot.granted), "after_the_fault": robot.endings, "not_aborted": robot.unaborted},
        "by_quarter_after_warm_up": {
            "median_mb": [round(np.median(np.take(memory, part))) for part in parts],
            "median_ms": [round(np.median(values), 1) for values in latencies],
            "99th_ms": [round(np.percentile(values, 99), 1) for values in latencies],
        },
        "mb_after_warm_up_and_at_the_end": [round(memory[parts[0][0]]), round(memory[-1])],
        "answers_a_second": round(
            sum(map(len, robot.latencies.values())) / cycles / (CYCLE_SECONDS - FAULT_SECONDS - 1), 1
        ),
        "worst_seconds_until": {what: round(max(values), 2) for what, values in robot.silences.items()},
        "exit": {"code": code, "seconds": round(exit_seconds, 2)},
    }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    typer.run(main)
