"""Stereo shadows: the strips to the left of near things, which the second lens cannot see and so have no reading."""

import cv2
import numpy as np

_SLACK_CELLS = 2


def shadow_depths(depth_m: np.ndarray, holes: np.ndarray, parallax: float) -> np.ndarray:
    """Return up to what depth the second lens sees along each ray in a shadow, and 0 for all other cells.

    A gap in a row is a shadow if the surface to its left, continued, is hidden from that lens all the way across it.
    `parallax` is the disparity, in cells, at a depth of 1 m.
    """
    (height, width), read = holes.shape, ~holes & (depth_m > 0)
    rows, columns = np.arange(height)[:, None], np.arange(width, dtype=np.int32)
    disparity = np.divide(np.float32(parallax), depth_m, out=np.zeros_like(depth_m), where=read)
    seen_at = np.where(read, columns - disparity, np.float32(width))
    # What the second lens sees in each of its columns. It sees nothing left of its first.
    nearest = np.zeros((height, width + 1), np.float32)
    np.maximum.at(nearest.ravel(), (rows * (width + 1) + seen_at.clip(0).astype(int)).ravel(), disparity.ravel())
    nearest = cv2.dilate(nearest[:, :width], np.ones((1, 2 * _SLACK_CELLS + 1), np.uint8))
    y, x = np.nonzero(holes)
    left = np.maximum.accumulate(np.where(holes, 0, columns), 1)[y, x]
    behind, gap = disparity[y, left], y * width + left
    entry = x - np.minimum.accumulate(seen_at[:, ::-1], 1)[:, ::-1][y, x]
    hidden = read[y, left] & (nearest[y, (x - behind).clip(0).astype(int)] > behind + _SLACK_CELLS)
    whole = hidden & (np.bincount(gap[~hidden], minlength=holes.size)[gap] <= _SLACK_CELLS)
    found = np.zeros_like(depth_m)
    found[y, x] = whole * parallax / np.maximum(entry, np.maximum(behind, 1e-3))
    return found
