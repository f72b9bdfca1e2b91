"""sensor_msgs/CameraInfo to a Camera."""

from typing import Any

import numpy as np

from zb_perception.camera import Camera
from zb_perception.errors import ZbError

_MODELS = ("plumb_bob", "rational_polynomial", "equidistant")


def camera_from_info(info: Any, *, rectified: bool) -> Camera:
    """For the image as it is published, after any binning and region of interest (REP 104)."""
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
    )
