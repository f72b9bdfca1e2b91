"""Depth as a stereo camera gives it: from a quick model of its faults, or from a real matcher on two views."""

import math

import cv2
import numpy as np

from zb_perception.camera import Camera
from zb_training.synth.orchard import View
from zb_training.synth.render import Rendering

_NEAREST_M, _FARTHEST_M = 0.2, 10


def _field(rng: np.random.Generator, size_hw: tuple[int, ...], grain: float) -> np.ndarray:
    """Noise of deviation 1 that is alike over `grain` pixels, as it is within one matching window."""
    coarse = rng.standard_normal([int(side / grain) + 2 for side in size_hw], np.float32)
    field = cv2.resize(coarse, size_hw[::-1], interpolation=cv2.INTER_CUBIC)
    return field / field.std()


def _modelled(depth_m: np.ndarray, camera: Camera, noise_px: float, rng: np.random.Generator) -> np.ndarray:
    """Return exact depth as a stereo camera would measure it: in metres, with 0 for no reading.

    The noise is in the disparity, so it grows with the square of the range.
    """
    focal_baseline, reach = np.float32(camera.fx * camera.stereo_baseline), max(round(camera.width / 640), 1)
    true = focal_baseline / depth_m

    # A matching window loses wood much thinner than itself in places, and widens the rest.
    window = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    patchy = _field(rng, true.shape, 4 * reach)
    kept = np.where(patchy > 0.5, cv2.morphologyEx(true, cv2.MORPH_OPEN, np.ones((3, 3))), true)
    widest = cv2.dilate(kept, window)
    edge = widest - kept > 1
    bleed = np.clip(0.8 + 0.8 * _field(rng, true.shape, 3 * reach), 0, 1)
    disparity = kept + edge * bleed * (widest - kept) + noise_px * _field(rng, true.shape, 2 * reach)

    # The second camera stands to the right, and cannot see what lies just left of a nearer object.
    seen_at = np.arange(camera.width, dtype=np.float32) - kept
    hidden = (seen_at > np.minimum.accumulate(seen_at[:, ::-1], axis=1)[:, ::-1] + 1) & ~edge
    holes = hidden | (seen_at < 0) | (patchy < np.where(edge, -0.8, -2.1))
    valid = ~holes & (disparity > focal_baseline / _FARTHEST_M) & (disparity < focal_baseline / _NEAREST_M)
    return np.divide(focal_baseline, disparity, out=np.zeros_like(true), where=valid)


def _infrared(
    rendering: Rendering, gain: float, dots: np.ndarray, shift: float, rng: np.random.Generator
) -> np.ndarray:
    """Return one lens's grey image, with the dots of a projector midway between the lenses.

    `shift` is the disparity, in pixels, between the projector and this lens at a depth of 1 m.
    """
    rows, columns = np.indices(rendering.depth_m.shape, np.float32)
    nearness = (1 / rendering.depth_m).astype(np.float32)
    lit = cv2.remap(dots, columns + shift * nearness, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    light = gain * rendering.radiance.mean(2) * (1 + lit * np.minimum(0.5 * nearness**2, 2))
    grey = 255 * cv2.GaussianBlur(light.astype(np.float32), (0, 0), 0.7).clip(0, 1) ** 0.45
    return (grey + 2 * rng.standard_normal(grey.shape, np.float32)).clip(0, 255).astype(np.uint8)


def matched_depth(left: Rendering, right: Rendering, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """Return depth in metres from OpenCV's semi-global matcher, with 0 for no reading."""
    focal_baseline, gain = camera.fx * camera.stereo_baseline, 0.2 / max(float(left.radiance.mean()), 1e-6)
    dots = cv2.GaussianBlur((rng.random(left.depth_m.shape) < 0.04).astype(np.float32), (0, 0), 1.0) * 6
    images = [_infrared(view, gain, dots, side * focal_baseline / 2, rng) for view, side in ((left, -1), (right, 1))]
    search = 16 * math.ceil(focal_baseline / _NEAREST_M / 16)
    matcher = cv2.StereoSGBM.create(
        0, search, 7, 392, 1568, 1, 31, 12, speckleWindowSize=80, speckleRange=2, mode=cv2.StereoSGBM_MODE_SGBM_3WAY
    )
    # OpenCV gives nothing for the first `search` columns.
    padded = [np.pad(image, ((0, 0), (search, 0))) for image in images]
    disparity = matcher.compute(*padded)[:, search:].astype(np.float32) / 16
    # A camera drops matches that have no texture along the baseline, or that lie outside the second lens's view.
    texture = cv2.blur(np.abs(cv2.Sobel(cv2.GaussianBlur(images[0], (5, 5), 0), cv2.CV_32F, 1, 0)), (7, 7))
    valid = (texture > 5) & (disparity > 1) & (disparity < np.arange(camera.width))
    return np.divide(np.float32(focal_baseline), disparity, out=np.zeros_like(disparity), where=valid)


def stereo_depth(view: View, rng: np.random.Generator) -> np.ndarray:
    """Return a view's depth in metres, 0 for no reading: matched if it has a second rendering, or else modelled."""
    if view.right is None:
        return _modelled(view.rendering.depth_m, view.camera, view.disparity_noise_px, rng)
    return matched_depth(view.rendering, view.right, view.camera, rng)
