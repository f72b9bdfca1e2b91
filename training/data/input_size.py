"""Choosing a network input size that suits the user's photos."""

import math

import numpy as np
from pycocotools import mask as rle

from zb_perception.io.coco import DataSet
from zb_training.recipe import Recipe

# The side, as that of a square of the same area, at which the smaller objects should reach the network.
_OBJECT_PX, _SMALLER_PERCENTILE = 32, 20
_MAX_GROWTH, _STRIDE, _RARE_SHARE = 1.35, 32, 0.1


def with_input_size(recipe: Recipe, data: DataSet) -> Recipe:
    """Return the recipe with an input of 1 to 1.35 times its long side, and never larger than the photos.

    Portrait photos make the input square, since a robot's camera gives landscape frames.
    """
    sizes = np.array([photo.size_hw for photo in data.photos])
    shares = [
        float(rle.area(label.mask)) ** 0.5 / max(photo.size_hw)
        for photo in data.photos
        for label in photo.labels
        if not label.crowd
    ]
    own, wanted = max(recipe.input_size), _OBJECT_PX / max(float(np.percentile(shares, _SMALLER_PERCENTILE)), 1e-6)
    width = min(np.clip(wanted, own, _MAX_GROWTH * own), np.median(sizes.max(1)), 4096)
    aspects = sizes[:, 0] / sizes.max(1)
    height = width * (1 if (aspects == 1).mean() >= _RARE_SHARE else np.median(aspects))
    input_size = tuple(max(math.ceil(side / _STRIDE - 0.25), 2) * _STRIDE for side in (height, width))
    return recipe.model_copy(update={"input_size": input_size})
