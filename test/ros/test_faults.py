"""The node when its camera, its back end, its subscribers or its operator fail it."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from feed import FIRST_NS, FRAME_NS, Feed, feeding, node_command
from helpers import ROOT, ZB, has_gpu, wait_for
from passes import DEPTH, IMAGE, IN_THE_WORLD, INFO, entries, write_ros1
from ros_rig import Rig, change_state, new_namespace, running, set_parameter

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from rclpy.serialization import deserialize_message
from vision_msgs.msg import Detection3DArray

from zb_perception.apps.replay import replay
from zb_perception.bags.reader import Bag
from zb_perception.messages.cdr import stamp_ns
from zb_perception.pipeline.settings import Settings
from zb_perception.ros.player import Player
from zb_perception.shipped import STARTER_MODEL

FAULTY = [sys.executable, ROOT / "test" / "ros" / "faulty_node.py"]
SUBSCRIBER = """
import sys, rclpy
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection3DArray
rclpy.init()
node = rclpy.create_node("planner", namespace=sys.argv[1])
for kind, topic in ((Image, "masks"), (Image, "overlay"), (Detection3DArray, "pick_targets")):
    node.create_subscription(kind, topic, lambda _: None, 1)
rclpy.spin(node)
"""


@contextmanager
def process_of(*command):
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.send_signal(signal.SIGCONT)


@pytest.fixture
def switch(tmp_path, monkeypatch):
    monkeypatch.setenv("ZB_FAULT", str(tmp_path / "switch"))
    (tmp_path / "switch").touch()
    return tmp_path / "switch"


def test_a_camera_that_starts_late_stops_and_restarts():
    with feeding() as feed:
        assert "nothing publishes images" in feed.rig.status(lambda s: s.level == DiagnosticStatus.STALE)[0].message
        expected = feed.positions()
        assert set_parameter(feed.rig, "input_timeout", 0.75).successful
        feed.unplug()
        feed.withdrawn()
        feed.rig.status(lambda status: status.level == DiagnosticStatus.STALE and "nothing publishes" in status.message)
        assert set_parameter(feed.rig, "input_timeout", 600).successful
        feed.stamp_ns = 10**9
        np.testing.assert_allclose(feed.positions(), expected, atol=1e-6)
    assert len(expected) >= 2


def test_a_back_end_that_fails_or_hangs_leaves_no_result_standing(switch):
    with feeding(FAULTY) as feed:
        assert len(feed.positions())
        switch.write_text("fail")
        first = feed.stamp_ns
        assert feed.until_it_says("fell off the bus").level == DiagnosticStatus.ERROR
        feed.withdrawn()
        feed.rig.until(lambda: not feed.rig.heard["detections"][-1].detections)
        assert all(stamp_ns(m.header) <= first for m in (*feed.picks, *feed.rig.heard["detections"]) if m.detections)
        switch.write_text("")
        assert len(feed.positions())
        switch.write_text("hang")
        assert set_parameter(feed.rig, "input_timeout", 0.75).successful
        assert feed.until_it_says("has been on one frame").level == DiagnosticStatus.ERROR
        feed.withdrawn()
        feed.rig.process.terminate()
        assert feed.rig.process.wait(20) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_node_that_is_still_loading(switch, number):
    switch.write_text("hang")
    with process_of(*node_command(new_namespace(), FAULTY)) as process:
        wait_for(switch.with_name("hanging").exists)
        process.send_signal(number)
        assert process.wait(20) == 0


@pytest.mark.slow
def test_a_frozen_or_dead_subscriber_holds_nothing_up():
    with feeding() as feed, process_of(sys.executable, "-c", SUBSCRIBER, feed.rig.name) as planner:
        feed.rig.until(lambda: feed.rig.node.count_subscribers(f"{feed.rig.name}/pick_targets") == 2)
        expected = feed.positions()
        for number in (signal.SIGSTOP, signal.SIGKILL):
            planner.send_signal(number)
            for _ in range(3):
                np.testing.assert_allclose(feed.positions(), expected, atol=1e-6)


@pytest.mark.slow
def test_two_nodes_in_two_namespaces_keep_apart():
    namespace = new_namespace()
    with feeding() as one, process_of(*node_command(namespace, max_range=0.2)) as process:
        other = Feed(Rig(process, namespace, "image"))
        assert (len(other.positions()), len(one.positions()) > 0) == (0, True)
        for feed in (one, other):
            assert int(feed.rig.status()[1]["frames_received"]) == (feed.stamp_ns - FIRST_NS) // FRAME_NS


def test_parameters_take_effect_and_a_misspelt_limit_gives_no_target_until_it_is_set():
    with feeding(max_rnage=0.2) as feed:
        feed.until_it_says("the parameter max_rnage is unknown; set max_range")
        assert (feed.targets(), feed.masks().any()) == ([], True)
        assert "max_diamter" in set_parameter(feed.rig, "max_diamter", 0.01).reason
        assert "below max_range" in set_parameter(feed.rig, "max_range", 0.1).reason
        assert set_parameter(feed.rig, "max_range", 1.1).successful
        assert len(feed.positions())
        assert set_parameter(feed.rig, "max_range", 0.2).successful
        assert not feed.targets()


@pytest.mark.slow
def test_configuring_again_with_other_models_leaks_no_thread_and_no_file():
    with feeding() as feed:
        held, folder = [], Path("/proc", str(feed.rig.process.pid))
        for models in (f"starter,{STARTER_MODEL}", "starter", f"starter,{STARTER_MODEL}", "starter"):
            assert change_state(feed.rig, Transition.TRANSITION_DEACTIVATE)
            assert change_state(feed.rig, Transition.TRANSITION_CLEANUP)
            assert set_parameter(feed.rig, "model", models).successful
            held.append([len(list((folder / name).iterdir())) for name in ("task", "fd")])
            assert change_state(feed.rig, Transition.TRANSITION_CONFIGURE)
            assert change_state(feed.rig, Transition.TRANSITION_ACTIVATE)
            feed.until(lambda _: feed.picks and feed.picks[-1].detections)
            assert feed.rig.status()[1]["model"] == models
        assert (np.array(held[-1]) <= held[1]).all()


def test_the_live_node_and_a_replay_give_the_same_targets(tmp_path):
    frames, topics = 10, ("prune_targets", "pick_targets", "refused_targets")
    bag, namespace = write_ros1(tmp_path / "pass.bag", entries(frames)), new_namespace()
    replay(bag, tmp_path / "out", Settings(**IN_THE_WORLD))
    remaps = {"image": IMAGE, "camera_info": INFO, "depth": DEPTH, "/tf": "/tf", "/tf_static": "/tf_static"}
    command = node_command(namespace, camera_up="[0.0,0.0,0.0]", **IN_THE_WORLD)
    command += [word for name, topic in remaps.items() for word in ("-r", f"{name}:={topic[1:]}")]
    with running(command, namespace) as rig:
        heard = {topic: [] for topic in topics}
        for topic in topics:
            rig.node.create_subscription(Detection3DArray, f"zb_perception/{topic}", heard[topic].append, 100)
        player = Player(rig.node, {entry.topic: entry.type_name for entry in entries()}, IMAGE, relative=True)
        rig.until(lambda: player.heard_on(remaps.values()))
        for _ in range(3):
            rig.status()
        player.play(Bag(bag), rig.spin, 1, lambda at: all(m and stamp_ns(m[-1].header) == at for m in heard.values()))
    for topic in topics:
        recorded = [e.serialised for e in Bag(tmp_path / "out" / "results.mcap") if e.topic.endswith(f"/{topic}")]
        assert any(message.detections for message in heard[topic])
        for live, data in zip(heard[topic], recorded[:frames], strict=True):
            for target in live.detections:  # Each start of the node draws a prefix of its own.
                target.id = target.id.partition("-")[2]
            assert repr(live) == repr(deserialize_message(data, Detection3DArray))


def test_zb_play_waits_for_the_node_and_gives_it_the_bags_clock(tmp_path):
    bag, namespace = write_ros1(tmp_path / "pass.bag", entries(4)), new_namespace()
    private = [f"{topic}:={topic[1:]}" for topic in ("/clock", "/tf", "/tf_static")]
    wiring = {"image": IMAGE, "camera_info": INFO, "depth": DEPTH}
    node = [*private, *(f"{name}:={topic[1:]}" for name, topic in wiring.items())]
    player = [f"__ns:={namespace}", *private, *(f"{topic}:={topic[1:]}" for topic in wiring.values())]
    command = node_command(namespace, use_sim_time="true", input_timeout=0.75) + [w for r in node for w in ("-r", r)]
    with (
        process_of(
            *ZB, "play", bag, "--rate=0.2", "--no-isolate", "--ros-args", *(w for r in player for w in ("-r", r))
        ) as process,
        running(command, namespace) as rig,
    ):
        rig.until(lambda: process.poll() is not None and not rig.heard["detections"][-1].detections)
        assert process.returncode == 0
        assert rig.status()[1]["frames_received"] == "4"
        assert stamp_ns(rig.heard["detections"][-1].header) == pytest.approx(entries(4)[-1].recorded_ns, abs=10**8)


@pytest.mark.slow
def test_a_killed_build_leaves_no_engine_and_a_damaged_one_is_rebuilt(switch, tmp_path, monkeypatch):
    pytest.importorskip("tensorrt_rtx")
    if has_gpu():
        pytest.skip("the tests on the real GPU cover this")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder := tmp_path / "cache"))
    start = [sys.executable, ROOT / "test" / "ros" / "simulated_gpu_node.py"]
    switch.write_text("kill")
    assert subprocess.run(node_command(new_namespace(), start, backend="tensorrt"), timeout=120).returncode == -9
    assert [path.suffix for path in folder.rglob("*.*")] == [".lock"]
    switch.write_text("")
    subprocess.run([*start, "engine", "--precision", "fp32"], check=True)
    (engine,) = folder.rglob("*.engine")
    engine.write_bytes(engine.read_bytes()[:-1])
    with feeding(start, backend="tensorrt") as feed:
        assert (len(feed.positions()) >= 2, switch.read_text()) == (True, "built\n" * 2)
        assert feed.rig.status()[1]["backend"].startswith("tensorrt")


def test_a_gpu_that_cannot_be_used_shows_in_the_log_and_in_diagnostics(tmp_path, monkeypatch, capfd):
    (tmp_path / "tensorrt.py").write_text('__version__ = "8.6.2"')
    (tmp_path / "tensorrt_rtx.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with feeding() as feed:
        status = feed.until_it_says("Finding targets.")
    assert (status.level, "8.6.2 is older than 10.3" in status.message) == (DiagnosticStatus.WARN, True)
    assert any("[WARN]" in line and "8.6.2 is older" in line for line in capfd.readouterr().err.splitlines())
