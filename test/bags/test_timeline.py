"""A bag's messages are matched by stamp, however and whenever they were written."""

import tracemalloc
from contextlib import closing
from functools import cache

import numpy as np
import pytest
from drawn_pass import (
    DEPTH,
    FRAME_NS,
    FRAMES,
    IMAGE,
    INFO,
    TO_OPTICAL,
    TRUE_CUT,
    ListedBag,
    as_entries,
    header_of,
    replayed,
    rows,
    tf_row,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from passes import WRITERS, raw, write_ros2

from zb_perception import ZbError
from zb_perception.apps.doctor.rates import check_delays
from zb_perception.bags.camera_topics import CameraTopics, find_camera
from zb_perception.bags.reader import Bag
from zb_perception.bags.schedule import Index, schedule
from zb_perception.bags.timeline import Timeline
from zb_perception.messages import cdr

SECOND = 10**9


@cache
def tidy():
    return replayed(rows())


def test_the_tidy_bag_gives_the_true_cut_once_it_is_confirmed():
    assert [(trouble, len(cuts)) for trouble, cuts in tidy()] == [("", 0)] * 2 + [("", 1)] * (FRAMES - 2)
    assert all(np.linalg.norm(cuts[0] - TRUE_CUT) < 0.002 for _, cuts in tidy()[2:])


@settings(max_examples=15)
@given(st.permutations(range(len(rows()))), st.booleans())
def test_reordering_a_bags_messages_never_changes_its_targets(order, recorded_in_that_order):
    content = rows()
    content = [content[place] for place in order]
    if recorded_in_that_order:
        content = [[topic, number * SECOND, message] for number, (topic, _, message) in enumerate(content)]
    assert replayed(content) == tidy()


@given(st.integers(0, 2**32), st.sampled_from([1, 7, 50, 400]), st.booleans())
def test_no_reordering_of_a_long_bag_is_taken_for_a_clock_that_started_again(seed, block, recorded_in_that_order):
    rng, streams = np.random.default_rng(seed), np.tile([0, 1], 1000)
    stamps = 100 * SECOND + np.arange(2000) // 2 * 33 * 10**6 + rng.integers(0, 10**6, 2000)
    blocks = np.split(np.arange(2000), range(block, 2000, block))
    shuffled = np.concatenate([blocks[number] for number in rng.permutation(len(blocks))])
    recorded = stamps if recorded_in_that_order else stamps[shuffled]
    order, _ = schedule(Index(streams[shuffled], stamps[shuffled], recorded, 0 * streams), streams < 0)
    assert shuffled[order].tolist() == list(range(2000))


@pytest.mark.parametrize("recorders_clock_goes_back", [False, True])
def test_a_clock_that_starts_again_gives_two_passes_that_do_not_mix(recorders_clock_goes_back):
    streams, stamps = np.tile([0, 1], 200), np.tile(100 * SECOND + np.arange(200) // 2 * FRAME_NS, 2)
    recorded = stamps if recorders_clock_goes_back else np.arange(400) // 2 * FRAME_NS + 3 * FRAME_NS * (streams == 0)
    order, played = schedule(Index(streams, stamps, recorded, 0 * streams), streams < 0)
    assert (order.tolist(), bool((np.diff(played) >= 0).all())) == (list(range(400)), True)


@pytest.mark.parametrize("name", ["mcap", "db3", "ROS 1"])
def test_a_bag_written_topic_by_topic(name, tmp_path):
    content = sorted(rows(), key=lambda row: [IMAGE, DEPTH, INFO, "/tf", "/tf_static"].index(row[0]))
    assert replayed(Bag(WRITERS[name](tmp_path / "bag", as_entries(content)))) == tidy()


@pytest.mark.parametrize("late", [IMAGE, DEPTH, INFO, "/tf", "/tf_static"])
def test_one_stream_that_reaches_the_recorder_late(late):
    content = sorted(([t, when + 30 * SECOND * (t == late), m] for t, when, m in rows()), key=lambda row: row[1])
    assert replayed(content) == tidy()
    with closing(Timeline(ListedBag(content), CameraTopics(IMAGE, INFO, DEPTH))) as timeline:
        found = [finding.found.partition(" s behind")[0] for finding in check_delays(timeline.delays())]
    assert found == [f"{late} was recorded 30.00"] * (late in (DEPTH, "/tf"))


@pytest.mark.parametrize(("topic", "cause"), [(DEPTH, "on another clock"), ("/tf", "starts 3599")])
def test_a_stream_on_another_clock_is_named(topic, cause):
    for name, _, message in (content := rows()):
        header_of(message).stamp.sec += 3600 * (name == topic)
    assert [(cause in trouble, cuts) for trouble, cuts in replayed(content)] == [(True, [])] * FRAMES


def test_images_that_wait_for_their_turn_are_not_kept_in_memory(tmp_path):
    pixels = np.zeros((500, 1000), np.uint8)
    content = [[IMAGE, n, raw(cdr.header(n * FRAME_NS, "optical"), pixels, "mono8")] for n in range(60, 0, -1)]
    bag = Bag(write_ros2(tmp_path / "bag", as_entries(content), "SQLITE3"))
    tracemalloc.start()
    with closing(Timeline(bag, CameraTopics(IMAGE))) as timeline:
        stamps = [cdr.stamp_ns(cdr.deserialise(entry.serialised, entry.type_name).header) for entry in timeline]
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert (stamps, peak < 15 * pixels.nbytes) == ([n * FRAME_NS for n in range(1, 61)], True)


def under(namespace, content, topics=(IMAGE, INFO, DEPTH, "/tf", "/tf_static")):
    return [[namespace * (topic in topics) + topic, when, message] for topic, when, message in content]


def other_robot(namespace):
    """TF with the same frames, a metre away."""
    moved = tf_row("/tf_static", 1, "wrist", "optical", (1, *TO_OPTICAL[1:]))
    return under(namespace, [moved, *(row for row in rows() if row[0] == "/tf")])


@pytest.mark.parametrize(
    "content",
    [
        lambda: under("/farm/robot1", rows()),
        lambda: under("/robot1", rows(), ["/tf", "/tf_static"]),
        lambda: under("/robot1", rows(), ["/tf"]),
        lambda: under("/robot1", rows(), [IMAGE, INFO, DEPTH, "/tf_static"]),
        lambda: under("/robot1", rows()) + other_robot("/robot2") + other_robot(""),
        lambda: rows() + other_robot("/robot2"),
    ],
)
def test_the_cameras_own_tf_is_found_under_any_namespace(content):
    assert replayed(content()) == tidy()


def test_two_robots_are_not_guessed_between():
    content = under("/robot1", rows(), ["/tf", "/tf_static"]) + other_robot("/robot2")
    with pytest.raises(ZbError, match="--namespace; name one: /robot1, /robot2"):
        replayed(content)
    assert replayed(content, "robot1") == tidy()
    both = ListedBag(under("/robot1", rows()) + under("/robot2", rows()))
    assert find_camera(both.topics, namespace="/robot2") == tuple(f"/robot2{name}" for name in (IMAGE, INFO, DEPTH))
