"""Recall by the width and the length of the true masks, so that missed twigs show beside a good average."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from zb_perception.instances import MaskCrop
from zb_perception.io.coco import Rle

_EDGES_PX = {"width": (3, 5, 8, 16), "length": (50, 100, 200, 400)}


def width_and_length(mask: Rle) -> tuple[float, float]:
    """Return the sides, in pixels, of the rectangle with the mask's area and outline.

    Curves and gaps do not change them.
    """
    pixels = np.pad(MaskCrop.tight(rle.decode(mask).T).pixels, 1)
    contours = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    # Contours run through pixels' centres, half a pixel inside the edge. Smoothing takes out their stairs.
    half = sum(cv2.arcLength(cv2.approxPolyDP(contour, 1, True), True) / 2 + 2 for contour in contours)
    area = np.count_nonzero(pixels)
    long_side = max((half + max(half * half - 4 * area, 0) ** 0.5) / 2, area**0.5, 1)
    return area / long_side, long_side


def recall_by_size(outcomes: Sequence[tuple[Rle, bool]]) -> dict[str, list[dict[str, Any]]]:
    """Return recall in bins of width and of length, from each true mask and whether it was found with its class."""
    sizes = np.array([width_and_length(mask) for mask, _ in outcomes]).reshape(-1, 2)
    found = np.array([hit for _, hit in outcomes], bool)
    result = {}
    for (name, edges), values in zip(_EDGES_PX.items(), sizes.T, strict=True):
        bins = np.digitize(values, edges)
        spans = [f"{low} to {high}" for low, high in zip((0, *edges), edges, strict=False)] + [f"from {edges[-1]}"]
        result[name] = [
            {"pixels": span, "instances": len(hits), "recall": round(float(hits.mean()), 4)}
            for index, span in enumerate(spans)
            if len(hits := found[bins == index])
        ]
    return result
