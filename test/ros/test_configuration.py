import json
import os
import sys
import threading
from pathlib import Path

import pytest
import yaml
from helpers import ROOT

from zb_perception.pipeline.settings import Settings
from zb_perception.ros import dds
from zb_perception.ros.mailbox import Mailbox

UPSTREAM_HASHES = {
    "vision_msgs/msg/Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "vision_msgs/msg/Detection3DArray": "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
    "tf2_msgs/msg/TFMessage": "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
}


@pytest.mark.skipif("ROS_DISTRO" in os.environ, reason="a ROS installation has the real packages")
@pytest.mark.parametrize("name", UPSTREAM_HASHES)
def test_the_generated_bindings_are_upstreams_types(name):
    hashes = json.loads(Path(sys.prefix, "share", f"{name}.json").read_text())["type_hashes"]
    assert {"type_name": name, "hash_string": f"RIHS01_{UPSTREAM_HASHES[name]}"} in hashes


def test_the_parameter_file_lists_every_parameter_at_its_default():
    text = (ROOT / "config" / "perception.yaml").read_text()
    assert yaml.safe_load(text)["/**"]["ros__parameters"] == Settings().model_dump(mode="json")
    assert all(field.description in text for field in Settings.model_fields.values())


@pytest.mark.parametrize(
    ("environment", "network"),
    [({}, True), ({"ROS_LOCALHOST_ONLY": "1"}, False), ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, False)],
)
def test_the_dds_profile_reaches_no_further_than_ros_was_told_to(monkeypatch, environment, network):
    monkeypatch.setattr(os, "environ", dict(environment))
    assert ("UDP" in dds.profile_path().read_text()) == network


@pytest.mark.parametrize(
    ("distro", "variable"),
    [("humble", dds.FAST_DDS_2), ("jazzy", dds.FAST_DDS_2), ("kilted", dds.FAST_DDS_3), ("lyrical", dds.FAST_DDS_3)],
)
def test_the_profile_goes_in_the_variable_that_a_distribution_reads_unless_the_user_set_it(
    monkeypatch, distro, variable
):
    monkeypatch.setattr(os, "environ", {"ROS_DISTRO": distro})
    dds.use_profile()
    assert os.environ == {"ROS_DISTRO": distro, variable: str(dds.profile_path())}
    os.environ[variable] = "mine.xml"
    dds.use_profile()
    assert os.environ == {"ROS_DISTRO": distro, variable: "mine.xml"}


def test_the_mailbox_keeps_the_newest_and_wakes_on_closing():
    mailbox = Mailbox()
    for item in "abc":
        mailbox.put(item)
    assert (mailbox.take(0), mailbox.take(0), mailbox.overtaken) == ("c", None, 2)
    threading.Timer(0.01, mailbox.close).start()
    assert mailbox.take(3600) is None


def test_the_profile_for_several_computers_is_not_used_once_ros_is_kept_to_one(monkeypatch):
    monkeypatch.setattr(os, "environ", {"ROS_DISTRO": "jazzy"})
    os.environ |= {dds.FAST_DDS_2: str(dds.profile_path()), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    dds.use_profile()
    assert "UDP" not in Path(os.environ[dds.FAST_DDS_2]).read_text()
