import json
import subprocess

import pytest
from helpers import ZB
from passes import DEPTH, IMAGE, INFO

from zb_perception.shipped import DEMO_BAG

pytest.importorskip("rclpy")


def live_findings(*options):
    """Of a doctor that listens to the demo pass, played slowly enough for a busy computer."""
    player = subprocess.Popen([*ZB, "play", DEMO_BAG, "--rate=0.2", "--no-isolate"])
    try:
        result = subprocess.run([*ZB, "doctor", "--json", "--seconds=3", *options], capture_output=True, text=True)
    finally:
        player.terminate()
        player.wait()
    return result.returncode, json.loads(result.stdout)["findings"]


def test_a_live_camera_gets_the_checks_of_a_bag():
    code, findings = live_findings(
        f"--image={IMAGE}", f"--camera-info={INFO}", f"--depth={DEPTH}", "-pworld_frame=world"
    )
    passed = {finding["check"] for finding in findings if finding["level"] != "fail"}
    assert code == 0, findings
    assert {"rates", "image", "stamps", "depth units", "registration", "calibration", "TF"} <= passed


@pytest.mark.slow
def test_a_preset_whose_driver_does_not_run_fails():
    code, findings = live_findings("--live", "-pcamera_preset=oak")
    assert (code, findings[-2]["found"]) == (1, "no message came on /oak/rgb/image_rect")
