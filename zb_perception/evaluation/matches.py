"""One class's detections as pycocotools matched them, and the curves and intervals that follow."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

RECALLS = np.linspace(0, 1, 101)
_RESAMPLES = 400


class Matches(NamedTuple):
    """N detections, best first."""

    scores: np.ndarray
    photos: np.ndarray
    right: np.ndarray
    """[IoU 0.5 to 0.95, N]."""
    counted: np.ndarray
    """The same: not excused by a crowd region."""
    actual: np.ndarray
    """True instances in each photo."""

    @classmethod
    def of(cls, by_photo: list[dict[str, Any] | None]) -> "Matches":
        """From one category's `COCOeval.evalImgs`."""
        empty = {"dtScores": [], "dtMatches": np.zeros((10, 0)), "dtIgnore": np.zeros((10, 0)), "gtIgnore": []}
        entries: list[dict[str, Any]] = [entry or empty for entry in by_photo]
        scores = np.concatenate([entry["dtScores"] for entry in entries])
        order = np.argsort(-scores, kind="stable")
        matched, ignored = (np.hstack([e[key] for e in entries])[:, order] > 0 for key in ("dtMatches", "dtIgnore"))
        photos = np.repeat(np.arange(len(entries)), [len(entry["dtScores"]) for entry in entries])
        actual = np.array([len(entry["gtIgnore"]) - np.count_nonzero(entry["gtIgnore"]) for entry in entries])
        return cls(scores[order], photos[order], matched & ~ignored, ~ignored, actual)

    def precisions(self, weights: np.ndarray, level: int) -> np.ndarray:
        """Return COCO's precision at each of RECALLS, at IoU step `level`, if photo i counts weights[i] times."""
        if not (actual := self.actual @ weights):
            return np.full(len(RECALLS), np.nan)
        right, counted = (np.cumsum(flags[level] * weights[self.photos]) for flags in (self.right, self.counted))
        envelope = np.maximum.accumulate((right / np.maximum(counted, 1))[::-1])[::-1]
        return np.append(envelope, 0)[np.searchsorted(right / actual, RECALLS)]


def resamples(photos: int) -> Iterator[np.ndarray]:
    """Yield bootstrap counts for each photo. Photos are drawn rather than objects, which are not independent."""
    rng = np.random.default_rng(0)
    return (np.bincount(rng.integers(photos, size=photos), minlength=photos) for _ in range(_RESAMPLES))


def interval(values: np.ndarray) -> list[float] | None:
    """Return the limits of the middle 95% of `values`, or None if all are NaN."""
    known = values[~np.isnan(values)]
    return list(np.percentile(known, [2.5, 97.5]).round(4).tolist()) if len(known) else None
