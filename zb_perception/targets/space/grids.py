"""Morphology on grids of flags."""

from functools import lru_cache

import cv2
import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.cells import patch_sizes


@lru_cache(maxsize=32)
def box(size: int) -> np.ndarray:
    """Return a square structuring element, which is shared."""
    return np.ones((size, size), np.uint8)


def patches(flags: np.ndarray, connectivity: int = 8) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the labels of connected `flags`, and each label's area and longer side."""
    count, labels = cv2.connectedComponents(flags.view(np.uint8), connectivity=connectivity)
    areas, sides = patch_sizes(labels, count)
    return labels, areas, sides


def blobs(flags: np.ndarray) -> np.ndarray:
    """Return those of `flags` that form small, separate patches."""
    labels, areas, _ = patches(flags)
    return np.asarray(flags & (areas <= limits.BLOB_CELLS).take(labels))


def specks(flags: np.ndarray) -> np.ndarray:
    """Return those of `flags` that form separate patches too short to be part of a line."""
    labels, _, sides = patches(flags)
    return np.asarray(flags & (sides <= limits.LINE_CELLS / 2).take(labels))


def opened(flags: np.ndarray, size: int) -> np.ndarray:
    """Return those of `flags` that lie in a full square of `size` cells, which is made odd."""
    return cv2.morphologyEx(flags.view(np.uint8), cv2.MORPH_OPEN, box(size | 1)).view(bool)


def fences(walls: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Return those of `flags` that part a region between `walls` in two, beside the smaller part."""
    count, regions = cv2.connectedComponents((~walls).view(np.uint8), connectivity=4)
    parts, areas, _ = patches(~(walls | flags), 4)
    region_of, largest = np.zeros(len(areas), np.int32), np.zeros(count, int)
    region_of[parts] = regions
    np.maximum.at(largest, region_of, areas)
    fenced = (areas > 2 * limits.SPECK_CELLS) & (areas < largest[region_of])
    return np.asarray(flags & cv2.dilate(fenced.take(parts).view(np.uint8), box(3)).view(bool))
