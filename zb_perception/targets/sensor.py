"""How far depth can be trusted. This is the only model of its noise."""

import math
from typing import NamedTuple

from zb_perception.camera import Camera
from zb_perception.targets import thresholds as limits
from zb_perception.targets.settings import TargetSettings


class DepthSensor(NamedTuple):
    """A stereo camera, whose errors are even in disparity and so grow with the square of the range."""

    focal_baseline: float
    """The matcher's focal length in pixels times its baseline in metres: the disparity at a depth of 1 m."""
    nearest_m: float
    """The least depth that it measures. A reading below it means only "too near"."""
    baseline_m: float
    """0 if it is not a stereo camera."""

    @classmethod
    def of(cls, camera: Camera, settings: TargetSettings) -> "DepthSensor":
        """Take each value from `settings`, or where that is negative from `camera`."""
        baseline, focal, nearest = (
            getattr(camera if getattr(settings, name) < 0 else settings, name)
            for name in ("stereo_baseline", "depth_focal_length", "nearest_depth")
        )
        return cls(baseline * (focal or camera.fx) or limits.NON_STEREO_PX_M, nearest, baseline)

    def tolerance(self, depth_m: float) -> float:
        """Return how far a single reading may lie from its surface, in metres."""
        noise = limits.DISPARITY_NOISE_PX * depth_m**2 / self.focal_baseline
        return limits.SIGMAS * math.hypot(limits.DEPTH_FLOOR_M, noise)

    def bias(self, depth_m: float) -> float:
        """Return the deviation, in metres, that is left however many neighbouring readings are averaged."""
        return limits.DISPARITY_BIAS_PX * depth_m**2 / self.focal_baseline
