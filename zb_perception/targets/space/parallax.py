"""Telling the far background by how little it moves between two frames, where the depth camera gives no reading."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.camera import Camera
from zb_perception.targets import thresholds as limits

_COARSE, _WINDOW = 16, (5, 5)


class Snapshot(NamedTuple):
    """A frame's colour, on a grid of `step` pixels, and its 4x4 pose."""

    rgb: np.ndarray
    camera: Camera
    step: int
    world_from_camera: np.ndarray


def _mismatch(grey: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.boxFilter(cv2.absdiff(grey, other), cv2.CV_32F, _WINDOW)


def _far_in(now: Snapshot, then: Snapshot, rays: np.ndarray, farthest_m: float) -> np.ndarray:
    grey, earlier = (cv2.cvtColor(snapshot.rgb, cv2.COLOR_RGB2GRAY) for snapshot in (now, then))
    motion, size_wh = np.linalg.inv(then.world_from_camera) @ now.world_from_camera, grey.shape[::-1]
    # Where each ray lands in the earlier frame if it ends at infinity, and at the edge of the range.
    coarse = cv2.resize(rays, (_COARSE, _COARSE), interpolation=cv2.INTER_AREA).astype(float)
    own = (now.camera.project(coarse) + 0.5) / now.step
    flows = [
        (then.camera.project(coarse @ motion[:3, :3].T + motion[:3, 3] * inverse) + 0.5) / then.step - own
        for inverse in (0, 1 / farthest_m)
    ]
    grid = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size_wh)))
    at_infinity, at_range = (grid + cv2.resize(flow.astype(np.float32), size_wh) for flow in flows)
    parallax = np.linalg.norm(flows[1] - flows[0], axis=-1)

    def cost(share: float) -> np.ndarray:
        places = cv2.addWeighted(at_infinity, 1 - share, at_range, share, 0)
        return _mismatch(grey, cv2.remap(earlier, places, None, cv2.INTER_LINEAR))

    best = np.minimum.reduce([cost(share) for share in np.linspace(0, 1, min(math.ceil(parallax.max()), 12) + 1)])
    # A match proves something only where the image has texture along the motion, so that a near thing would not match.
    along = (at_range - at_infinity) * cv2.resize((2 / np.maximum(parallax, 2)).astype(np.float32), size_wh)[..., None]
    texture = _mismatch(grey, cv2.remap(grey, grid + along, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    return np.asarray(best + 1 < limits.MATCH_RATIO * texture)


def far_by_parallax(now: Snapshot, earlier: Sequence[Snapshot], rays: np.ndarray, farthest_m: float) -> np.ndarray:
    """Return the cells of `now` that have moved, since an earlier frame, as only things beyond `farthest_m` do."""
    return np.logical_or.reduce([_far_in(now, then, rays, farthest_m) for then in earlier])
