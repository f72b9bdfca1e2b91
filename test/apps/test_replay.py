import copy
import json

import numpy as np
import pytest
from helpers import zb, zb_error, zb_json
from mcap.reader import make_reader
from passes import DEPTH, IMAGE, IN_THE_WORLD, WRITERS, changed, entries, write_ros2
from rosbags.rosbag2 import Reader

from zb_perception import ZbError
from zb_perception.apps.replay import replay
from zb_perception.apps.replay.comparison import Tolerances, compare
from zb_perception.messages.cdr import deserialise, stamp_ns
from zb_perception.pipeline.loop_outputs import LOOP_TOPICS
from zb_perception.pipeline.outputs import MASK_TOPICS, TARGET_TOPICS
from zb_perception.pipeline.settings import Settings

FRAMES, SETTINGS = 8, Settings(**IN_THE_WORLD)
OPTIONS = [f"--set={name}={value}" for name, value in IN_THE_WORLD.items()]


def lines(folder):
    return [json.loads(line) for line in (folder / "targets.jsonl").read_text().splitlines()]


def replayed(tmp_path, content, settings=SETTINGS):
    summary = replay(write_ros2(tmp_path / "bag", content), tmp_path / "out", settings)
    return summary, lines(tmp_path / "out")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    replay(write_ros2(folder / "<b>bag", entries(FRAMES)), folder / "out", SETTINGS, overlay=True)
    return folder / "out"


def test_it_writes_the_nodes_topics_a_line_a_frame_and_a_page(first):
    heard = {}
    with Reader(first / "results.mcap") as reader:
        for connection, _, data in reader.messages():
            heard.setdefault(connection.topic.rpartition("/")[2], []).append(deserialise(data, connection.msgtype))
    assert set(heard) == {*MASK_TOPICS, *TARGET_TOPICS, *LOOP_TOPICS, "tf", "tf_static", "diagnostics"}
    *picks, farewell = heard["pick_targets"]
    assert (len(picks), len(picks[-1].detections) > 0, farewell.detections) == (FRAMES, True, [])
    for line, sent in zip(lines(first), picks, strict=True):
        written = [target for target in line["targets"] if target["class"] == "cluster"]
        assert (line["stamp_ns"], [t["id"] for t in written]) == (
            stamp_ns(sent.header),
            [d.id for d in sent.detections],
        )
        assert [t["position"][0] for t in written] == pytest.approx(
            [d.bbox.center.position.x for d in sent.detections], abs=1e-5
        )
    with (first / "results.mcap").open("rb") as file:
        assert all(schema.data for schema in make_reader(file, validate_crcs=True).get_summary().schemas.values())
    page = (first / "report.html").read_text()
    assert ("&lt;b&gt;bag" in page, "<b>bag" in page, page.count("data:image/jpeg")) == (True, False, FRAMES)


def test_the_same_bag_gives_the_same_bytes_and_passes_the_gate(first, tmp_path):
    zb("replay", first.parent / "<b>bag", "--out", tmp_path, "--overlay", "--expect", first, *OPTIONS)
    for name in ("results.mcap", "targets.jsonl"):
        assert (tmp_path / name).read_bytes() == (first / name).read_bytes()
    assert "already exists" in zb_error("replay", first.parent / "<b>bag", "--out", tmp_path)


def test_a_stricter_setting_fails_the_gate_and_says_what_vanished(first, tmp_path):
    bag = WRITERS["ROS 1"](tmp_path / "old", entries(FRAMES))
    options = "--out", tmp_path / "out", "--expect", first, *OPTIONS, "-p", "max_range:=0.3"
    assert ") vanished, in frame " in zb("replay", bag, *options, code=1).stdout


def test_depth_and_tf_that_are_recorded_after_their_image_are_waited_for(first, tmp_path):
    late = [e._replace(recorded_ns=e.recorded_ns + 15 * 10**7 * (e.topic != IMAGE)) for e in entries(FRAMES)]
    assert replayed(tmp_path, sorted(late, key=lambda entry: entry.recorded_ns))[1] == lines(first)


