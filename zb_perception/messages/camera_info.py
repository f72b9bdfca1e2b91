"""Converting sensor_msgs/CameraInfo to a Camera."""

import re
from typing import Any

import numpy as np

from zb_perception.camera import MAX_STEREO_BASELINE_M, Camera
from zb_perception.errors import ZbError

_MODELS = ("plumb_bob", "rational_polynomial", "equidistant")
# image_pipeline's standard names. RealSense's image_rect_raw is as the sensor gives it, with any distortion left in.
_RECTIFIED_TOPIC = re.compile(r".*/image_rect(_color|_mono)?(/compressed)?")
_RAW_TOPIC = re.compile(r"(?!.*[/_](rect|undist)\w*/.*image).*/image(_raw|_color|_mono|_rect_raw)?(/compressed)?")


def is_rectified(info: Any, image_topic: str) -> bool:
    """Return whether the image is rectified, where neither the user nor a preset has said so.

    One CameraInfo describes both the raw and the rectified image. Raise `ZbError` if the two differ and the topic has
    no standard name.
    """
    projection = np.reshape(info.p, (3, 4))[:, :3].ravel()
    pinhole = not any(info.d) and info.distortion_model != "equidistant"
    if pinhole and (not projection.any() or np.allclose(projection, info.k)):
        return False
    if _RECTIFIED_TOPIC.fullmatch(image_topic):
        return True
    if _RAW_TOPIC.fullmatch(image_topic) or not projection.any():
        return False
    raise ZbError(f"the calibration does not say whether {image_topic} is rectified; set lens to raw or rectified")


def info_topics_beside(image_topic: str) -> tuple[str, str]:
    """Return where an image's own calibration would be: by image_transport's rule, and in RealSense Viewer's bags."""
    folder = re.sub(r"/compressed(Depth)?$", "", image_topic).rpartition("/")[0]
    return f"{folder}/camera_info", f"{folder.removesuffix('/image')}/info/camera_info"


def _stereo_baseline(info: Any) -> float:
    """Return the baseline in metres. P holds -fx times it for the second camera of a stereo pair, and else 0."""
    baseline = abs(info.p[3] / info.p[0]) if info.p[0] else 0
    return float(baseline) if 0 < baseline <= MAX_STEREO_BASELINE_M else Camera.stereo_baseline


def camera_from_info(info: Any, *, rectified: bool) -> Camera:
    """Return the intrinsics of the image as it is published, after any binning and region of interest (REP 104)."""
    if not info.k[0] > 0:
        raise ZbError("the camera is not calibrated: its camera_info has no focal length")
    fx, fy, cx, cy = np.asarray(info.p)[[0, 5, 2, 6]] if rectified else np.asarray(info.k)[[0, 4, 2, 5]]
    fisheye = info.distortion_model == "equidistant" and not rectified
    distortion = tuple(info.d) if fisheye or (any(info.d) and not rectified) else ()
    if distortion and info.distortion_model not in _MODELS:
        raise ZbError(f"unknown distortion model {info.distortion_model[:40]!r}; known are {', '.join(_MODELS)}")
    roi, across, down = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)
    return Camera(
        fx=float(fx / across),
        fy=float(fy / down),
        cx=float((cx - roi.x_offset + 0.5) / across - 0.5),
        cy=float((cy - roi.y_offset + 0.5) / down - 0.5),
        width=(roi.width or info.width) // across,
        height=(roi.height or info.height) // down,
        # Some drivers pad the coefficients with zeros.
        distortion=distortion if any(distortion[4 if fisheye else 8 :]) else distortion[: 4 if fisheye else 8],
        fisheye=fisheye,
        stereo_baseline=_stereo_baseline(info),
    )
