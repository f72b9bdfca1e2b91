"""Photos that show the same thing: copies, cropped, turned, mirrored or relit ones, and overlapping views.

Each ORB feature of a small copy gives a few keys, each a sample of its bits. Photos that share keys are candidates,
so no photo is compared with all others. A candidate counts if the two line up and their fine detail then agrees.
"""

import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from zb_perception.io.images import read_small

SIDE_PX = 256
_FEATURES, _TABLES, _KEY_BITS = 160, 8, 28
_BITS = np.random.RandomState(0).permutation(256)[: _TABLES * _KEY_BITS].reshape(_TABLES, _KEY_BITS)
_COMMONEST, _MIN_VOTES, _CANDIDATES = 24, 3, 4
_MIN_MATCHES, _MIN_OVERLAP, _MIN_AGREEMENT = 12, 0.5, 0.7
_PATCH_PX, _MIN_SPREAD, _SAME_PICTURE = 7, 0.55, 0.985


class _View(NamedTuple):
    grey: np.ndarray
    points: np.ndarray
    descriptors: np.ndarray

    @classmethod
    def of(cls, grey: np.ndarray) -> Self:
        finder = cv2.ORB.create(_FEATURES, nlevels=4, edgeThreshold=16, fastThreshold=12)
        points, descriptors = finder.detectAndCompute(grey, None) if min(grey.shape) > 40 else ((), None)
        if descriptors is None:
            return cls(grey, np.zeros((0, 2), np.float32), np.zeros((0, 32), np.uint8))
        return cls(grey, cv2.KeyPoint.convert(points), descriptors)

    def keys(self) -> np.ndarray:
        bits = np.unpackbits(self.descriptors, axis=1)[:, _BITS]
        own = bits @ (1 << np.arange(_KEY_BITS, dtype=np.uint32)) | np.arange(_TABLES, dtype=np.uint32) << _KEY_BITS
        # A picture with no features is still found by its exact copy.
        whole = zlib.crc32(self.grey.tobytes()) + np.arange(_MIN_VOTES) | 2**31
        return np.unique(np.concatenate([own.ravel(), whole.astype(np.uint32)]))


def _grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.normalize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None, 0, 255, cv2.NORM_MINMAX)


@lru_cache(maxsize=64)
def _views(path: Path) -> tuple[_View, _View]:
    """Return the features of a photo, and of its mirror image."""
    grey = _grey(read_small(path, SIDE_PX).rgb)
    return _View.of(grey), _View.of(cv2.flip(grey, 1))


def _detail(grey: np.ndarray) -> np.ndarray:
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (0, 0), 1.2) - cv2.GaussianBlur(values, (0, 0), 4)


def _line_up(a: _View, b: _View) -> bool:
    if np.array_equal(a.grey, b.grey):
        return bool(np.ptp(a.grey))
    if min(len(a.points), len(b.points)) < _MIN_MATCHES:
        return False
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(a.descriptors, b.descriptors)
    pairs = np.array([(match.queryIdx, match.trainIdx) for match in matches if match.distance < 64]).reshape(-1, 2)
    if len(pairs) < _MIN_MATCHES:
        return False
    matrix, inliers = cv2.estimateAffine2D(a.points[pairs[:, 0]], b.points[pairs[:, 1]], maxIters=300)
    if matrix is None or inliers.sum() < _MIN_MATCHES or not 0.2 < (gain := np.linalg.det(matrix[:, :2])) < 5:
        return False
    size = b.grey.shape[::-1]
    shared = cv2.warpAffine(np.ones_like(a.grey), matrix, size, flags=cv2.INTER_NEAREST) > 0
    if shared.sum() < _MIN_OVERLAP * min(gain * a.grey.size, b.grey.size):
        return False
    # A turned copy has black corners, and one with a cut-out black patches.
    shared &= (cv2.warpAffine(a.grey, matrix, size) > 2) & (b.grey > 2)
    shared = cv2.erode(shared.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    first, second = cv2.warpAffine(_detail(a.grey), matrix, size) * shared, _detail(b.grey) * shared
    products = [first * second, first * first, second * second]
    overall = products[0].sum() / np.sqrt(products[1].sum() * products[2].sum() + 1e-9)
    # One like shape before a plain background, such as a fork against the sky, agrees in a few places only.
    both, own, other = (cv2.blur(values, (_PATCH_PX,) * 2)[shared] for values in products)
    agreeing = np.count_nonzero(both > _MIN_AGREEMENT * np.sqrt(np.abs(own * other)) + 0.05)
    return bool(overall > _SAME_PICTURE or (overall > _MIN_AGREEMENT and agreeing > _MIN_SPREAD * shared.sum()))


def _alike(a: Path, b: Path) -> bool:
    return any(_line_up(view, _views(b)[0]) for view in _views(a))


def keys_of(path: Path) -> np.ndarray:
    """Return the hash keys of a photo and of its mirror image."""
    return np.union1d(*(view.keys() for view in _views(path)))


class Index:
    """Finds photos by their hash keys. It takes about 20 kB a photo."""

    def __init__(self, paths: Sequence[Path], keys: Sequence[np.ndarray]) -> None:
        self._paths = paths
        self._entries = np.concatenate([own.astype(np.uint64) << 32 | np.uint64(i) for i, own in enumerate(keys)])
        self._entries.sort()

    def candidates(self, keys: np.ndarray) -> list[int]:
        """Return the indices of the photos that share most of `keys`.

        A very common key counts for its first photos only.
        """
        lowest = keys.astype(np.uint64) << 32
        starts, ends = (np.searchsorted(self._entries, bound) for bound in (lowest, lowest | 2**32 - 1))
        counts = np.minimum(ends - starts, _COMMONEST)
        places = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        photos, shares = np.unique(self._entries[places] & 2**32 - 1, return_inverse=True)
        votes = np.bincount(shares, np.repeat(1 / np.maximum(counts - 1, 1) ** 0.5, counts), len(photos))
        best = np.argsort(-votes, kind="stable")[: _CANDIDATES + 1]
        return list(photos[best[votes[best] >= _MIN_VOTES * _COMMONEST**-0.5 + 1.5]].tolist())

    def duplicate_of(self, path: Path) -> Path | None:
        """Return an indexed photo of which `path` is a near-duplicate, or None."""
        found = (self._paths[index] for index in self.candidates(_views(path)[0].keys()))
        return next((other for other in found if _alike(path, other)), None)


def duplicate_pairs(paths: Sequence[Path], keys: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Yield index pairs of near-duplicates among `paths`, whose `keys` are from `keys_of`."""
    index, tried = Index(paths, keys), set()
    for number, own in enumerate(keys):
        for other in index.candidates(own):
            if other != number and (pair := (min(number, other), max(number, other))) not in tried:
                tried.add(pair)
                if _alike(paths[number], paths[other]):
                    yield pair
