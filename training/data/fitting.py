"""An input size and anchors (pruning paper, section 2.5.2) that suit the user's photos."""

import math

import numpy as np
from pycocotools import mask as rle

from zb_perception.io.coco import DataSet
from zb_training.recipe import Recipe

# The side, as that of a square of the same area, at which the smaller objects should reach the network.
_OBJECT_PX, _SMALLER_PERCENTILE = 32, 20
_MOST_GROWTH, _STRIDE, _RARE_SHARE = 1.35, 32, 0.1


def _centres(values: np.ndarray, count: int) -> list[float]:
    """k-means on a log scale, ascending. Starting from quantiles makes it repeatable, which resuming relies on."""
    logs = np.log(values)
    centres = np.quantile(logs, (np.arange(count) + 0.5) / count)
    for _ in range(50):
        nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, logs)
        members = np.bincount(nearest, minlength=count)
        centres = np.where(members, np.bincount(nearest, logs, count) / members.clip(1), centres)
    return [float(f"{centre:.3g}") for centre in np.exp(centres)]


def with_input_size(recipe: Recipe, data: DataSet) -> Recipe:
    """From the recipe's long side up to 1.35 times that, and never larger than the photos.

    Upright photos make it square, since a robot's camera gives landscape frames.
    """
    sizes = np.array([photo.size_hw for photo in data.photos])
    shares = [
        float(rle.area(label.mask)) ** 0.5 / max(photo.size_hw)
        for photo in data.photos
        for label in photo.labels
        if not label.crowd
    ]
    own, wanted = max(recipe.input_size), _OBJECT_PX / max(float(np.percentile(shares, _SMALLER_PERCENTILE)), 1e-6)
    width = min(np.clip(wanted, own, _MOST_GROWTH * own), np.median(sizes.max(1)), 4096)
    aspects = sizes[:, 0] / sizes.max(1)
    height = width * (1 if (aspects == 1).mean() >= _RARE_SHARE else np.median(aspects))
    input_size = tuple(max(math.ceil(side / _STRIDE - 0.25), 2) * _STRIDE for side in (height, width))
    return recipe.model_copy(update={"input_size": input_size})


def with_clustered_anchors(recipe: Recipe, data: DataSet) -> Recipe:
    """The recipe with as many sizes and ratios as before, fitted to the boxes as the network will see them."""
    sides = [
        rle.toBbox(label.mask)[2:].clip(1) * min(np.divide(recipe.input_size, photo.size_hw))
        for photo in data.photos
        for label in photo.labels
        if not label.crowd
    ]
    width, height = np.transpose(sides) + 2 * recipe.box_head.margin
    levels = sorted(recipe.rpn.anchor_sizes)
    sizes = _centres(np.sqrt(width * height), sum(map(len, recipe.rpn.anchor_sizes.values())))
    fitted = {
        "anchor_sizes": dict(zip(levels, map(tuple, np.reshape(sizes, (len(levels), -1)).tolist()), strict=True)),
        "anchor_ratios": tuple(_centres(height / width, len(recipe.rpn.anchor_ratios))),
    }
    return recipe.model_copy(update={"rpn": recipe.rpn.model_copy(update=fitted)})
