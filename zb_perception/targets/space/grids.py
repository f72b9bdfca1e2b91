"""Morphology on grids of flags."""

import cv2
import numpy as np

from zb_perception.targets import thresholds as limits


def box(size: int) -> np.ndarray:
    """Return a square structuring element."""
    return np.ones((size, size), np.uint8)


def blobs(flags: np.ndarray) -> np.ndarray:
    """Return those of `flags` that form small, separate patches."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(flags.view(np.uint8))
    return np.asarray(flags & (stats[:, cv2.CC_STAT_AREA] <= limits.BLOB_CELLS).take(labels))


def specks(flags: np.ndarray) -> np.ndarray:
    """Return those of `flags` that form separate patches too short to be part of a line."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(flags.view(np.uint8))
    extents = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1)
    return np.asarray(flags & (extents <= limits.LINE_CELLS / 2).take(labels))


def opened(flags: np.ndarray, size: int) -> np.ndarray:
    """Return those of `flags` that lie in a full square of `size` cells, which is made odd."""
    return cv2.morphologyEx(flags.view(np.uint8), cv2.MORPH_OPEN, box(size | 1)).view(bool)


def fences(walls: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Return those of `flags` that part a region between `walls` in two, beside the smaller part."""
    regions = cv2.connectedComponents((~walls).view(np.uint8), connectivity=4)[1]
    _, parts, stats, _ = cv2.connectedComponentsWithStats((~(walls | flags)).view(np.uint8), connectivity=4)
    areas, region_of = stats[:, cv2.CC_STAT_AREA], np.zeros(len(stats), int)
    region_of[parts] = regions
    region_of[0], largest = 0, np.zeros(regions.max() + 1, int)
    np.maximum.at(largest, region_of, areas)
    fenced = (areas > 2 * limits.SPECK_CELLS) & (areas < largest[region_of])
    return np.asarray(flags & cv2.dilate(fenced.take(parts).view(np.uint8), box(3)).view(bool))
