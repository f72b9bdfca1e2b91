import numpy as np
import pytest

from zb_perception import ZbError
from zb_perception.messages import cdr
from zb_perception.pipeline.settings import Settings
from zb_perception.pipeline.synchronizer import FrameSynchronizer

HEADER, K = cdr.header(1, "optical"), np.array([653.8, 0, 640, 0, 653.0, 360, 0, 0, 1])
DISTORTION = (-0.0518, 0.0564, -0.0008, 0.0014, -0.0187)


def camera(topic, distortion=DISTORTION, tx=0, **settings):
    projection = np.insert(K.reshape(3, 3), 3, (tx, 0, 0), axis=1).ravel()
    values = {"width": 1280, "height": 720, "k": K, "p": projection, "d": distortion, "distortion_model": "plumb_bob"}
    synchronizer = FrameSynchronizer(Settings.parse(settings, source="test"))
    synchronizer.add_info(cdr.message("sensor_msgs/msg/CameraInfo", header=HEADER, **values))
    return synchronizer.camera_for(HEADER, topic)


@pytest.mark.parametrize(
    ("topic", "settings", "raw"),
    [
        ("/camera/camera/color/image_rect_raw", {"camera_preset": "realsense"}, True),
        ("/wrist/color/image_rect_raw", {}, True),
        ("/oak/rgb/image_raw/compressed", {"camera_preset": "oak"}, True),
        ("/oak/rgb/image_rect", {"camera_preset": "oak"}, False),
        ("/zed/zed_node/rgb/color/rect/image", {"camera_preset": "zed"}, False),
        ("/director/image_raw", {}, True),
        ("/left/image_rect_color/compressed", {}, False),
        ("/left/image_raw", {"lens": "rectified"}, False),
        ("/left/picture", {"lens": "raw"}, True),
    ],
)
def test_a_raw_image_keeps_its_distortion(topic, settings, raw):
    assert camera(topic, **settings).distortion == (DISTORTION if raw else ())


@pytest.mark.parametrize("topic", ["/left/picture", "/left/rect/image", "/undistorted/image_raw"])
def test_the_lens_is_never_guessed_where_it_matters(topic):
    assert camera(topic, distortion=(0,) * 5).fx == K[0]
    with pytest.raises(ZbError, match="set lens"):
        camera(topic)


@pytest.mark.parametrize(
    ("topic", "options", "metres"),
    [
        ("/image_raw", {}, 0.05),
        ("/image_raw", {"tx": -0.12 * K[0]}, 0.12),
        ("/image_raw", {"camera_preset": "realsense_d415"}, 0.055),
        ("/camera/camera/color/image_rect_raw", {"camera_preset": "realsense"}, 0.018),
        ("/camera/camera/color/image_raw", {"camera_preset": "realsense"}, 0.05),
    ],
)
def test_the_stereo_baseline_comes_from_the_preset_or_the_calibration(topic, options, metres):
    assert camera(topic, **options).stereo_baseline == pytest.approx(metres)


def test_a_preset_fills_in_the_whole_sensor_model():
    d405 = camera("/image_raw", camera_preset="realsense_d405")
    assert (d405.stereo_baseline, d405.depth_focal_length, d405.nearest_depth) == (0.018, 425, 0.07)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(ZbError, match="realsense_d405"):
        camera("/image_raw", camera_preset="kinect")
