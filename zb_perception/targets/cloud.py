"""The depth image as points, coarse enough to search quickly."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.camera import Camera
from zb_perception.targets.scene import Scene, look_up

_CELLS_ACROSS, _SCREEN_CELLS = 320, 9
_VERY_NEAR_M, _TOO_NEAR_CELLS = 0.3, 61


@lru_cache(maxsize=2)
def _grid(camera: Camera, depth_hw: tuple[int, int], step: int) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (np.arange(step // 2, side, step) + 0.5 for side in depth_hw)
    pixels = np.stack(np.meshgrid(columns * camera.width / depth_hw[1], rows * camera.height / depth_hw[0]), -1) - 0.5
    return pixels.reshape(-1, 2).astype(np.float32), camera.rays(pixels).reshape(-1, 3).astype(np.float32)


class Cloud(NamedTuple):
    points: np.ndarray
    pixels: np.ndarray
    screens: np.ndarray
    """The depth of each cell, with what is too narrow to hide much taken out."""
    cell_px: float

    @classmethod
    def of(cls, scene: Scene, farthest: float) -> "Cloud":
        """Each cell's nearest reading: that keeps a wire, and drops the points that trail behind a stereo edge."""
        assert scene.depth_m is not None
        step = max(round(max(scene.depth_m.shape) / _CELLS_ACROSS), 1)
        nearest = cv2.erode(scene.depth_m, np.ones((step | 1,) * 2, np.uint8))
        cells = np.ascontiguousarray(nearest[step // 2 :: step, step // 2 :: step])
        pixels, rays = _grid(scene.camera, scene.depth_m.shape, step)
        kept = np.flatnonzero(cells <= farthest)
        screens = cv2.morphologyEx(cells, cv2.MORPH_CLOSE, np.ones((_SCREEN_CELLS,) * 2, np.uint8))
        if (very_near := cells < _VERY_NEAR_M).any():
            # What is too near the lens has no depth, as the sky has none. Only stray readings at its rim give it away.
            rims = cv2.dilate(very_near.view(np.uint8), np.ones((_TOO_NEAR_CELLS,) * 2, np.uint8)) > 0
            np.minimum(screens, _VERY_NEAR_M, out=screens, where=rims & (cells == np.inf))
        cell_px = step * scene.camera.width / scene.depth_m.shape[1]
        return cls(rays.take(kept, 0) * cells.take(kept)[:, None], pixels.take(kept, 0), screens, cell_px)

    def screen_at(self, pixels: np.ndarray) -> np.ndarray:
        return look_up(self.screens, pixels / self.cell_px - 0.5, np.inf)
