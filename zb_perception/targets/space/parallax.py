"""Telling the far background by how little it moves between two frames, where the depth camera gives no reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from zb_perception.camera import Camera
from zb_perception.geometry.vectors import length
from zb_perception.targets import thresholds as limits

_COARSE, _WINDOW, _MAX_STEPS = 16, (5, 5), 12
# Looking up the nearest pixel of an image that is so much finer takes a third of the time that interpolating does.
_FINER = 3


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A frame's colour, on a grid of `step` pixels, and its 4x4 pose."""

    rgb: np.ndarray
    camera: Camera
    step: int
    world_from_camera: np.ndarray

    @cached_property
    def grey(self) -> np.ndarray:
        """Its brightness."""
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    @cached_property
    def fine(self) -> np.ndarray:
        """Its brightness, interpolated on a finer grid."""
        return cv2.resize(self.grey, None, fx=_FINER, fy=_FINER)


@lru_cache(maxsize=2)
def _fine_places(width: int, height: int) -> np.ndarray:
    """Return where the centre of each cell is on the finer grid."""
    return (
        np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in (width, height)))) * _FINER + _FINER // 2
    )


def _mismatch(grey: np.ndarray, fine: np.ndarray, places: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
    """Return the sum of the differences about each cell, from the cells that lie at `places` in a finer image."""
    other = cv2.remap(fine, places, None, cv2.INTER_NEAREST, borderMode=border)
    return cv2.boxFilter(cv2.absdiff(grey, other), cv2.CV_16U, _WINDOW, normalize=False)


def _far_in(now: Snapshot, then: Snapshot, rays: np.ndarray, farthest_m: float) -> np.ndarray:
    motion, size_wh = np.linalg.inv(then.world_from_camera) @ now.world_from_camera, now.grey.shape[::-1]
    # Where each ray lands in the earlier frame if it ends at infinity, and at the edge of the range.
    own = (now.camera.project(rays) + 0.5) / now.step
    at_infinity, at_range = (
        (then.camera.project(rays @ motion[:3, :3].T + motion[:3, 3] * inverse) + 0.5) / then.step - own
        for inverse in (0, 1 / farthest_m)
    )
    parallax, grid = length(at_range - at_infinity)[..., None], _fine_places(*size_wh)

    def spread(flow: np.ndarray) -> np.ndarray:
        return cv2.resize((_FINER * flow).astype(np.float32), size_wh)

    steps, places = min(math.ceil(parallax.max()), _MAX_STEPS), grid + spread(at_infinity)
    best, stride = _mismatch(now.grey, then.fine, places), spread((at_range - at_infinity) / max(steps, 1))
    for _ in range(steps):
        places += stride
        np.minimum(best, _mismatch(now.grey, then.fine, places), out=best)
    # A match proves something only where the image has texture along the motion, so that a near thing would not match.
    along = grid + spread((at_range - at_infinity) * 2 / np.maximum(parallax, 2))
    texture = _mismatch(now.grey, now.fine, along, cv2.BORDER_REPLICATE)
    return np.asarray(best + np.float32(math.prod(_WINDOW)) < np.float32(limits.MATCH_RATIO) * texture)


def far_by_parallax(now: Snapshot, earlier: Sequence[Snapshot], rays: np.ndarray, farthest_m: float) -> np.ndarray:
    """Return the cells of `now` that have moved, since an earlier frame, as only things beyond `farthest_m` do."""
    coarse = cv2.resize(rays, (_COARSE, _COARSE), interpolation=cv2.INTER_LINEAR).astype(float)
    return np.logical_or.reduce([_far_in(now, then, coarse, farthest_m) for then in earlier])
