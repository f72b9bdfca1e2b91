"""GridMask (Chen et al., 2020) and random erasing (Zhong et al., 2020). What they hide leaves the masks too."""

import numpy as np

from zb_perception.inference.letterbox import PAD_VALUE
from zb_perception.instances import MaskCrop
from zb_training.data.samples import Sample, label_of_rest


def grid_mask(size_hw: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return a bool mask [H, W] of regular squares that hides about a sixth of the frame."""
    period = int(min(size_hw) * rng.uniform(0.1, 0.3))
    rows, columns = ((np.arange(side) + rng.integers(period)) % period < 0.4 * period for side in size_hw)
    return rows[:, None] & columns


def erased_rectangle(size_hw: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return a bool mask [H, W] of one random rectangle, of 2 to 15% of the frame."""
    side, stretch = np.sqrt(np.prod(size_hw) * rng.uniform(0.02, 0.15)), np.exp(rng.uniform(-0.6, 0.6))
    height, width = np.minimum((side * stretch, side / stretch), size_hw).astype(int)
    top, left = rng.integers((size_hw[0] - height + 1, size_hw[1] - width + 1))
    hidden = np.zeros(size_hw, bool)
    hidden[top : top + height, left : left + width] = True
    return hidden


def occlude(sample: Sample, hidden: np.ndarray) -> Sample:
    """Grey out the `hidden` pixels of a sample, and remove them from its masks."""
    crops, labels = [], []
    for crop, label in zip(sample.crops, sample.labels, strict=True):
        rest = MaskCrop.tight(crop.pixels & ~hidden[crop.window], crop.x, crop.y)
        if rest.pixels.size:
            crops.append(rest)
            labels.append(label_of_rest(label, rest, crop.pixels.sum()))
    return Sample(np.where(hidden[..., None], np.uint8(PAD_VALUE), sample.image), crops, labels)
