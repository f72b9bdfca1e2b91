"""A camera's geometry that cannot be true gives no offer, and the stages and the doctor name the same cause."""

import copy

import numpy as np
import pytest
from drawn_pass import (
    DEPTH,
    IMAGE,
    INFO,
    START_NS,
    TO_OPTICAL,
    TRUE_CUT,
    doctors_faults,
    header_of,
    replayed,
    rows,
    tf_row,
)
from passes import raw

from zb_perception import ZbError
from zb_perception.messages.depth import raw_to_metres
from zb_perception.pipeline.plausibility import check_depth_units

STILL, PLACEHOLDER = (0, 0, 0, 0, 0, 0, 1), (0.08, *TO_OPTICAL[1:])


def depth_as(convert, encoding):
    return [[t, when, raw(m.header, convert(raw_to_metres(m)), encoding) if t == DEPTH else m] for t, when, m in rows()]


def scaled_k(factors, topic=INFO, frame="optical"):
    """The calibrations alone, on `topic`, with fx, cx, fy and cy times `factors`."""
    infos = [[topic, when, m] for name, when, m in rows() if name == INFO]
    for _, _, info in infos:
        info.k[[0, 2, 4, 5]] *= factors
        info.header.frame_id = frame
    return infos


def without(topic):
    return [row for row in rows() if row[0] != topic]


def in_frame(frame, content):
    for topic, _, message in content:
        if topic in (IMAGE, INFO, DEPTH):
            message.header.frame_id = frame
    return content


def mounted(child, pose, parent="wrist"):
    return [tf_row("/tf_static", START_NS, parent, child, pose)]


def with_each_tf(*link, later_ns=0):
    return rows() + [tf_row("/tf", when + later_ns, *link) for topic, when, _ in rows() if topic == "/tf"]


def as_realsense_viewer_records(factor):
    colour, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
    names = {IMAGE: f"{colour}/image/data", DEPTH: f"{depth}/image/data"}
    content = in_frame("0", depth_as(lambda m: np.uint16(1000 * m + 0.5), "mono16"))
    content = [[names[topic], when, message] for topic, when, message in content if topic in names]
    content += scaled_k(1, f"{colour}/info/camera_info", "")
    return content + scaled_k([factor, 1, factor, 1], f"{depth}/info/camera_info", "")


