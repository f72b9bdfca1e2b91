"""Time a model through the CLI, and through topics with each DDS profile."""

import array
import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from zb_perception.evaluation.text import table
from zb_perception.io.coco import read_data_set
from zb_perception.io.images import read_photo
from zb_perception.ros.dds import PROFILE_VARIABLES, use_profile
from zb_perception.shipped import DEMO_BAG

_ZB = (sys.executable, "-m", "zb_perception")
_FRAMES, _RATE_HZ = 240, 30


def _seconds(*arguments: object) -> str:
    started = time.perf_counter()
    subprocess.run([*_ZB, *map(str, arguments)], check=True, capture_output=True)
    return f"{time.perf_counter() - started:.1f}"


def command_line(model: Path, data: Path) -> str:
    photos, views = [photo.path for photo in read_data_set(data).photos], 48
    with tempfile.TemporaryDirectory() as scratch:
        (many := Path(scratch, "photos")).mkdir()
        for number, photo in zip(range(1000), itertools.cycle(photos)):
            shutil.copy(photo, many / f"{number}{photo.suffix}")
        commands = {
            "zb predict, 1 photo": ("predict", photos[0], "--model", model, "--out", f"{scratch}/one"),
            "zb predict, 1,000 photos": ("predict", many, "--model", model, "--out", f"{scratch}/many"),
            f"zb eval, {len(photos)} photos": ("eval", model, "--data", data),
            "zb replay, the demo pass": (
                "replay",
                DEMO_BAG,
                "--set",
                "world_frame=world",
                "--out",
                f"{scratch}/replay",
            ),
            "zb doctor, the demo pass": ("doctor", DEMO_BAG, "--set", "world_frame=world"),
            f"zb synth, {views} views": ("synth", "--frames", views, "--out", f"{scratch}/synth"),
        }
        return table(["start to end", "seconds"], [[name, _seconds(*words)] for name, words in commands.items()])


def stream(frames: list[np.ndarray], with_profile: bool) -> list[float]:
    """Play frames as a best-effort camera. Returns the milliseconds from stamp to mask of those that were answered."""
    import rclpy
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import Image

    if with_profile:
        use_profile()
    rclpy.init()
    node, delays = rclpy.create_node("camera"), {}
    camera = node.create_publisher(Image, "image", qos_profile_sensor_data)

    def note(mask: Image) -> None:
        stamp = mask.header.stamp.sec + mask.header.stamp.nanosec / 1e9
        delays[stamp] = 1000 * (time.time() - stamp)

    def spin_until(moment: float) -> None:
        while (left := moment - time.monotonic()) > 0:
            rclpy.spin_once(node, timeout_sec=left)

    node.create_subscription(Image, "zb_perception/masks", note, 5)
    shape = {"height": 720, "width": 1280, "step": 3840, "encoding": "rgb8"}
    messages = [Image(**shape, data=array.array("B", frame.tobytes())) for frame in frames]
    spin_until(time.monotonic() + 6)
    started, stamps = time.monotonic(), []
    for index in range(_FRAMES):
        message = messages[index % len(messages)]
        stamp = message.header.stamp = node.get_clock().now().to_msg()
        stamps.append(stamp.sec + stamp.nanosec / 1e9)
        camera.publish(message)
        spin_until(started + (index + 1) / _RATE_HZ)
    spin_until(time.monotonic() + 0.5)
    rclpy.shutdown()
    return [delays[stamp] for stamp in stamps if stamp in delays]


def topics(model: Path, photos: list[np.ndarray]) -> str:
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID="91")
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    for name in PROFILE_VARIABLES:
        os.environ.pop(name, None)
    frames, rows = [cv2.resize(photo, (1280, 720)) for photo in photos], []
    # Fast DDS reads its profile once a process, so each camera gets a process of its own.
    for name, with_profile in (("default", False), ("shipped profile", True)):
        node = subprocess.Popen([*_ZB, "node", "--ros-args", "-p", f"model:={model}"], stderr=subprocess.DEVNULL)
        try:
            with get_context("spawn").Pool(1) as pool:
                delays = pool.apply(stream, (frames, with_profile))
        finally:
            node.send_signal(signal.SIGINT)
            node.wait()
        figures = [f"{value:.0f}" for value in np.percentile(delays, (50, 99))] if delays else [None, None]
        rows.append([name, f"{len(delays)} of {_FRAMES}", *figures])
    return table(["camera's Fast DDS", "frames answered", "stamp to mask, median ms", "99th percentile"], rows)


def main(model: Path, data: Annotated[Path, typer.Argument(help="A COCO file.")]) -> None:
    sample = [read_photo(photo.path) for photo in read_data_set(data).photos[:16]]
    print(command_line(model, data), topics(model, sample), sep="\n\n")


if __name__ == "__main__":
    typer.run(main)
