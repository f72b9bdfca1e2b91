"""Stereo shadows: the strips to the left of near things, which the second lens cannot see and so have no reading."""

import numpy as np

from zb_perception.targets._kernels.compiled import Grid, Grid32, inner, kernel

_SLACK_CELLS = 2


@inner
def _second_lens(
    depth_m: np.ndarray, holes: np.ndarray, parallax: float, nearest: np.ndarray, first: np.ndarray
) -> None:
    """Find the greatest disparity in each of the second lens's columns, and the first that shows any cell from x on.

    It sees nothing left of its first column.
    """
    nearest.fill(0)
    least = np.float32(len(depth_m))
    for x in range(len(depth_m) - 1, -1, -1):
        if not holes[x] and depth_m[x] > 0:
            disparity = np.float32(parallax) / depth_m[x]
            column = int(max(x - disparity, 0.0)) + _SLACK_CELLS
            nearest[column], least = max(nearest[column], disparity), min(least, np.float32(x - disparity))
        first[x] = least


@inner
def _shade_gap(gap: np.ndarray, start: int, behind: float, parallax: float, nearest: np.ndarray, first: float) -> None:
    """Give depths to a gap from the column `start`, if a surface of the disparity `behind` is hidden in it."""
    seen = 0
    for place in range(len(gap)):
        column, front = int(max(start + place - behind, 0.0)), 0.0
        for near in range(column, column + 2 * _SLACK_CELLS + 1):
            front = max(front, nearest[near])
        if front > behind + _SLACK_CELLS:
            gap[place] = parallax / max(start + place - first, behind, 1e-3)
        elif seen < _SLACK_CELLS:
            seen += 1
        else:
            gap[:place].fill(0)
            return


@inner
def _shade_row(
    depth_m: np.ndarray, holes: np.ndarray, parallax: float, nearest: np.ndarray, first: np.ndarray, found: np.ndarray
) -> None:
    _second_lens(depth_m, holes, parallax, nearest, first)
    start = 0
    for x in range(len(holes) + 1):
        if x == len(holes) or not holes[x]:
            if 0 < start < x and depth_m[start - 1] > 0:
                behind = float(np.float32(parallax) / depth_m[start - 1])
                _shade_gap(found[start:x], start, behind, parallax, nearest, float(first[start]))
            start = x + 1


@kernel
def shadow_depths(depth_m: Grid32, holes: Grid, parallax: float) -> np.ndarray:
    """Return up to what depth the second lens sees along each ray in a shadow, and 0 for all other cells.

    A gap in a row is a shadow if the surface to its left, continued, is hidden from that lens all the way across it.
    `parallax` is the disparity, in cells, at a depth of 1 m.
    """
    found, width = np.zeros(depth_m.shape, np.float32), depth_m.shape[1]
    nearest, first = np.empty(width + 2 * _SLACK_CELLS, np.float32), np.empty(width, np.float32)
    for y in range(len(found)):
        _shade_row(depth_m[y], holes[y], parallax, nearest, first, found[y])
    return found