FIXED = {"world_frame": "", "target_frame": "", "camera_up": (0, -1, 0)}
FAULTS = {
    "millimetres as floats": (lambda: depth_as(lambda m: 1000 * m, "32FC1"), {}, "units are likely wrong"),
    "tenths of a millimetre": (lambda: depth_as(lambda m: np.uint16(1e4 * m), "16UC1"), {}, "units are likely wrong"),
    "centimetres": (lambda: depth_as(lambda m: np.uint16(100 * m.clip(0, 1)), "16UC1"), {}, "units are likely wrong"),
    "no depth readings": (lambda: depth_as(lambda m: 0 * m, "32FC1"), {}, "no reading"),
    "a wider depth sensor": (lambda: as_realsense_viewer_records(0.64), FIXED, "not registered"),
    "depth's own calibration": (
        lambda: rows() + scaled_k([1, 1.05, 1, 1], "/camera/aligned/camera_info"),
        {},
        "not registered",
    ),
    "K for twice the size": (lambda: without(INFO) + scaled_k(2), {}, "for another resolution"),
    "K in millimetres": (lambda: without(INFO) + scaled_k([0.01, 1, 0.01, 1]), {}, "are not pixels"),
    "two calibrations": (lambda: rows() + scaled_k([1.2, 1, 1.2, 1]), {}, "two publishers"),
    "a body frame": (lambda: in_frame("wrist", rows()), {}, "'wrist' is the body frame of 'optical'"),
    "a body frame, and no pose": (lambda: in_frame("wrist", rows()), FIXED, "is the body frame"),
    "a body frame with no twin": (lambda: in_frame("wrist", without("/tf_static")), {}, "likely a body frame"),
    "the same with no world": (
        lambda: in_frame("wrist", without("/tf_static")),
        {"world_frame": ""},
        "likely a body frame",
    ),
    "an optical frame that is not turned": (
        lambda: without("/tf_static") + mounted("optical", STILL),
        {},
        "likely a body frame",
    ),
    "a mount in millimetres": (
        lambda: without("/tf_static") + mounted("optical", (80, *TO_OPTICAL[1:])),
        {},
        "80 m from wrist",
    ),
    "a zero quaternion": (lambda: without("/tf_static") + mounted("optical", (0,) * 7), {}, "no rigid motion"),
    "no static links": (lambda: without("/tf_static"), {}, "nothing has come on /tf_static"),
    "a world whose Z is down": (rows, {"world_frame": "map_ned"}, "whose Z is not up"),
    "static and moving": (lambda: with_each_tf("wrist", "optical", PLACEHOLDER), {}, "and on /tf, 80 mm apart"),
    "static twice": (lambda: rows() + mounted("optical", PLACEHOLDER), {}, "both on /tf_static, 80 mm apart"),
    "two parents": (lambda: rows() + mounted("optical", STILL, "camera_link"), {}, "two sources"),
    "moving twice": (lambda: with_each_tf("world", "wrist", (0.08, *STILL[1:])), {}, "two sources"),
    "moving twice, in turn": (
        lambda: with_each_tf("world", "wrist", (0.03, *STILL[1:]), later_ns=-(10**7)),
        {},
        "two sources",
    ),
    "moving under two parents": (lambda: with_each_tf("odom", "wrist", STILL, later_ns=-(10**7)), {}, "two sources"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gives_no_offer_and_its_cause_is_named(name):
    content, settings, cause = FAULTS[name]
    frames = replayed(content(), **settings)
    assert [cuts for _, cuts in frames if cuts] == []
    assert cause in frames[-1][0]
    assert any(cause in found for found in doctors_faults(content(), **settings))


def renamed_optical_frame(name):
    content = in_frame(name, without("/tf_static"))
    return content + mounted(name, TO_OPTICAL)


def with_jitter():
    rng, content = np.random.default_rng(0), rows()
    for row in [row for row in content if row[0] == "/tf"]:
        content.append(twin := copy.deepcopy(row))
        header_of(twin[2]).stamp.nanosec += 1000
        twin[2].transforms[0].transform.translation.z += rng.normal(0, 0.0003)
    return content


@pytest.mark.parametrize(
    "content",
    [
        lambda: renamed_optical_frame("rgb_camera_link"),
        lambda: with_each_tf("wrist", "optical", TO_OPTICAL),
        lambda: rows() + mounted("optical", tuple(-value for value in TO_OPTICAL)),
        lambda: rows() + mounted("lamp", STILL) + mounted("lamp", PLACEHOLDER),
        lambda: rows() + scaled_k(1.002, "/camera/aligned/camera_info"),
        lambda: rows() + scaled_k(0.6, "/camera/aligned/camera_info", "depth_optical"),
        with_jitter,
    ],
)
def test_what_only_resembles_a_fault_gives_the_true_cut(content):
    trouble, (cut,) = replayed(content())[-1]
    assert (trouble, np.linalg.norm(cut - TRUE_CUT) < 0.002, doctors_faults(content())) == ("", True, [])


def test_aligned_depth_in_a_realsense_viewer_bag_is_found_and_used():
    assert replayed(as_realsense_viewer_records(1), **FIXED)[0] == ("", [])


def test_a_short_max_range_does_not_make_a_near_scene_look_like_wrong_units():
    check_depth_units(np.full((40, 60), 0.6, np.float32), min_range=0.15, max_range=0.2)
    with pytest.raises(ZbError, match="units are likely wrong"):
        check_depth_units(np.full((40, 60), 6, np.float32), min_range=0.15, max_range=0.2)
