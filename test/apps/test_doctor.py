import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ZB, zb
from passes import DEPTH, IMAGE, INFO, changed, entries, raw, write_ros2

from zb_perception.apps.doctor import computer
from zb_perception.apps.doctor.camera import CameraCheck
from zb_perception.bags.camera_topics import CameraTopics
from zb_perception.messages.cdr import header, stamp_ns
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.pipeline.settings import Settings
from zb_perception.shipped import DEMO_BAG


def faults(content, **settings):
    """The findings that are not ok, by check."""
    check = CameraCheck(Settings(**{"world_frame": "world"} | settings), CameraTopics(IMAGE, INFO, DEPTH))
    return {finding.check: finding for finding in check.run(content) if finding.level != "ok"}


def edited(topic, edit):
    """The demo pass, in which `edit` changes each message on `topic` in place or returns another."""
    for entry in entries():
        if entry.topic == topic:
            content = SerializedImage(entry.serialised, entry.type_name).message()
            entry = changed(entry, edit(content, SerializedImage(entry.serialised, entry.type_name)) or content)
        yield entry


def without(topic):
    return [entry for entry in entries() if entry.topic != topic]


def as_depth(convert, encoding):
    return edited(DEPTH, lambda content, image: raw(content.header, convert(image.decode_depth()), encoding))


def restamped(topic, stamp, frame=None):
    def edit(content, _):
        content.header = header(stamp(stamp_ns(content.header)), frame or content.header.frame_id)

    return edited(topic, edit)


def test_the_demo_pass_is_healthy():
    assert faults(entries()) == {}
    assert faults(without("/tf"), world_frame="", camera_up=(0, -1, 0)) == {}


def test_depth_at_a_lower_rate_is_healthy():
    dropped = [entry for entry in entries() if entry.topic == DEPTH][::2]
    assert faults([entry for entry in entries() if entry not in dropped]) == {}


@pytest.mark.parametrize(
    ("check", "words", "content"),
    [
        ("rates", f"no message came on {DEPTH}", lambda: without(DEPTH)),
        ("rates", f"no message came on {IMAGE}", lambda: without(IMAGE)),
        ("depth units", "units are likely wrong", lambda: as_depth(lambda m: 1000 * m, "32FC1")),
        (
            "depth units",
            "units are likely wrong",
            lambda: as_depth(lambda m: np.uint16(1e4 * m.clip(0, 6)), "16UC1"),
        ),
        ("depth units", "units are likely wrong", lambda: as_depth(lambda m: m / 1000, "32FC1")),
        ("depth units", "no reading", lambda: as_depth(lambda m: 0 * m, "32FC1")),
        ("registration", "not registered", lambda: as_depth(lambda m: m[:300], "32FC1")),
        ("registration", "not registered", lambda: restamped(DEPTH, int, "depth_optical")),
        ("stamps", "beyond max_skew", lambda: restamped(DEPTH, lambda ns: ns + 30 * 10**6)),
        ("calibration", "no camera_info", lambda: without(INFO)),
        ("calibration", "is for 660x", lambda: edited(INFO, lambda info, _: vars(info).update(width=660))),
        ("calibration", "not calibrated", lambda: edited(INFO, lambda info, _: vars(info).update(k=np.zeros(9)))),
        ("TF", "does not connect", lambda: without("/tf_static")),
        ("image", "black", lambda: edited(IMAGE, lambda m, image: raw(m.header, 0 * image.decode()[1], "rgb8"))),
    ],
)
def test_a_fault_fails_its_own_check_alone_and_comes_with_a_fix(check, words, content):
    found = faults(content())
    assert list(found) == [check]
    assert (found[check].level, words in found[check].found, bool(found[check].fix)) == ("fail", True, True)


def test_frames_with_no_stamp_fail():
    assert faults(restamped(IMAGE, lambda _: 0))["stamps"].level == "fail"


def test_what_leaves_some_targets_is_a_warning():
    frames = [entry for entry in entries() if entry.topic == IMAGE]
    lost = faults([entry for entry in entries() if entry not in frames[::2]])["rates"]
    paused = faults([entry for entry in entries() if entry not in frames[2:8]], input_timeout=0.3)["rates"]
    unset = faults(entries(), world_frame="")["TF"]
    assert {lost.level, paused.level, unset.level} == {"warn"}
    assert ("being lost" in lost.found, "gap of 0.5 s" in paused.found, "wrist, world" in unset.found) == (True,) * 3


def test_the_command_passes_a_computer_with_no_gpu_and_fails_a_bad_bag(tmp_path):
    report = json.loads(zb("doctor", DEMO_BAG, "-p", "world_frame=world", "--json").stdout)
    checks = {finding["check"] for finding in report["findings"]}
    assert report["passed"]
    assert {"libraries", "back end", "shared memory", "DDS profile", "rates", "stamps", "depth units", "TF"} <= checks
    lines = zb("doctor", write_ros2(tmp_path / "袋", without(DEPTH)), code=1).stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("fail")] == ["rates"]


def test_a_model_that_the_node_would_refuse_fails():
    (finding,) = computer.check_backend(Settings(model="absent.onnx"))
    assert (finding.level, "absent.onnx: no such file" in finding.found) == ("fail", True)


@pytest.mark.parametrize("module", ["cv2", "numba", "onnx"])
def test_a_broken_library_is_named(tmp_path, module):
    (tmp_path / f"{module}.py").write_text("raise AttributeError('_ARRAY_API not found')")
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    result = subprocess.run([*ZB, "doctor"], env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.startswith("fail  libraries")
    assert "_ARRAY_API" in result.stdout


def test_a_containers_small_shared_memory_is_a_warning(monkeypatch):
    monkeypatch.setattr(computer.shutil, "disk_usage", lambda _: SimpleNamespace(free=64 << 20))
    assert computer.check_shared_memory()[1::2] == ("warn", "start the container with --ipc=host or --shm-size=512m")


@pytest.mark.parametrize(
    ("environment", "level", "words"),
    [
        ({"ROS_DISTRO": "jazzy", "FASTRTPS_DEFAULT_PROFILES_FILE": __file__}, "ok", __file__),
        ({"ROS_DISTRO": "jazzy", "FASTDDS_DEFAULT_PROFILES_FILE": __file__}, "warn", "export FASTRTPS_"),
        ({"ROS_DISTRO": "kilted", "FASTDDS_DEFAULT_PROFILES_FILE": __file__}, "ok", __file__),
        ({"ROS_DISTRO": "lyrical"}, "warn", "export FASTDDS_"),
        ({"FASTRTPS_DEFAULT_PROFILES_FILE": "gone.xml"}, "warn", "not a file"),
        ({"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"}, "ok", "cyclonedds"),
    ],
)
def test_the_dds_profile_is_judged_by_what_this_ros_reads(monkeypatch, environment, level, words):
    monkeypatch.setattr(os, "environ", dict(environment))
    finding = computer.check_dds_profile()
    assert (finding.level, words in str(finding)) == (level, True)
