"""Photos that show the same thing: copies, cropped, turned, mirrored or relit ones, and overlapping views.

Each ORB feature of a small copy gives a few keys, each a sample of its bits. Photos that share keys are candidates,
so no photo is compared with all others. A candidate counts if the two line up and their fine detail then agrees.
The features of all photos are kept, so a photo is read again only once it has lined up with another.
"""

import zlib
from collections.abc import Iterator, Sequence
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
    checksum: int
    points: np.ndarray
    descriptors: np.ndarray

    @classmethod
    def of(cls, grey: np.ndarray) -> Self:
        finder = cv2.ORB.create(_FEATURES, nlevels=4, edgeThreshold=16, fastThreshold=12)
        points, descriptors = finder.detectAndCompute(grey, None) if min(grey.shape) > 40 else ((), None)
        if descriptors is None:
            return cls(zlib.crc32(grey.tobytes()), np.zeros((0, 2), np.float32), np.zeros((0, 32), np.uint8))
        return cls(zlib.crc32(grey.tobytes()), cv2.KeyPoint.convert(points), descriptors)

    def keys(self) -> np.ndarray:
        bits = np.unpackbits(self.descriptors, axis=1)[:, _BITS]
        own = bits @ (1 << np.arange(_KEY_BITS, dtype=np.uint32)) | np.arange(_TABLES, dtype=np.uint32) << _KEY_BITS
        # A picture with no features is still found by its exact copy.
        whole = self.checksum + np.arange(_MIN_VOTES) | 2**31
        return np.unique(np.concatenate([own.ravel(), whole.astype(np.uint32)]))


class Features(NamedTuple):
    """The features of a photo, and of its mirror image. They take 13 kB."""

    path: Path
    plain: _View
    mirrored: _View

    @classmethod
    def of(cls, path: Path) -> Self:
        grey = _grey(path)
        return cls(path, _View.of(grey), _View.of(cv2.flip(grey, 1)))

    @property
    def max_keys(self) -> int:
        return _TABLES * (len(self.plain.points) + len(self.mirrored.points)) + 2 * _MIN_VOTES

    def keys(self) -> np.ndarray:
        return np.union1d(self.plain.keys(), self.mirrored.keys())


def _grey(path: Path) -> np.ndarray:
    grey = cv2.cvtColor(read_small(path, SIDE_PX).rgb, cv2.COLOR_RGB2GRAY)
    return cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX)


def _detail(grey: np.ndarray) -> np.ndarray:
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (0, 0), 1.2) - cv2.GaussianBlur(values, (0, 0), 4)


def _line_up(a: _View, b: _View) -> np.ndarray | None:
    """Return the affine map [2, 3] that takes enough of one view's features onto the other's, or None."""
    if a.checksum == b.checksum:
        return np.eye(2, 3)
    if min(len(a.points), len(b.points)) < _MIN_MATCHES:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(a.descriptors, b.descriptors)
    pairs = np.array([(match.queryIdx, match.trainIdx) for match in matches if match.distance < 64]).reshape(-1, 2)
    if len(pairs) < _MIN_MATCHES:
        return None
    matrix, inliers = cv2.estimateAffine2D(a.points[pairs[:, 0]], b.points[pairs[:, 1]], maxIters=300)
    if matrix is None or inliers.sum() < _MIN_MATCHES or not 0.2 < np.linalg.det(matrix[:, :2]) < 5:
        return None
    return matrix


def _agree(a: np.ndarray, b: np.ndarray, matrix: np.ndarray) -> bool:
    """Return whether two grey pictures show the same fine detail, once `matrix` has taken `a` onto `b`."""
    if np.array_equal(a, b):
        return bool(np.ptp(a))
    gain = np.linalg.det(matrix[:, :2])
    size = b.shape[::-1]
    shared = cv2.warpAffine(np.ones_like(a), matrix, size, flags=cv2.INTER_NEAREST) > 0
    if shared.sum() < _MIN_OVERLAP * min(gain * a.size, b.size):
        return False
    # A turned copy has black corners, and one with a cut-out black patches.
    shared &= (cv2.warpAffine(a, matrix, size) > 2) & (b > 2)
    shared = cv2.erode(shared.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    first, second = cv2.warpAffine(_detail(a), matrix, size) * shared, _detail(b) * shared
    products = [first * second, first * first, second * second]
    overall = products[0].sum() / np.sqrt(products[1].sum() * products[2].sum() + 1e-9)
    # One like shape before a plain background, such as a fork against the sky, agrees in a few places only.
    both, own, other = (cv2.blur(values, (_PATCH_PX,) * 2)[shared] for values in products)
    agreeing = np.count_nonzero(both > _MIN_AGREEMENT * np.sqrt(np.abs(own * other)) + 0.05)
    return bool(overall > _SAME_PICTURE or (overall > _MIN_AGREEMENT and agreeing > _MIN_SPREAD * shared.sum()))


def _alike(a: Features, b: Features) -> bool:
    return any(
        _agree(np.ascontiguousarray(_grey(a.path)[:, ::step]), _grey(b.path), matrix)
        for view, step in ((a.plain, 1), (a.mirrored, -1))
        if (matrix := _line_up(view, b.plain)) is not None
    )


class Index:
    """Finds photos by their hash keys. It takes about 20 kB a photo."""

    def __init__(self, photos: Sequence[Features]) -> None:
        self._photos = photos
        entries, end = np.empty(sum(photo.max_keys for photo in photos), np.uint64), 0
        for number, photo in enumerate(photos):
            start, end = end, end + len(keys := photo.keys())
            entries[start:end] = keys.astype(np.uint64) << 32 | np.uint64(number)
        self._entries = entries[:end]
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
        own = Features.of(path)
        found = (self._photos[index] for index in self.candidates(own.plain.keys()))
        return next((other.path for other in found if _alike(own, other)), None)


def duplicate_pairs(photos: Sequence[Features]) -> Iterator[tuple[int, int]]:
    """Yield index pairs of near-duplicates among `photos`."""
    index, tried = Index(photos), set()
    for number, own in enumerate(photos):
        for other in index.candidates(own.keys()):
            if other != number and (pair := (min(number, other), max(number, other))) not in tried:
                tried.add(pair)
                if _alike(own, photos[other]):
                    yield pair
