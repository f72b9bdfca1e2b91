"""The two edges of a short stretch of a branch, at the camera's resolution."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.targets.compiled import Rgb, inner, kernel
from zb_perception.targets.fitting import robust_line
from zb_perception.targets.layers import Layers, heading, instance_at, sees, steps_to_mask
from zb_perception.targets.scene import Scene

_ROWS, _LEAST_ROWS, _CHUNKS = 48, 10, 8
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


def _between(band: Band, left_start: float, left_end: float, right_start: float, right_end: float) -> Band:
    """The band whose edges lie at these offsets from this one's start and end."""
    aside = normal(band)
    start, end = band.start + (left_start + right_start) / 2 * aside, band.end + (left_end + right_end) / 2 * aside
    slant = abs((heading(end - start) * aside.conjugate()).imag)
    return Band(start, end, (right_start - left_start + right_end - left_end) / 2 * slant)


@kernel
def _mask_edge(layers: Layers, index: int, guess: Band, side: int) -> tuple[float, float]:
    """Its offsets at the start and the end, or NaN. Thorns and gaps are outliers.

    An edge against another instance or the image's border may not be the wood's.
    """
    half, outwards = int(guess.width + layers.slack_px + 2), side * normal(guess)
    shares, offsets, free_shares, free_offsets = np.empty(_ROWS), np.empty(_ROWS), np.empty(_ROWS), np.empty(_ROWS)
    framed = free = 0
    for line in range(_ROWS):
        share = line / (_ROWS - 1)
        middle = guess.start + share * (guess.end - guess.start)
        reach = half + 0.5 - steps_to_mask(layers, index, middle + half * outwards, -outwards, 2 * half + 1)
        beyond = middle + (reach + 2) * outwards
        if reach > -half and sees(layers, beyond):
            shares[framed], offsets[framed] = free_shares[free], free_offsets[free] = share, side * reach
            beside = instance_at(layers, beyond)
            framed, free = framed + 1, free + (beside < 0 or beside == index)
    if free >= 1.5 * _LEAST_ROWS:
        shares, offsets, framed = free_shares, free_offsets, free
    if framed < _LEAST_ROWS:
        return math.nan, math.nan
    intercept, slope, _ = robust_line(shares[:framed], offsets[:framed], 1 + 0.03 * guess.width)
    return intercept, intercept + slope


@inner
def _colour_changes(strip: np.ndarray) -> np.ndarray:
    """[chunks, columns - 2], as shares of each chunk's greatest."""
    changes, rows = np.empty((_CHUNKS, strip.shape[1] - 2)), _ROWS // _CHUNKS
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
def _colour_edges(strip: Rgb, width: float, reach: float) -> tuple[float, ...]:
    changes = _colour_changes(strip)
    return _colour_edge(changes, width, reach, -1.0) + _colour_edge(changes, width, reach, 1.0)


def _sharpened(rgb: np.ndarray, band: Band, slack_px: float) -> Band:
    """Move each edge to the straight line near it along which the colour changes most."""
    reach = 0.75 * slack_px + 0.1 * band.width
    half, aside = int(band.width / 2 + reach + 3), normal(band)
    # The band runs down the middle column of the strip.
    columns = aside, (band.end - band.start) / (_ROWS - 1), band.start - half * aside
    matrix = np.array([[value.real for value in columns], [value.imag for value in columns]])
    strip = cv2.warpAffine(rgb, matrix, (2 * half + 1, _ROWS), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return _between(band, *_colour_edges(strip, band.width, reach))


def fit_band(scene: Scene, index: int, guess: Band) -> Band | None:
    """The stretch of an instance that lies about `guess`."""
    left, right = (_mask_edge(scene.layers, index, guess, side) for side in (-1, 1))
    if not (right[0] > left[0] and right[1] > left[1]):
        return None
    band = _between(guess, *left, *right)
    return band if scene.rgb is None else _sharpened(scene.rgb, band, scene.slack_px)
