import base64
import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ZB, wait_for, zb, zb_json
from PIL import Image

from zb_perception.ros.dds import PROFILE_VARIABLES

pytest.importorskip("rclpy")


def nodes_of(pid):
    found = subprocess.run(["pgrep", "-f", f"__ns:=/zb_demo_{pid} "], capture_output=True, text=True)
    return found.stdout.split()


def test_the_demo_hears_the_node_and_leaves_a_page(tmp_path):
    summary = zb_json("demo", "--out", tmp_path / "演示")
    assert summary["frames_played"] >= summary["frames_answered"] > 6
    assert summary["picks_offered"] > 0
    assert {"cluster", "retained"} <= set(summary["detections_a_frame"])
    film = re.search(r'base64,([^"]+)"', Path(summary["page"]).read_text())[1]
    assert Image.open(io.BytesIO(base64.b64decode(film))).n_frames > 6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_its_node_stays_on_loopback_and_does_not_outlive_it(tmp_path, number):
    users = os.environ | {"FASTDDS_DEFAULT_PROFILES_FILE": "users.xml"}
    process = subprocess.Popen([*ZB, "demo", "--out", tmp_path / "out"], env=users)
    try:
        node = wait_for(lambda: nodes_of(process.pid))[0]
        environment = dict(line.split("=", 1) for line in Path(f"/proc/{node}/environ").read_text().split("\0")[:-1])
    finally:
        process.send_signal(number)
        process.wait()
    wait_for(lambda: not nodes_of(process.pid))
    assert environment["ROS_DOMAIN_ID"] != users["ROS_DOMAIN_ID"]
    profiles = {Path(environment[name]).name for name in PROFILE_VARIABLES if name in environment}
    assert profiles == {"fastdds_localhost.xml"}


def test_a_node_that_is_slow_to_end_is_killed_with_no_traceback():
    """A stopped process stands in for one that a busy computer does not get round to."""
    script = """
import os, signal
from zb_perception.apps.private_node import node_process
with node_process({"__ns": "/slow"}, {}) as process:
    os.kill(process.pid, signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
print(process.returncode)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (int(result.stdout), result.stderr) == (-signal.SIGKILL, "")


def test_a_node_that_cannot_start_ends_the_demo(tmp_path):
    errors = zb("demo", "--out", tmp_path / "out", "--model", tmp_path / "it's: gone.onnx", code=2).stderr
    assert "it's: gone.onnx" in errors
    assert not (tmp_path / "out").exists()
