"""One node under all that cameras do. After each test it must be alive, and offer the same picks as at first."""

import cv2
import numpy as np
import pytest
from drawings import iou
from feed import FIRST_NS, MILLIMETRES, RGB, feeding, streams
from passes import raw

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from std_srvs.srv import Trigger

from zb_perception.bags.reader import Bag
from zb_perception.messages.cdr import message
from zb_perception.messages.serialized_image import SerializedImage

pytestmark = pytest.mark.xdist_group("cameras")
HEIGHT, WIDTH = RGB.shape[:2]
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)


@pytest.fixture(scope="module")
def node():
    with feeding() as feed:
        yield feed, feed.positions()


def assert_right(node, **changes):
    feed, expected = node
    found = feed.positions(**changes)
    assert len(found) == len(expected) >= 2
    np.testing.assert_allclose(found, expected, atol=0.001)


@pytest.fixture
def feed(node):
    yield node[0]
    # Tracks that a long gap or another picture has left are of no interest here.
    node[0].rig.call(Trigger, "reset")
    assert_right(node)


def yuv(order):
    y, u, v = np.split(cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_I420).ravel(), [HEIGHT * WIDTH, HEIGHT * WIDTH * 5 // 4])
    y, chroma = y.reshape(HEIGHT, WIDTH), np.stack([u, v], 1).reshape(HEIGHT // 2, WIDTH)
    planes = {"y": y, "c": chroma.repeat(2, 0)}
    return np.vstack([y, chroma]) if order == "planar" else np.dstack([planes[name] for name in order])


def mosaic(pattern):
    channels = np.tile(np.reshape(["rgb".index(name) for name in pattern], (2, 2)), (HEIGHT // 2, WIDTH // 2))
    return np.take_along_axis(RGB, channels[..., None], 2)[..., 0]


def compressed(form, pixels, suffix):
    data = cv2.imencode(suffix, pixels, [cv2.IMWRITE_JPEG_QUALITY, 98] * (suffix == ".jpg"))[1].ravel()
    return message("sensor_msgs/msg/CompressedImage", format=form, data=data)


def test_an_exact_encoding_gives_the_masks_of_its_rgb8_twin(feed):
    colour, grey = feed.masks(), feed.masks(image=raw(None, np.dstack([GREY] * 3), "rgb8"))
    twins = [
        (colour, raw(None, RGB, "rgb8", padding=13)),
        (colour, raw(None, RGB[..., ::-1], "bgr8")),
        (colour, raw(None, np.dstack([RGB, GREY]), "rgba8")),
        (colour, raw(None, np.dstack([RGB[..., ::-1], GREY]), "bgra8", padding=4)),
        (grey, raw(None, GREY, "mono8", padding=1)),
        (grey, raw(None, GREY.astype("<u2") << 8, "mono16")),
        (grey, raw(None, (GREY.astype("u2") << 8).astype(">u2"), "mono16", is_bigendian=1)),
        *((colour, compressed(form, RGB[..., ::-1], ".png")) for form in ("png", "rgb8; png compressed bgr8")),
        (grey, compressed("mono8; png compressed ", GREY, ".png")),
    ]
    assert (colour.max() > 5, grey.max() > 0) == (True, True)
    for expected, image in twins:
        np.testing.assert_array_equal(feed.masks(image=image), expected)


def test_a_lossy_encoding_gives_the_same_objects(feed):
    expected = feed.masks()
    images = [raw(None, yuv("cy"), "yuv422"), raw(None, yuv("yc"), "yuv422_yuy2", padding=8)]
    images += [raw(None, yuv("planar"), "nv12", height=HEIGHT)]
    images += [raw(None, mosaic(pattern), f"bayer_{pattern}8") for pattern in ("rggb", "bggr", "gbrg", "grbg")]
    forms = "jpeg", "jpg", "bgr8; jpeg compressed bgr8", "rgb8; jpeg compressed bgr8", "bgra8; jpeg compressed bgr8"
    for image in images + [compressed(form, RGB[..., ::-1], ".jpg") for form in forms]:
        found = feed.masks(image=image)
        # The eight surest. Those near the threshold may come and go.
        assert all(max(iou(expected == a, found == b) for b in range(1, found.max() + 1)) > 0.7 for a in range(1, 9))


def test_each_form_of_depth_gives_the_same_picks(node, feed):
    assert_right(node, depth=raw(None, MILLIMETRES.astype(">u2"), "16UC1", padding=6, is_bigendian=1))
    metres = np.where(MILLIMETRES, MILLIMETRES / 1000, np.nan)
    assert_right(node, depth=raw(None, metres.astype(">f4"), "32FC1", is_bigendian=1))
    assert_right(node, depth=compressed("16UC1; png compressed ", MILLIMETRES, ".png"))


def test_real_frames(feed, reference_data):
    for name in ("raw", "compressed", "compressedDepth"):
        bag = Bag(reference_data / "bags" / name)
        for entry in bag:
            content = SerializedImage(entry.serialised, entry.type_name).message()
            if bag.topics[entry.topic].form.startswith(("16uc1", "32fc1")):
                size_wh = SerializedImage(entry.serialised, entry.type_name).decode_depth().shape[::-1]
                info = streams()["camera_info"]
                info.width, info.height = size_wh
                feed.targets(depth=content, camera_info=info, image=raw(None, cv2.resize(RGB, size_wh), "rgb8"))
                assert feed.rig.status()[0].message == "Finding targets."
            else:
                assert (
                    feed.masks(image=content).shape
                    == SerializedImage(entry.serialised, entry.type_name).decode()[1].shape[:2]
                )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"data": RGB.ravel()[:-1]}, "too few"),
        ({"width": 0, "height": 0}, "empty"),
        ({"encoding": "rgb10"}, "unknown colour encoding 'rgb10'"),
        ({"width": 10_000, "height": 10_000}, "past the limit"),
    ],
)
def test_a_frame_that_cannot_be_read_is_skipped_and_named(feed, fault, cause):
    image = raw(None, RGB, "rgb8")
    vars(image).update(fault)
    at = feed.send(image=image)
    feed.rig.status(lambda status: cause in status.message)
    assert not feed.rig.heard["detections"] or feed.rig.heard["detections"][-1].header.stamp.nanosec != at % 10**9


