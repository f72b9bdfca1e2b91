"""A pinhole camera, in its optical frame (REP 103): x right, y down, z ahead."""

from dataclasses import dataclass

import numpy as np

from zb_perception.errors import ZbError


@dataclass(frozen=True)
class Camera:
    """Intrinsics as in sensor_msgs/CameraInfo, where the centre of pixel i is at i."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    def __post_init__(self) -> None:
        values = np.array([self.fx, self.fy, self.width, self.height, self.cx, self.cy], float)
        if not np.isfinite(values).all() or (values[:4] <= 0).any():
            raise ZbError(f"the camera is not calibrated: expected positive focal lengths and size, got {self}")

    def project(self, points: np.ndarray) -> np.ndarray:
        """Points [..., 3] to pixels [..., 2]."""
        return points[..., :2] / np.maximum(points[..., 2:], 1e-6) * (self.fx, self.fy) + (self.cx, self.cy)

    def sees(self, pixels: np.ndarray) -> np.ndarray:
        return ((pixels > -0.5) & (pixels < (self.width - 0.5, self.height - 0.5))).all(-1)
