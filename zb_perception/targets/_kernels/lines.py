"""Finding long, thin, nearly straight lines in an image."""

import math

import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.compiled import Colours, Grid, inner, kernel, row_loop
from zb_perception.targets._kernels.rows import padded

PLAIN, RIDGE, HIDDEN = range(3)
_SLOPES, _UNIT = 13, 10
_FULL, _BEND = round(_UNIT * limits.LINE_CELLS), round(_UNIT * limits.LINE_BEND_COST)
_GAP_COST, _HIDDEN_COST = round(_UNIT * limits.LINE_GAP_COST), round(_UNIT * limits.LINE_HIDDEN_COST)
_MOST, _BRIDGED = round(0.9 * _FULL), round(1.6 * _FULL)


@row_loop
def _weigh(line: np.ndarray, usual: np.ndarray, products: np.ndarray) -> None:
    """Multiply each channel's differences from two cells to the left and to the right, in units of its texture."""
    left, middle, right, texture = line, line[6:], line[12:], usual[6:]
    for x in range(min(len(left), len(middle), len(right), len(texture), len(products))):
        value, noise = np.float32(middle[x]), np.float32(limits.RIDGE_RATIO) * np.float32(texture[x])
        products[x] = (value - np.float32(left[x])) * (value - np.float32(right[x]))
        products[x] /= np.float32(limits.RIDGE_CONTRAST**2) + noise * noise


@inner
def _mark_maxima(products: np.ndarray, strength: np.ndarray, found: np.ndarray) -> None:
    for x in range(len(products)):
        strength[x + 1] = products[x, 0] + products[x, 1] + products[x, 2]
    left, middle, right = strength, strength[1:], strength[2:]
    for x in range(min(len(left), len(middle), len(right), len(found))):
        found[x] = (middle[x] > left[x]) & (middle[x] > right[x]) & (middle[x] > np.float32(1))


@kernel
def ridges(colours: Colours, texture: Colours) -> np.ndarray:
    """Mark the cells whose colour differs in the same way from the cells two to the left and two to the right.

    `texture` is how much each channel usually changes thereabouts, against which a difference is weighed.
    """
    height, width, _ = colours.shape
    found, inside = np.zeros((height, width), np.uint8), max(width - 4, 0)
    products, strength = np.empty(3 * inside, np.float32), np.zeros(inside + 2, np.float32)
    lines, usual, by_cell = colours.reshape(height, -1), texture.reshape(height, -1), products.reshape(inside, 3)
    for y in range(height):
        _weigh(lines[y], usual[y], products)
        _mark_maxima(by_cell, strength, found[y, 2:])
    return found


@row_loop
def _advance(before: np.ndarray, after: np.ndarray, rewards: np.ndarray) -> None:
    """Carry each run on by one row. `before` starts one cell earlier than `after`."""
    left, middle, right = before, before[1:], before[2:]
    for x in range(min(len(left), len(middle), len(right), len(after), len(rewards))):
        best = max(middle[x], np.int16(max(left[x], right[x]) - _BEND))
        after[x] = min(max(np.int16(best + rewards[x]), np.int16(0)), np.int16(_FULL))


@row_loop
def _join(above: np.ndarray, below: np.ndarray, longest: np.ndarray) -> None:
    for x in range(min(len(above), len(below), len(longest))):
        longest[x] = max(longest[x], np.int16(above[x] + below[x]))


@row_loop
def _reward(cells: np.ndarray, rewards: np.ndarray) -> None:
    rewards.fill(-_FULL)
    for x in range(min(len(cells), len(rewards))):
        rewards[x] = _UNIT if cells[x] == RIDGE else -_HIDDEN_COST if cells[x] == HIDDEN else -_GAP_COST


@row_loop
def _mark_long(cells: np.ndarray, longest: np.ndarray, found: np.ndarray) -> None:
    for x in range(min(len(cells), len(longest), len(found))):
        # A run that is hidden has no cell to gain from, and counts for as long as most of it is left.
        found[x] = longest[x] >= (_FULL if cells[x] == RIDGE else _MOST if cells[x] == HIDDEN else _BRIDGED)


@inner
def _run(rewards: np.ndarray, slope: float, down: np.ndarray, up: np.ndarray, longest: np.ndarray) -> None:
    for y in range(len(rewards)):
        shift = math.floor(slope * y + 0.5) - math.floor(slope * (y - 1) + 0.5)
        _advance(down[y, 1 - shift :], down[y + 1, 2:], rewards[y])
    up.fill(0)
    for y in range(len(rewards) - 1, -1, -1):
        shift = math.floor(slope * (y + 1) + 0.5) - math.floor(slope * y + 0.5)
        _advance(up[1 - y % 2, 1 + shift :], up[y % 2, 2:], rewards[y])
        _join(down[y + 1, 2:], up[y % 2, 2:], longest[y])


@kernel
def lines(cells: Grid) -> np.ndarray:
    """Mark the cells on a line within 45 degrees of the vertical. `cells` are PLAIN, RIDGE or HIDDEN.

    For each slope, the best run that ends in each cell is found downwards and then upwards. A cell is on a line if the
    two together are long enough.
    """
    height, lanes = len(cells), padded(cells.shape[1])
    rewards, longest = np.empty((height, lanes), np.int16), np.zeros((height, lanes), np.int16)
    down, up = np.zeros((height + 1, lanes + 4), np.int16), np.zeros((2, lanes + 4), np.int16)
    found = np.empty(cells.shape, np.uint8)
    for y in range(height):
        _reward(cells[y], rewards[y])
    for number in range(_SLOPES):
        _run(rewards, 2 * number / (_SLOPES - 1) - 1, down, up, longest)
    for y in range(height):
        _mark_long(cells[y], longest[y], found[y])
    return found
