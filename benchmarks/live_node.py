"""The node with the starter, fed 720p colour and depth at 30 Hz, while a planner hears its targets.

Camera and planner are this process, on the same cores. DDS stays on loopback.
"""

import copy
import itertools
import json
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import rclpy
import typer
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile

from zb_perception.apps.bench import as_a_camera_sends_it
from zb_perception.apps.private_node import keep_to_this_computer
from zb_perception.bags.camera_topics import find_camera
from zb_perception.bags.reader import Bag
from zb_perception.common.memory import keep_freed_memory
from zb_perception.geometry.poses import quaternion
from zb_perception.messages import cdr
from zb_perception.messages.serialized_image import COMPRESSED, SerializedImage
from zb_perception.messages.targets import xyz
from zb_perception.pipeline.outputs import MASK_TOPICS, TARGET_TOPICS
from zb_perception.pipeline.tf_buffer import TfBuffer
from zb_perception.ros.publishers import ros_type
from zb_perception.shipped import DEMO_BAG

HZ, WARM_UP_SECONDS = 30, 3
# Targets must get as far as free space, which takes the most time. By default they would not: the pass is played too
# fast for max_speed, and its ten views, repeated, give the hand-eye check a false alarm.
NODE_OPTIONS = "-p world_frame:=world -p allow_synthetic_model:=true -p max_speed:=1.0 -p pose_error:=0.05"
# Where a serialised message has its first stamp: after the CDR header and, in TF, the number of transforms.
STAMP_AT = {"/tf": 8}
type View = dict[str, tuple[str, bytearray]]


def there_and_back[T](views: list[T]) -> list[T]:
    """It rests for a frame at each end. No arm reverses at once, so the node would take that for two sources of TF."""
    return views + views[::-1]


def tf_of_each_frame() -> list[Any]:
    """A TF message for each frame of the demo's pass, with the wrist's pose at that frame's own stamp."""
    tree, stamps, found = TfBuffer(), [], []
    for entry in Bag(DEMO_BAG):
        message = SerializedImage(entry.serialised, entry.type_name).message()
        if entry.topic == "/tf":
            tree.add((last := message).transforms[0], static=False)
        elif entry.topic.endswith("/compressed"):
            stamps.append(cdr.stamp_ns(message.header))
    for stamp_ns in stamps:
        found.append(copy.deepcopy(last))
        link = found[-1].transforms[0]
        pose = tree.look_up(link.header.frame_id, link.child_frame_id, stamp_ns)
        link.transform.translation = xyz("Vector3", pose[:3, 3].tolist())
        link.transform.rotation = cdr.maker("geometry_msgs/msg/Quaternion")(*quaternion(pose[:3, :3]))
    return found


def views(width: int, *, jpeg: bool) -> list[View]:
    """The demo's pass there and back, serialised beforehand so that the camera costs no more than a driver does."""
    bag, found, latest = Bag(DEMO_BAG), [], {}
    camera = find_camera(bag.topics, None, None, None)
    names = {camera.image: "image", camera.depth: "depth", camera.camera_info: "camera_info"}
    for entry in (as_a_camera_sends_it(entry, camera, width) for entry in bag):
        if entry.topic == camera.image and jpeg:
            header, rgb = SerializedImage(entry.serialised, entry.type_name).decode()
            content = cdr.message(
                COMPRESSED, header=header, format="jpeg", data=cv2.imencode(".jpg", rgb[..., ::-1])[1]
            )
            entry = entry._replace(type_name=COMPRESSED, serialised=cdr.serialise(content))
        latest[names.get(entry.topic, entry.topic)] = entry.type_name, bytearray(entry.serialised)
        if entry.topic == camera.image:
            found.append({topic: latest[topic] for topic in ("/tf_static", "/tf", "camera_info", "depth", "image")})
    for view, tf in zip(found, tf_of_each_frame(), strict=True):
        view["/tf"] = tf.__msgtype__, bytearray(cdr.serialise(tf))
    return there_and_back(found)


