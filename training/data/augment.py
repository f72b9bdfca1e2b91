"""Augmentation. Nothing here turns a photo far or flips it upside down: gravity defines the branch classes."""

from collections.abc import Callable

import cv2
import numpy as np

from zb_perception.inference.letterbox import PAD_VALUE
from zb_perception.instances import MaskCrop
from zb_training.data.samples import Sample
from zb_training.recipe import Augment

_MIN_PIXELS = 12


def _placement(
    source_hw: tuple[int, ...], window_wh: np.ndarray, scale: float, config: Augment, rng: np.random.Generator
) -> np.ndarray:
    """A random 2x3 map from a photo's pixel indices to a window's."""
    size = np.array(source_hw[1::-1])
    scale *= np.exp(rng.uniform(*np.log(config.zoom)))
    matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(-1, 1) * config.tilt_degrees, scale)
    if rng.random() < config.mirror:
        matrix[:, 0] *= -1
    slack = np.abs(size * scale - window_wh) / 2 + window_wh / 20
    matrix[:, 2] = (window_wh - 1) / 2 + rng.uniform(-slack, slack) - matrix[:, :2] @ (size - 1) / 2
    return matrix


def _warp_mask(crop: MaskCrop, matrix: np.ndarray, window_wh: np.ndarray, left: int) -> MaskCrop | None:
    x0, y0, x1, y1 = crop.xyxy
    corners = np.array([[x0 - 1, y0 - 1, 1], [x1, y0 - 1, 1], [x0 - 1, y1, 1], [x1, y1, 1]]) @ matrix.T
    low = np.maximum(np.floor(corners.min(0)), 0).astype(int)
    high = np.minimum(np.ceil(corners.max(0)) + 1, window_wh).astype(int)
    if (high <= low).any():
        return None
    local = np.column_stack([matrix[:, :2], matrix @ (x0, y0, 1) - low])
    pixels = cv2.warpAffine(crop.pixels * np.uint8(255), local, (high - low).tolist()) > 127
    if np.count_nonzero(pixels) < _MIN_PIXELS:
        return None
    return MaskCrop.tight(pixels, int(low[0]) + left, int(low[1]))


def _recolour(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Brightness, contrast, saturation, hue and white balance, as one colour matrix."""
    brightness, contrast, saturation = np.exp(rng.uniform(-1, 1, 3) * strength * (1, 0.7, 1.3))
    hue_turn = cv2.Rodrigues(np.full(3, rng.uniform(-1, 1) * strength * 0.5))[0]
    matrix = (saturation * np.eye(3) + (1 - saturation) / 3) @ hue_turn
    gains = brightness * np.exp(rng.uniform(-1, 1, 3) * strength * 0.15)
    return cv2.transform(image, gains[:, None] * np.column_stack([contrast * matrix, np.full(3, 110 * (1 - contrast))]))


def augmented(
    draw: Callable[[], Sample], size_hw: tuple[int, int], config: Augment, rng: np.random.Generator
) -> Sample:
    """A training frame of `size_hw`, from one or two of the samples that `draw` gives."""
    height, width = size_hw
    seams = [0, round(width * rng.uniform(0.25, 0.75)), width] if rng.random() < config.mosaic else [0, width]
    parts, crops, labels = [], [], []
    for left, right in zip(seams, seams[1:], strict=False):
        sample, window_wh = draw(), np.array([right - left, height])
        fit = min(height / sample.image.shape[0], width / sample.image.shape[1])
        matrix = _placement(sample.image.shape, window_wh, fit, config, rng)
        part = cv2.warpAffine(sample.image, matrix, window_wh.tolist(), borderValue=(PAD_VALUE,) * 3)
        if rng.random() < config.blur:
            part = cv2.GaussianBlur(part, (0, 0), rng.uniform(0.4, 1.2))
        parts.append(_recolour(part, config.colour, rng))
        for crop, label in zip(sample.crops, sample.labels, strict=True):
            if warped := _warp_mask(crop, matrix, window_wh, left):
                crops.append(warped)
                labels.append(label)
    return Sample(np.concatenate(parts, 1), crops, labels)
