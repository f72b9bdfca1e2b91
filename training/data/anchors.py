"""Anchors clustered from the user's boxes (pruning paper, section 2.5.2)."""

import numpy as np
from pycocotools import mask as rle

from zb_perception.io.coco import DataSet
from zb_training.recipe import Recipe


def _centres(values: np.ndarray, count: int) -> list[float]:
    """k-means on a log scale, ascending. Starting from quantiles makes it repeatable, which resuming relies on."""
    logs = np.log(values)
    centres = np.quantile(logs, (np.arange(count) + 0.5) / count)
    for _ in range(50):
        nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, logs)
        members = np.bincount(nearest, minlength=count)
        centres = np.where(members, np.bincount(nearest, logs, count) / members.clip(1), centres)
    return [float(f"{centre:.3g}") for centre in np.exp(centres)]


def with_clustered_anchors(recipe: Recipe, data: DataSet) -> Recipe:
    """Return the recipe with its anchor sizes and ratios fitted to the boxes, at the network's input size."""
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
