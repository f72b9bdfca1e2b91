"""One labelled photo in memory."""

from typing import NamedTuple

import numpy as np
from pycocotools import mask as rle

from zb_perception.inference.letterbox import shrink
from zb_perception.instances import MaskCrop
from zb_perception.io.coco import Photo
from zb_perception.io.images import read_photo

CROWD, UNCLASSED = -1, -2
_TELLING_SHARE = 0.25


class Sample(NamedTuple):
    """An RGB image with its masks and their labels."""

    image: np.ndarray
    crops: list[MaskCrop]
    labels: list[int]
    """Class indices, CROWD, or UNCLASSED for an object that teaches its mask but no class."""


def label_of_rest(label: int, rest: MaskCrop, whole_pixels: float) -> int:
    """Return the label for what augmentation has left of an object: CROWD if under a quarter, which teaches nothing."""
    return label if np.count_nonzero(rest.pixels) >= _TELLING_SHARE * whole_pixels else CROWD


def load_sample(photo: Photo, classes: tuple[str, ...], largest_hw: tuple[float, float]) -> Sample:
    """Read a photo and its masks, shrunk to fit `largest_hw`, which is all that augmentation can use."""
    scale = min(1, *(limit / side for limit, side in zip(largest_hw, photo.size_hw, strict=True)))
    height, width = (max(round(side * scale), 1) for side in photo.size_hw)
    crops, labels = [], []
    # COCO repeats a crowd region for each class that it holds.
    regions = {label.mask["counts"]: label for label in photo.labels if label.crowd and not label.unclassed}
    for label in [*(label for label in photo.labels if label.unclassed or not label.crowd), *regions.values()]:
        # pycocotools decodes column by column, so the transpose is the contiguous view.
        columns = shrink(rle.decode(label.mask).T * np.uint8(255), (width, height))
        pixels, y, x = MaskCrop.tight(columns > 127)
        if pixels.size:
            crops.append(MaskCrop(np.ascontiguousarray(pixels.T), x, y))
            labels.append(UNCLASSED if label.unclassed else CROWD if label.crowd else classes.index(label.class_name))
    return Sample(shrink(read_photo(photo.path), (height, width)), crops, labels)
