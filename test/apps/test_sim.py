import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, ZB, zb, zb_error, zb_json

from zb_perception.ros.dds import PROFILE_VARIABLES

pytest.importorskip("rclpy")
pytest.importorskip("mitsuba")

PLANNER = ["--", sys.executable, ROOT / "examples/planner.py"]
TINY = ["--height", 64, "--width", 96]
# The example planner with no survey: it goes straight to views of two plain shoots, until it has cut one.
ONE_CUT = """
from planner import *
rclpy.init()
arm = Arm(node := rclpy.create_node("planner"))
planner = Planner(arm, Perception(node, arm))
for eye, focus in 3 * [([-0.38, -0.49, 0.05], [-0.19, -0.12, 0.03]), ([-0.47, 0.17, 0.32], [-0.09, 0.33, 0.29])]:
    if not planner.closed:
        planner.visit(looking(np.array(eye), np.array(focus)))
"""


def score_of(*arguments, **options):
    return json.loads(zb("sim", "--json", *arguments, **options).stdout)


def test_the_example_planner_claims_cuts_and_checks_where_no_robot_hears_it(tmp_path):
    users = os.environ | {"FASTDDS_DEFAULT_PROFILES_FILE": "users.xml", "ROS_STATIC_PEERS": "127.0.0.1"}
    planner = ["--", "sh", "-c", 'env -0 > "$0" && exec "$@"', tmp_path / "env", sys.executable, "-c", ONE_CUT]
    score = score_of("--seed", 1, "--tree", 10, *planner, env=users, cwd=ROOT / "examples")
    assert ("right", "removed") in [(attempt["outcome"], attempt["verdict"]) for attempt in score["attempts"]]
    assert score["cuts_of_retained_wood"] == score["contacts_with_hardware_or_glove"] == 0
    environment = dict(line.split("=", 1) for line in (tmp_path / "env").read_text().split("\0")[:-1])
    assert environment["ROS_DOMAIN_ID"] != users["ROS_DOMAIN_ID"]
    assert "ROS_STATIC_PEERS" not in environment
    profiles = {Path(environment[name]).name for name in PROFILE_VARIABLES if name in environment}
    assert profiles == {"fastdds_localhost.xml"}


@pytest.mark.slow
def test_the_whole_example_finds_its_work():
    score = score_of("--seed", 9000, "--tree", 4, *PLANNER)
    assert score["right_cuts"] > 0
    assert score["cuts_of_retained_wood"] == score["contacts_with_hardware_or_glove"] == 0


@pytest.mark.slow
def test_a_planner_that_fails_still_gets_its_score_and_a_bag_that_replays(tmp_path):
    result = zb("sim", *TINY, "--record", tmp_path / "run.mcap", "--", "false", code=1)
    assert "right_cuts: 0" in result.stdout
    zb_json("replay", tmp_path / "run.mcap", "--out", tmp_path / "replay", "--set", "world_frame=world")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_with_no_planner_it_says_how_to_join_and_scores_when_it_is_stopped(number):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*ZB, "sim", *map(str, TINY)], **pipes) as process:
        try:
            assert any("export ROS_DOMAIN_ID=" in line for line in process.stderr)
        finally:
            process.send_signal(number)
        assert "right_cuts: 0" in process.communicate()[0]
    assert process.returncode == 0


def test_bad_input_is_refused_before_anything_starts(tmp_path):
    (tmp_path / "run.mcap").write_text("kept")
    assert "run.mcap" in zb_error("sim", "--record", tmp_path / "run.mcap")
    assert "python planner.py" in zb_error("sim", "--", tmp_path / "planner.py")
    assert "NAME=VALUE" in zb_error("sim", "--set", "clearance")
