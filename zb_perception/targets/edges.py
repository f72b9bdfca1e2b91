"""The two edges of a short stretch of a branch, at the camera's resolution."""

from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.targets.fitting import robust_line
from zb_perception.targets.scene import Scene
from zb_perception.vectors import length, unit

_ROWS, _LEAST_ROWS, _CHUNKS = 48, 10, 8
_SHARES = np.linspace(0, 1, _ROWS)
# The lines that an edge may move to: how far at its start and its end, and so in each chunk, as shares of the reach.
_TRIED = np.stack(np.meshgrid(*[np.linspace(-1, 1, 17)] * 2)).reshape(2, -1)
_SHIFTS = (_TRIED[0] + (_TRIED[1] - _TRIED[0]) * (np.arange(_CHUNKS)[:, None] + 0.5) / _CHUNKS).astype(np.float32)
_CHUNK_ROWS = np.ascontiguousarray(np.indices(_SHIFTS.shape, np.float32)[0])
_PRIOR, _EXTREMES = np.exp(-(_TRIED**2).sum(0) / 4), {-1: -_SHIFTS.max(0), 1: _SHIFTS.min(0)}


class Band(NamedTuple):
    """A straight stretch in the image, in pixels."""

    start: np.ndarray
    end: np.ndarray
    width: float

    @property
    def normal(self) -> np.ndarray:
        x, y = unit(self.end - self.start).tolist()
        return np.array([-y, x])

    def grid(self, shares: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Pixels [shares, offsets, 2], at shares of its length and offsets from its middle."""
        return (self.start + shares[:, None] * (self.end - self.start))[:, None] + offsets[:, None] * self.normal

    def rectified(self, image: np.ndarray, half: int, corner: tuple[int, int] = (0, 0)) -> np.ndarray:
        """`image`, whose first pixel is at `corner`, resampled so that the band runs down column `half`."""
        normal = self.normal
        matrix = np.array([normal, (self.end - self.start) / (_ROWS - 1), self.start - half * normal - corner]).T
        return cv2.warpAffine(image, matrix, (2 * half + 1, _ROWS), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    def between(self, left: np.ndarray, right: np.ndarray) -> "Band":
        """The band whose edges lie at these offsets from this one's start and end."""
        start, end = np.array([self.start, self.end]) + (left + right)[:, None] / 2 * self.normal
        return Band(start, end, float(sum(right - left) / 2 * abs(unit(end - start) @ unit(self.end - self.start))))


def _mask_edges(scene: Scene, index: int, guess: Band) -> Band | None:
    """Thorns and gaps are outliers. An edge against another instance or the image's border may not be the wood's."""
    crop, half = scene.instances.crops[index], int(guess.width + scene.slack_px + 2)
    strip = guess.rectified(crop.pixels.view(np.uint8), half, (crop.x, crop.y))
    filled = strip.any(1)
    if filled.sum() < _LEAST_ROWS:
        return None
    middles, normal, ends = guess.grid(_SHARES, np.zeros(1))[:, 0], guess.normal, []
    for side in (-1, 1):
        offsets = side * (half + 0.5 - strip[:, ::-side].argmax(1))
        beyond = middles + (offsets + 2 * side)[:, None] * normal
        framed = filled & scene.camera.sees(beyond)
        beside = scene.instance_at(beyond)
        free = framed & ((beside < 0) | (beside == index))
        rows = free if free.sum() >= 1.5 * _LEAST_ROWS else framed
        if rows.sum() < _LEAST_ROWS:
            return None
        intercept, slope, _ = robust_line(_SHARES[rows], offsets[rows], 1 + 0.03 * guess.width)
        ends.append(intercept + slope * np.array([0, 1]))
    return guess.between(*ends) if (ends[1] > ends[0]).all() else None


def _colour_edges(scene: Scene, band: Band) -> Band:
    """Move each edge to the straight line near it along which the colour changes most."""
    assert scene.rgb is not None
    reach = 0.75 * scene.slack_px + 0.1 * band.width
    half = int(band.width / 2 + reach + 3)
    strip = band.rectified(scene.rgb, half).astype(np.float32)
    chunks = cv2.resize(strip, (2 * half + 1, _CHUNKS), interpolation=cv2.INTER_AREA)
    changes, ends = length(chunks[:, 2:] - chunks[:, :-2]), []
    changes /= changes.max(1, keepdims=True) + 8
    for side in (-1, 1):
        columns = np.float32(reach) * _SHIFTS + np.float32(half - 1 + side * band.width / 2)
        scores = cv2.remap(changes, columns, _CHUNK_ROWS, cv2.INTER_LINEAR).sum(0) * _PRIOR
        scores *= reach * _EXTREMES[side] > -0.4 * band.width
        best = np.maximum(scores - 0.9 * scores.max(), 0) + 1e-12
        ends.append(side * band.width / 2 + reach * _TRIED.dot(best) / best.sum())
    return band.between(*ends)


def fit_band(scene: Scene, index: int, guess: Band) -> Band | None:
    """The stretch of an instance that lies about `guess`."""
    band = _mask_edges(scene, index, guess)
    return band if band is None or scene.rgb is None else _colour_edges(scene, band)
