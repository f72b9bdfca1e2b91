import os
import sys
from pathlib import Path

import pytest
from helpers import ROOT
from passes import DEPTH, IMAGE, INFO

from zb_perception import ZbError
from zb_perception.cli.bags import play
from zb_perception.pipeline.settings import Settings
from zb_perception.ros import dds, isolation
from zb_perception.ros.launching import PARAMETERS, TOPICS, check_exit, plan_node, plan_replay
from zb_perception.shipped import DEMO_BAG

PARAMS_FILE = str(ROOT / "config" / "perception.yaml")
NODE_DEFAULTS = dict.fromkeys([*PARAMETERS, "namespace"], "") | {t: t for t in TOPICS} | {"params_file": PARAMS_FILE}
REPLAY_DEFAULTS = dict.fromkeys(TOPICS, "") | {"bag": str(DEMO_BAG), "rate": "1.0", "loop": "false", "rviz": "false"}


def test_with_no_argument_the_parameter_file_holds():
    assert plan_node(NODE_DEFAULTS) == (PARAMS_FILE, {}, [], None)


def test_arguments_become_typed_parameters_and_remappings():
    given = {"model": "2024", "allow_synthetic_model": "true", "depth": "/mine", "camera_info": "", "namespace": "left"}
    plan = plan_node(NODE_DEFAULTS | given)
    assert plan[1:] == ({"model": str, "allow_synthetic_model": bool}, [("depth", "/mine")], "left")


def test_each_launch_parameter_is_the_nodes():
    types = {name: type(value) for name, value in Settings().model_dump().items()} | {"use_sim_time": bool}
    assert {name: kind for name, (kind, _) in PARAMETERS.items()}.items() <= types.items()


def test_a_missing_parameter_file_is_named():
    with pytest.raises(ZbError, match=r"absent\.yaml: no such file"):
        plan_node(NODE_DEFAULTS | {"params_file": "absent.yaml"})


def test_a_replay_gives_the_node_and_the_player_the_bags_topics():
    plan = plan_replay(REPLAY_DEFAULTS)
    assert plan.node_arguments == {"image": IMAGE, "camera_info": INFO, "depth": DEPTH, "use_sim_time": "true"}
    options = [f"--image={IMAGE}", f"--camera-info={INFO}", f"--depth={DEPTH}", "--rate=1.0", "--no-isolate"]
    assert (plan.player_arguments, plan.rviz_frame) == (["play", str(DEMO_BAG), *options], None)
    assert "--loop" in plan_replay(REPLAY_DEFAULTS | {"loop": "true"}).player_arguments


@pytest.mark.parametrize("domain", [None, str(70 + os.getpid() % 30)], ids=["unset", "the one that it would draw"])
def test_by_default_a_replay_runs_on_this_computer_in_another_domain_than_the_users(monkeypatch, domain):
    robots = {
        "ROS_STATIC_PEERS": "robot",
        "ROS_DISCOVERY_SERVER": "robot",
        "CYCLONEDDS_URI": "x",
        "ROS_DISTRO": "humble",
    }
    robots |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "0", dds.FAST_DDS_2: "network.xml"}
    monkeypatch.setattr(os, "environ", robots | ({"ROS_DOMAIN_ID": domain} if domain else {}))
    isolation.apply(isolation.environment_changes())
    assert os.environ.pop("ROS_DOMAIN_ID") not in (domain, "0")
    assert "UDP" not in Path(os.environ.pop(dds.FAST_DDS_2)).read_text()
    local = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_LOCALHOST_ONLY": "1", "ROS_DISTRO": "humble"}
    assert os.environ == local | {"RMW_IMPLEMENTATION": "rmw_fastrtps_cpp"}


def test_zb_play_is_isolated_before_it_starts_ros(monkeypatch):
    pytest.importorskip("rclpy")
    monkeypatch.setattr(os, "environ", {"ROS_DOMAIN_ID": "7"})
    monkeypatch.setattr("zb_perception.ros.player.ros_context", lambda _: sys.exit(dict(os.environ)))
    with pytest.raises(SystemExit) as started:
        play(DEMO_BAG)
    assert started.value.code["ROS_DOMAIN_ID"] != "7"
    assert started.value.code["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"


def test_the_launch_is_isolated_unless_it_is_told_not_to_be():
    assert plan_replay(REPLAY_DEFAULTS).environment == isolation.environment_changes()
    assert plan_replay(REPLAY_DEFAULTS | {"isolate": "false"}).environment == {}


@pytest.mark.parametrize(
    ("given", "frame"),
    [({}, "camera_color_optical_frame"), ({"world_frame": "w"}, "w"), ({"world_frame": "w", "target_frame": "t"}, "t")],
)
def test_rviz_shows_the_frame_of_the_targets(given, frame):
    assert plan_replay(REPLAY_DEFAULTS | {"rviz": "true"} | given).rviz_frame == frame


def test_only_a_node_that_refused_its_input_fails_the_launch():
    for ended_normally in (0, -2, -15):
        check_exit(ended_normally)
    with pytest.raises(ZbError, match="could not start"):
        check_exit(2)
