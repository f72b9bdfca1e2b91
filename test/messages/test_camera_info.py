import pytest

from zb_perception import Camera, ZbError
from zb_perception.messages import cdr
from zb_perception.messages.camera_info import camera_from_info


def info(**fields):
    k, p = [600, 0, 319.5, 0, 610, 239.5, 0, 0, 1], [580, 0, 322, 0, 0, 590, 241, 0, 0, 0, 1, 0]
    values = {"width": 640, "height": 480, "k": k, "p": p, "d": [0.1, 0, 0, 0, 0], "distortion_model": "plumb_bob"}
    return cdr.message("sensor_msgs/msg/CameraInfo", **values | fields)


def test_camera_info():
    assert camera_from_info(info(), rectified=False) == Camera(600, 610, 319.5, 239.5, 640, 480, (0.1, 0, 0, 0, 0))
    assert camera_from_info(info(), rectified=True) == Camera(580, 590, 322, 241, 640, 480)
    assert camera_from_info(info(d=[], binning_x=2, binning_y=2), rectified=False) == Camera(
        300, 305, 159.5, 119.5, 320, 240
    )
    assert camera_from_info(info(distortion_model="equidistant"), rectified=False).fisheye
    for fields, cause in (({"k": [0] * 9}, "not calibrated"), ({"distortion_model": "mei"}, "unknown distortion")):
        with pytest.raises(ZbError, match=cause):
            camera_from_info(info(**fields), rectified=False)
