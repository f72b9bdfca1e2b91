"""Augmentation. Nothing here turns a photo far or flips it upside down: gravity defines the branch classes."""

from collections.abc import Callable

import cv2
import numpy as np

from zb_perception.inference.letterbox import PAD_VALUE
from zb_perception.instances import MaskCrop
from zb_training.data import occlusion
from zb_training.data.photometric import relight
from zb_training.data.samples import Sample, label_of_rest
from zb_training.recipe import Augment

_MIN_PIXELS = 12


def _placement(
    source_hw: tuple[int, ...], window_wh: np.ndarray, scale: float, config: Augment, rng: np.random.Generator
) -> np.ndarray:
    """A random 2x3 map from a photo's pixel indices to a window's."""
    size = np.array(source_hw[1::-1])
    scale *= np.exp(rng.uniform(*np.log(sorted(config.zoom))))
    matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(-1, 1) * config.tilt_degrees, scale)
    if rng.random() < config.mirror:
        matrix[:, 0] *= -1
    slack = np.abs(size * scale - window_wh) / 2 + window_wh * config.shift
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


def _placed(draw: Callable[[], Sample], size_hw: tuple[int, int], config: Augment, rng: np.random.Generator) -> Sample:
    height, width = size_hw
    seams = [0, round(width * rng.uniform(0.25, 0.75)), width] if rng.random() < config.mosaic else [0, width]
    parts, crops, labels = [], [], []
    for left, right in zip(seams, seams[1:], strict=False):
        sample, window_wh = draw(), np.array([right - left, height])
        fit = min(height / sample.image.shape[0], width / sample.image.shape[1])
        matrix = _placement(sample.image.shape, window_wh, fit, config, rng)
        part = cv2.warpAffine(sample.image, matrix, window_wh.tolist(), borderValue=(PAD_VALUE,) * 3)
        parts.append(relight(part, config, rng))
        area_factor = abs(np.linalg.det(matrix[:, :2]))
        for crop, label in zip(sample.crops, sample.labels, strict=True):
            if warped := _warp_mask(crop, matrix, window_wh, left):
                crops.append(warped)
                labels.append(label_of_rest(label, warped, area_factor * np.count_nonzero(crop.pixels)))
    return Sample(np.concatenate(parts, 1), crops, labels)


def augmented(
    draw: Callable[[], Sample], size_hw: tuple[int, int], config: Augment, rng: np.random.Generator
) -> Sample:
    """Return a training frame of `size_hw`, made from one or more of the samples that `draw` gives."""
    frame = _placed(draw, size_hw, config, rng)
    if rng.random() < config.mixup:
        # Near one half, so that the objects of both frames stay visible and both sets of labels stay true.
        other, share = _placed(draw, size_hw, config, rng), rng.uniform(0.4, 0.6)
        blend = cv2.addWeighted(frame.image, share, other.image, 1 - share, 0)
        frame = Sample(blend, frame.crops + other.crops, frame.labels + other.labels)
    for chance, pattern in ((config.gridmask, occlusion.grid_mask), (config.erase, occlusion.erased_rectangle)):
        if rng.random() < chance:
            frame = occlusion.occlude(frame, pattern(size_hw, rng))
    return frame
