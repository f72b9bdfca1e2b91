"""`zb demo`: the real node in one process, and a camera and a planner in another."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import rclpy
from rclpy.signals import SignalHandlerOptions

from zb_perception.apps.demo.listener import Listener
from zb_perception.apps.demo.page import write_page
from zb_perception.apps.private_node import check_alive, generated_scene_parameters, keep_to_this_computer, node_process
from zb_perception.bags.reader import Bag
from zb_perception.bags.storage import Entry
from zb_perception.errors import ZbError
from zb_perception.io import atomic
from zb_perception.ros.player import Player
from zb_perception.shipped import DEMO_BAG

_NODE_TOPICS = {
    "image": "camera/color/image_raw/compressed",
    "camera_info": "camera/color/camera_info",
    "depth": "camera/depth/image_raw/compressedDepth",
    "/tf": "tf",
    "/tf_static": "tf_static",
}
_LARGEST_BAG_BYTES = 10**8


def _entries(bag: Path) -> list[Entry]:
    if sum(file.stat().st_size for file in (bag.iterdir() if bag.is_dir() else [bag])) > _LARGEST_BAG_BYTES:
        raise ZbError(f"{bag} is past the demo's limit of 100 MB; play it with `ros2 bag play`")
    wanted = {f"/{topic}" for topic in _NODE_TOPICS.values()}
    entries = [entry for entry in Bag(bag) if entry.topic in wanted]
    if missing := sorted(wanted - {entry.topic for entry in entries}):
        raise ZbError(f"{bag} lacks {missing[0]}: the demo plays bags from `zb synth --bag`")
    return entries


def _play(node: Any, entries: list[Entry], process: subprocess.Popen, quiet: bool) -> Listener:
    player = Player(
        node, {entry.topic: entry.type_name for entry in entries}, f"/{_NODE_TOPICS['image']}", relative=True
    )
    listener = Listener(node, player.sent_at, quiet)

    def spin(seconds: float) -> None:
        check_alive(process)
        rclpy.spin_once(node, timeout_sec=seconds)

    while not (listener.connected and player.heard_on(f"/{topic}" for topic in _NODE_TOPICS.values())):
        spin(0.05)
    player.play(entries, spin, answered=listener.has_answer_to)
    return listener


def run_demo(
    out: Path, model: Path | None, backend: str, bag: Path | None = None, *, quiet: bool = False
) -> dict[str, Any]:
    """Play a bag to the node, write `out`/demo.html, and return what a planner heard."""
    atomic.refuse_to_overwrite(out)
    entries = _entries(bag or DEMO_BAG)
    namespace = f"/zb_demo_{os.getpid()}"
    with tempfile.TemporaryDirectory() as log_folder:
        keep_to_this_computer(log_folder)
        with node_process({"__ns": namespace} | _NODE_TOPICS, generated_scene_parameters(model, backend)) as process:
            rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
            try:
                listener = _play(rclpy.create_node("planner", namespace=namespace), entries, process, quiet)
            finally:
                rclpy.shutdown()
    summary = listener.summary()
    return summary | {"page": str(write_page(out, listener.pictures(), summary))}
