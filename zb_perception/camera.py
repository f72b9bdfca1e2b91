"""A camera, in its optical frame (REP 103): x right, y down, z ahead."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from zb_perception.errors import ZbError

MAX_STEREO_BASELINE_M = 0.5
# OpenCV 5 folded the first into the second.
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
_UNTIL = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.001


@dataclass(frozen=True)
class Camera:
    """Intrinsics as in sensor_msgs/CameraInfo, where the centre of pixel i is at i."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    distortion: tuple[float, ...] = ()
    """OpenCV's 4, 5 or 8 coefficients, or the 4 of its fisheye model. Empty for a rectified image."""
    fisheye: bool = False
    stereo_baseline: float = 0.05
    """Metres between the lenses that measure depth, or 0 if it is not a stereo camera."""
    depth_focal_length: float = 0.0
    """Of the images that the stereo matcher compares, in pixels. 0 if it is `fx`."""
    nearest_depth: float = 0.0
    """The least depth that it measures, in metres."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(map(float, self.distortion)))
        values = np.array([self.fx, self.fy, self.width, self.height, self.cx, self.cy, *self.distortion], float)
        if not np.isfinite(values).all() or (values[:4] <= 0).any():
            raise ZbError(f"the camera is not calibrated: expected positive focal lengths and size, got {self}")
        if not 0 <= self.stereo_baseline <= MAX_STEREO_BASELINE_M:
            raise ZbError(f"expected a stereo baseline of 0 to {MAX_STEREO_BASELINE_M} m, got {self.stereo_baseline}")
        if not (0 <= self.depth_focal_length < np.inf and 0 <= self.nearest_depth < np.inf):
            raise ZbError(f"expected depth_focal_length and nearest_depth of 0 or more, got {self}")
        if len(self.distortion) not in ((4,) if self.fisheye else (0, 4, 5, 8)):
            raise ZbError(f"{len(self.distortion)} distortion coefficients do not fit the lens model")

    @cached_property
    def _pinhole(self) -> np.ndarray:
        return np.array([[self.fx, self.fy], [self.cx, self.cy]], float)

    @cached_property
    def _lens(self) -> tuple[np.ndarray, np.ndarray] | None:
        if not (self.fisheye or any(self.distortion)):
            return None
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float), np.array(self.distortion)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Project points [..., 3] in the optical frame, in metres, to pixels [..., 2]."""
        # One coordinate at a time, since numpy is slow along a short last axis.
        flat, depths_m, lens = np.empty((*points.shape[:-1], 2)), np.maximum(points[..., 2], 1e-6), self._lens
        if lens is None or not flat.size:
            flat[..., 0] = points[..., 0] / depths_m * self.fx + self.cx
            flat[..., 1] = points[..., 1] / depths_m * self.fy + self.cy
            return flat
        flat = points[..., :2] / depths_m[..., None]
        rays, zero = np.insert(flat.reshape(-1, 1, 2).astype(float), 2, 1, axis=2), np.zeros(3)
        return (cv2.fisheye if self.fisheye else cv2).projectPoints(rays, zero, zero, *lens)[0].reshape(flat.shape)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Return the points [..., 3], in the optical frame, that pixels [..., 2] show at a depth of 1 m."""
        rays = np.ones((*pixels.shape[:-1], 3))
        if (lens := self._lens) is None or not pixels.size:
            rays[..., :2] = (pixels - self._pinhole[1]) / self._pinhole[0]
            return rays
        column = pixels.reshape(-1, 1, 2).astype(float)
        if self.fisheye:
            flat = cv2.fisheye.undistortPoints(column, *lens)
        else:
            flat = _undistort(column, *lens, R=None, P=None, criteria=_UNTIL)
        rays[..., :2] = flat.reshape(pixels.shape)
        return rays

    def sees(self, pixels: np.ndarray) -> np.ndarray:
        """Return whether each of `pixels` [..., 2] lies inside the image."""
        inside = (pixels > -0.5) & (pixels < (self.width - 0.5, self.height - 0.5))
        return np.asarray(inside[..., 0] & inside[..., 1])