def test_a_bag_cut_short_is_replayed_as_far_as_it_goes(first, tmp_path):
    (file,) = write_ros2(tmp_path / "bag", entries(FRAMES)).glob("*.mcap")
    file.write_bytes(file.read_bytes()[:-100_000])
    summary = replay(file, tmp_path / "out", SETTINGS, expect=first)
    assert ("cut short" in summary["warnings"][0], summary["bag_is_whole"]) == (True, False)
    assert 0 < summary["frames"] < FRAMES
    assert "this replay ends early" in summary["comparison"]["differences"][0]["text"]


def test_faults_are_named_frame_by_frame_and_a_gap_withdraws_the_targets(tmp_path):
    content = list(entries(FRAMES))
    images = [number for number, entry in enumerate(content) if entry.topic == IMAGE]
    content[images[0]] = content[images[0]]._replace(serialised=content[images[0]].serialised[:999])
    unstamped = deserialise(content[images[1]].serialised, content[images[1]].type_name)
    unstamped.header.stamp.sec = unstamped.header.stamp.nanosec = 0
    content[images[1]] = changed(content[images[1]], unstamped)
    del content[images[-2]]
    summary, frames = replayed(tmp_path, content, Settings(**IN_THE_WORLD, input_timeout=0.1))
    assert ("damaged" in frames[0]["trouble"], "stamp is zero" in frames[1]["trouble"]) == (True, True)
    assert (summary["frames"], summary["frames_undecodable"], summary["frames_located"]) == (FRAMES - 1, 1, 5)
    with Reader(tmp_path / "out" / "results.mcap") as reader:
        picks = [deserialise(d, c.msgtype) for c, _, d in reader.messages() if c.topic.endswith("/pick_targets")]
    assert [bool(message.detections) for message in picks[-4:]] == [True, False, True, False]


def test_with_no_depth_the_boxes_are_compared(tmp_path):
    summary, frames = replayed(tmp_path, [entry for entry in entries(2) if entry.topic != DEPTH])
    assert "no depth has arrived" in summary["warnings"][0]
    frames[1]["detections"][0]["box"][0] += 9
    (tmp_path / "moved.jsonl").write_text("\n".join(map(json.dumps, frames)))
    (difference,) = compare(tmp_path / "out", tmp_path / "moved.jsonl", Tolerances())["differences"]
    assert (difference["kind"], difference["change"], difference["first_frame"]) == ("box", "moved", 1)


def shift(target, metres):
    target["position"][0] += metres


@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (lambda target: shift(target, 0.002), []),
        (lambda target: target.update(id="other", score=0.1), []),
        (lambda target: shift(target, 0.004), ["moved"]),
        (lambda target: shift(target, 0.5), ["vanished", "appeared"]),
        (lambda target: target.update(orientation=np.roll(target["orientation"], 1).tolist()), ["turned"]),
        (lambda target: target.update(size=[0.5] * 3), ["changed in size"]),
    ],
)
def test_what_counts_as_a_difference(first, tmp_path, edit, changes):
    frames = copy.deepcopy(lines(first))
    edit(frames[-1]["targets"][0])
    (tmp_path / "targets.jsonl").write_text("\ufeff" + "\r\n".join(map(json.dumps, frames)) + "\r\n\r\n")
    assert [entry["change"] for entry in compare(first, tmp_path, Tolerances())["differences"]] == changes
    assert compare(first, tmp_path, Tolerances(frames=1))["passed"]


def test_an_unusable_expectation_is_refused_before_the_replay(first, tmp_path):
    torn = (first / "targets.jsonl").read_text()[:-9]
    for text, cause in (("", "holds no frame"), (torn, "line 8"), ('{"format_version": 3}', "replay format 3")):
        (tmp_path / "targets.jsonl").write_text(text)
        with pytest.raises(ZbError, match=cause):
            replay(tmp_path / "unread", tmp_path / "out", SETTINGS, expect=tmp_path)
    assert not (tmp_path / "out").exists()


def test_zb_bench_times_every_stage_on_frames_that_give_targets():
    result = zb_json("bench", "--frames", 3, "--width", 800)
    assert (result["input"], result["trouble"]) == ("the generated demo pass, 800x450", "")
    assert {"decode", "resize", "network", "paste", "targets", "publish_targets"} <= set(result["median_ms"])


def test_a_camera_that_moves_with_no_world_frame_is_named(tmp_path):
    summary = zb_json("replay", write_ros2(tmp_path / "bag", entries(8)), "--out", tmp_path / "out")
    assert any("the whole scene slides" in warning for warning in summary["warnings"])