class Robot:
    def __init__(self, view: View) -> None:
        self.node, self.publishers = rclpy.create_node("robot"), {}
        self.heard: dict[str, dict[int, int]] = {}
        """For each topic, when each stamp's message came."""
        self.status: dict[str, str] = {}
        self.troubles = Counter[str]()
        for topic, (kind, _) in view.items():
            durability = DurabilityPolicy.TRANSIENT_LOCAL if topic == "/tf_static" else DurabilityPolicy.VOLATILE
            self.publishers[topic] = self.node.create_publisher(
                ros_type(kind), topic, QoSProfile(depth=2, durability=durability)
            )
        self.publishers["/tf_static"].publish(bytes(view["/tf_static"][1]))
        for topic, kind in (MASK_TOPICS | TARGET_TOPICS).items():
            if topic not in ("masks", "markers", "overlay"):
                times = self.heard[topic] = {}
                self.node.create_subscription(
                    ros_type(kind), f"/zb_perception/{topic}", self.noting(times), 5, raw=True
                )
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self.on_status, 1)

    @staticmethod
    def noting(times: dict[int, int]) -> Any:
        def note(serialised: bytes) -> None:
            seconds, nanoseconds = struct.unpack_from("<iI", serialised, 4)
            times[seconds * 10**9 + nanoseconds] = time.time_ns()

        return note

    def on_status(self, message: Any) -> None:
        self.status = {entry.key: entry.value for entry in message.status[0].values}
        self.troubles[message.status[0].message] += 1

    def play(self, pictures: Any, seconds: float) -> list[int]:
        started, stamps = time.monotonic(), []
        for number in range(round(seconds * HZ)):
            time.sleep(max(started + number / HZ - time.monotonic(), 0))
            stamps.append(time.time_ns())
            for topic, (_, serialised) in next(pictures).items():
                if topic != "/tf_static":
                    struct.pack_into("<iI", serialised, STAMP_AT.get(topic, 4), *divmod(stamps[-1], 10**9))
                    self.publishers[topic].publish(bytes(serialised))
        return stamps


def kilobytes(pid: int) -> dict[str, int]:
    lines = (line.split() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {words[0][:-1]: int(words[1]) for words in lines if words[-1] == "kB"}


def main(
    seconds: float = 30,
    width: int = 1280,
    jpeg: Annotated[bool, typer.Option("--jpeg", help="Send colour compressed.")] = False,
) -> None:
    frames, options = views(width, jpeg=jpeg), NODE_OPTIONS
    with tempfile.TemporaryDirectory() as logs:
        keep_to_this_computer(logs)
        keep_freed_memory()
        rclpy.init()
        robot, executor, pictures = Robot(frames[0]), SingleThreadedExecutor(), itertools.cycle(frames)
        executor.add_node(robot.node)
        (spinning := threading.Thread(target=executor.spin)).start()
        launched_ns = time.time_ns()
        node = subprocess.Popen([sys.executable, "-m", "zb_perception", "node", "--ros-args", *options.split()])
        try:
            while not robot.heard["detections"] and node.poll() is None:
                robot.play(pictures, 0.2)
            robot.play(pictures, WARM_UP_SECONDS)
            robot.troubles.clear()
            stamps, status = robot.play(pictures, seconds), robot.status
            time.sleep(0.3)
            memory = kilobytes(node.pid)
        finally:
            node.terminate()
            node.wait()
            executor.shutdown()
            spinning.join()
    result: dict[str, Any] = {
        "seconds_to_first_result": round((min(robot.heard["detections"].values()) - launched_ns) / 1e9, 2)
    }
    for topic in ("detections", "prune_targets", "pick_targets"):
        ms = [(robot.heard[topic][stamp] - stamp) / 1e6 for stamp in stamps if stamp in robot.heard[topic]]
        result[topic] = {
            "a_second": round(len(ms) / seconds, 1),
            "median_and_99th_ms": np.percentile(ms, (50, 99)).round(1).tolist(),
        }
    result["diagnostics"] = robot.troubles
    result["mb"] = {name: round(memory[name] * 1024 / 1e6) for name in ("VmHWM", "RssAnon", "RssFile", "RssShmem")}
    print(
        json.dumps(result | {"stages": {key: value for key, value in status.items() if key.endswith("_ms")}}, indent=1)
    )


if __name__ == "__main__":
    typer.run(main)