@pytest.mark.parametrize(("level", "cause"), [(0, "black"), (247, "blown out")])
def test_a_blank_frame_gives_no_target_at_once(feed, level, cause):
    image = raw(None, np.random.default_rng(0).integers(level, level + 8, RGB.shape, np.uint8), "rgb8")
    assert (feed.targets(image=image), feed.masks(image=image).any()) == ([], False)
    feed.rig.status(lambda status: cause in status.message)


def test_a_new_resolution_gives_no_target_until_its_calibration_comes(node, feed):
    image, info = raw(None, RGB.repeat(2, 0).repeat(2, 1), "rgb8"), streams()["camera_info"]
    feed.until_it_says("the calibration is for", image=image)
    feed.withdrawn()
    assert feed.masks(image=image).shape == (2 * HEIGHT, 2 * WIDTH)
    info.width, info.height, info.k = 2 * WIDTH, 2 * HEIGHT, 2 * info.k + (0, 0, 0.5, 0, 0, 0.5, 0, 0, -1)
    feed.rig.call(Trigger, "reset")
    found = feed.positions(image=image, camera_info=info)
    assert np.linalg.norm(found[:, None] - node[1], axis=2).min() < 0.01


def test_depth_that_stops_or_is_damaged_withdraws_the_targets_and_camera_info_may_stop(node, feed):
    assert_right(node, camera_info=None)
    assert feed.until_it_says("depth has stopped", depth=None).level == DiagnosticStatus.WARN
    assert (feed.picks[-1].detections, feed.masks(depth=None).any()) == ([], True)
    feed.until_it_says("too few", depth=raw(None, MILLIMETRES, "32FC1"))


def test_zero_repeated_and_late_stamps_give_nothing_and_forget_nothing(feed):
    ids = [pick.id for pick in feed.targets()]
    feed.until_it_says("stamp is zero", at=0)
    feed.withdrawn()
    feed.targets()
    last = feed.stamp_ns
    feed.until_it_says("no later than", at=last)
    feed.withdrawn()
    feed.masks(at=last - 10**8)
    assert [pick.id for pick in feed.targets()] == ids


def test_a_bag_that_loops_starts_anew(feed):
    ids = {pick.id for pick in feed.targets()}
    feed.stamp_ns = FIRST_NS
    assert feed.targets() == []
    again = [{pick.id for pick in feed.targets()} for _ in range(5)][-1]
    assert (len(again), again & ids) == (len(ids), set())


def test_a_flood_is_answered_in_order_and_ends_on_its_newest_frame(feed):
    before = int(feed.rig.status()[1]["frames_processed"])
    feed.picks.clear()
    for _ in range(300):
        feed.send()
    assert len(feed.positions())
    stamps = [(message.header.stamp.sec, message.header.stamp.nanosec) for message in feed.picks]
    values = feed.rig.status()[1]
    assert stamps == sorted(stamps)
    assert (int(values["frames_dropped"]) > 0, int(values["frames_processed"]) - before < 300) == (True, True)
    assert {"backend", "model", "input_hz", "target_hz", "segment_ms", "targets_ms", "target_latency_ms"} <= set(values)
