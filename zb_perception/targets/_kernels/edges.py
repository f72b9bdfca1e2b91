"""The two edges of a short stretch of a branch, at the camera's resolution."""

import math
from typing import NamedTuple

import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.compiled import Image, inner, kernel
from zb_perception.targets._kernels.fitting import robust_line
from zb_perception.targets._kernels.layers import Layers, heading, instance_at, sees, steps_to_mask

ROWS, _CHUNKS = 48, 8
# The lines that an edge may move to: how far at its start and its end, and so in each chunk, as shares of the reach.
_TRIED = np.stack(np.meshgrid(*[np.linspace(-1, 1, 17)] * 2), -1).reshape(-1, 2)
_SHIFTS = _TRIED[:, :1] + (_TRIED[:, 1:] - _TRIED[:, :1]) * (np.arange(_CHUNKS) + 0.5) / _CHUNKS
_PRIOR = np.exp(-(_TRIED**2).sum(1) / 4)


class Band(NamedTuple):
    """A straight stretch in the image, in pixels."""

    start: complex
    end: complex
    width: float


@inner
def normal(band: Band) -> complex:
    return 1j * heading(band.end - band.start)


@kernel
def mask_edge(layers: Layers, index: int, guess: Band, side: int) -> tuple[float, float]:
    """Return the offsets of one edge at the band's start and end, or NaN. Thorns and gaps are outliers.

    An edge against another instance or the image's border may not be the wood's.
    """
    half, outwards = int(guess.width + layers.slack_px + 2), side * normal(guess)
    shares, offsets, free_shares, free_offsets = np.empty(ROWS), np.empty(ROWS), np.empty(ROWS), np.empty(ROWS)
    framed = free = 0
    for line in range(ROWS):
        share = line / (ROWS - 1)
        middle = guess.start + share * (guess.end - guess.start)
        reach = half + 0.5 - steps_to_mask(layers, index, middle + half * outwards, -outwards, 2 * half + 1)
        beyond = middle + (reach + 2) * outwards
        if reach > -half and sees(layers, beyond):
            shares[framed], offsets[framed] = free_shares[free], free_offsets[free] = share, side * reach
            beside = instance_at(layers, beyond)
            framed, free = framed + 1, free + (beside < 0 or beside == index)
    if free >= 1.5 * limits.MIN_EDGE_SHARE * ROWS:
        shares, offsets, framed = free_shares, free_offsets, free
    if framed < limits.MIN_EDGE_SHARE * ROWS:
        return math.nan, math.nan
    intercept, slope, _ = robust_line(shares[:framed], offsets[:framed], 1 + 0.03 * guess.width)
    return intercept, intercept + slope


@inner
def _colour_changes(strip: np.ndarray) -> np.ndarray:
    """[chunks, columns - 2], as shares of each chunk's greatest."""
    changes, rows = np.empty((_CHUNKS, strip.shape[1] - 2)), ROWS // _CHUNKS
    for chunk in range(_CHUNKS):
        greatest = 0.0
        for column in range(changes.shape[1]):
            squares = 0.0
            for colour in range(3):
                change = 0.0
                for line in range(chunk * rows, (chunk + 1) * rows):
                    change += float(strip[line, column + 2, colour]) - float(strip[line, column, colour])
                squares += change * change
            changes[chunk, column] = math.sqrt(squares) / rows
            greatest = max(greatest, changes[chunk, column])
        for column in range(changes.shape[1]):
            changes[chunk, column] /= greatest + 8
    return changes


@inner
def _colour_edge(changes: np.ndarray, width: float, reach: float, side: float) -> tuple[float, float]:
    scores, best, edge = np.empty(len(_TRIED)), 0.0, changes.shape[1] // 2 + side * width / 2
    for tried in range(len(_TRIED)):
        score = 0.0
        if reach * min(side * _SHIFTS[tried, 0], side * _SHIFTS[tried, _CHUNKS - 1]) > -0.4 * width:
            for chunk in range(_CHUNKS):
                place = edge + reach * _SHIFTS[tried, chunk]
                left = int(place)
                score += changes[chunk, left] + (place - left) * (changes[chunk, left + 1] - changes[chunk, left])
        scores[tried] = score * _PRIOR[tried]
        best = max(best, scores[tried])
    start = end = total = 0.0
    for tried in range(len(_TRIED)):
        weight = max(scores[tried] - 0.9 * best, 0.0) + 1e-12
        start, end, total = start + weight * _TRIED[tried, 0], end + weight * _TRIED[tried, 1], total + weight
    return side * width / 2 + reach * start / total, side * width / 2 + reach * end / total


@kernel
def colour_edges(strip: Image, width: float, reach: float) -> tuple[float, ...]:
    changes = _colour_changes(strip)
    return _colour_edge(changes, width, reach, -1.0) + _colour_edge(changes, width, reach, 1.0)
