"""Finding long, thin, nearly straight lines in an image."""

import math

import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.compiled import Bytes, Rgb, inner, kernel

PLAIN, RIDGE, HIDDEN = range(3)
_SLOPES, _UNIT = 13, 10
_FULL, _BEND = round(_UNIT * limits.LINE_CELLS), round(_UNIT * limits.LINE_BEND_COST)
_REWARDS = (-round(_UNIT * limits.LINE_GAP_COST), _UNIT, -round(_UNIT * limits.LINE_HIDDEN_COST))


@kernel
def ridges(colours: Rgb, texture: Rgb) -> np.ndarray:
    """Mark the cells whose colour differs in the same way from the cells two to the left and two to the right.

    `texture` is how much each channel usually changes thereabouts, against which a difference is weighed.
    """
    height, width = colours.shape[0], colours.shape[1]
    found, strength, weights = np.zeros((height, width), np.uint8), np.zeros(width), np.empty(256)
    for level in range(256):
        weights[level] = 1 / (limits.RIDGE_CONTRAST**2 + (limits.RIDGE_RATIO * level) ** 2)
    for y in range(height):
        line, usual = colours[y], texture[y]
        for x in range(2, width - 2):
            total = 0.0
            for channel in range(3):
                value = float(line[x, channel])
                total += (value - line[x - 2, channel]) * (value - line[x + 2, channel]) * weights[usual[x, channel]]
            strength[x] = total
        for x in range(2, width - 2):
            found[y, x] = strength[x] > max(strength[x - 1], strength[x + 1], 1.0)
    return found


@inner
def _advance(before: np.ndarray, after: np.ndarray, rewards: np.ndarray) -> None:
    """Carry each run on by one row. `before` starts one cell earlier than `after`."""
    left, middle, right = before[:-2], before[1:-1], before[2:]
    for x in range(min(len(left), len(middle), len(right), len(after), len(rewards))):
        best = max(middle[x], np.int16(max(left[x], right[x]) - _BEND))
        after[x] = min(max(np.int16(best + rewards[x]), np.int16(0)), np.int16(_FULL))


@kernel
def lines(cells: Bytes) -> np.ndarray:
    """Mark the cells on a line within 45 degrees of the vertical. `cells` are PLAIN, RIDGE or HIDDEN.

    For each slope, the best run that ends in each cell is found downwards and then upwards. A cell is on a line if the
    two together are long enough.
    """
    height, width = cells.shape
    rewards, best = np.empty((height, width), np.int16), np.zeros((height, width), np.int16)
    for y in range(height):
        for x in range(width):
            rewards[y, x] = _REWARDS[cells[y, x]]
    down, up = np.zeros((height + 2, width + 4), np.int16), np.zeros((height + 2, width + 4), np.int16)
    for number in range(_SLOPES):
        slope = 2 * number / (_SLOPES - 1) - 1
        for y in range(height):
            shift = math.floor(slope * y + 0.5) - math.floor(slope * (y - 1) + 0.5)
            _advance(down[y, 1 - shift :], down[y + 1, 2:], rewards[y])
        for y in range(height - 1, -1, -1):
            shift = math.floor(slope * (y + 1) + 0.5) - math.floor(slope * y + 0.5)
            _advance(up[y + 2, 1 + shift :], up[y + 1, 2:], rewards[y])
            above, below, own, longest = down[y + 1, 2:], up[y + 1, 2:], rewards[y], best[y]
            for x in range(min(len(above), len(below), len(own), len(longest))):
                longest[x] = max(longest[x], np.int16(above[x] + below[x]))
    found = np.empty((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            # A run that is hidden has no cell to gain from, and counts for as long as most of it is left.
            found[y, x] = best[y, x] >= (0.9 if cells[y, x] == HIDDEN else 1.0 if cells[y, x] else 1.6) * _FULL
    return found
