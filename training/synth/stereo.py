"""Depth as a stereo camera gives it."""

import cv2
import numpy as np

from zb_perception.camera import Camera

BASELINE_M = 0.05
DISPARITY_NOISE_PX = 0.2
_NEAREST_M, _FARTHEST_M = 0.2, 10


def _field(rng: np.random.Generator, size_hw: tuple[int, ...], grain: float) -> np.ndarray:
    """Noise of deviation 1 that is alike over `grain` pixels, as it is within one matching window."""
    coarse = rng.standard_normal([int(side / grain) + 2 for side in size_hw], np.float32)
    field = cv2.resize(coarse, size_hw[::-1], interpolation=cv2.INTER_CUBIC)
    return field / field.std()


def stereo_depth(depth_m: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """Return exact depth as a stereo camera would measure it: in metres, with 0 for no reading.

    The noise is in the disparity, so it grows with the square of the range.
    """
    focal_baseline, reach = np.float32(camera.fx * BASELINE_M), max(round(camera.width / 640), 1)
    true = focal_baseline / depth_m

    # A matching window loses wood much thinner than itself in places, and widens the rest.
    window = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    patchy = _field(rng, true.shape, 4 * reach)
    kept = np.where(patchy > 0.5, cv2.morphologyEx(true, cv2.MORPH_OPEN, np.ones((3, 3))), true)
    widest = cv2.dilate(kept, window)
    edge = widest - kept > 1
    bleed = np.clip(0.8 + 0.8 * _field(rng, true.shape, 3 * reach), 0, 1)
    disparity = kept + edge * bleed * (widest - kept) + DISPARITY_NOISE_PX * _field(rng, true.shape, 2 * reach)

    # The second camera stands to the right, and cannot see what lies just left of a nearer object.
    seen_at = np.arange(camera.width, dtype=np.float32) - kept
    hidden = (seen_at > np.minimum.accumulate(seen_at[:, ::-1], axis=1)[:, ::-1] + 1) & ~edge
    holes = hidden | (seen_at < 0) | (patchy < np.where(edge, -0.8, -2.1))
    valid = ~holes & (disparity > focal_baseline / _FARTHEST_M) & (disparity < focal_baseline / _NEAREST_M)
    return np.divide(focal_baseline, disparity, out=np.zeros_like(true), where=valid)
