"""The depth image as points, coarse enough to search quickly."""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.camera import Camera
from zb_perception.targets.compiled import Table32, kernel
from zb_perception.targets.layers import Layers, reading
from zb_perception.targets.scene import Scene
from zb_perception.targets.triples import Vec, dot, minus, row

_CELLS_ACROSS, _SCREEN_CELLS = 320, 9
_VERY_NEAR_M, _TOO_NEAR_CELLS = 0.3, 61


@lru_cache(maxsize=2)
def _rays(camera: Camera, depth_hw: tuple[int, int], step: int) -> np.ndarray:
    rows, columns = (np.arange(step // 2, side, step) + 0.5 for side in depth_hw)
    pixels = np.stack(np.meshgrid(columns * camera.width / depth_hw[1], rows * camera.height / depth_hw[0]), -1) - 0.5
    return camera.rays(pixels).reshape(-1, 3).astype(np.float32)


@kernel
def _nearest_readings(layers: Layers, step: int) -> np.ndarray:
    """That keeps a wire, and drops the points that trail behind a stereo edge."""
    (height, width), half = layers.depth_m.shape, step // 2
    cells = np.empty(((height - half - 1) // step + 1, (width - half - 1) // step + 1), np.float32)
    nearest = np.empty(width, np.float32)
    for line in range(cells.shape[0]):
        nearest.fill(math.inf)
        for y in range(line * step, min(line * step + 2 * half + 1, height)):
            depths = layers.depth_m[y]
            # With both lengths in the range, the index checks fall away and the loop is vectorised.
            for x in range(min(len(depths), len(nearest))):
                nearest[x] = min(nearest[x], reading(depths[x]))
        for column in range(cells.shape[1]):
            least = np.float32(math.inf)
            for x in range(column * step, min(column * step + 2 * half + 1, width)):
                least = min(least, nearest[x])
            cells[line, column] = least
    return cells


@kernel
def _points(cells: Table32, rays: Table32, farthest: float) -> tuple[np.ndarray, np.ndarray]:
    points, places, count = np.empty((cells.size, 3), np.float32), np.empty((cells.size, 2), np.int32), 0
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            if cells[y, x] <= farthest:
                for axis in range(3):
                    points[count, axis] = rays[y * cells.shape[1] + x, axis] * cells[y, x]
                places[count, 0], places[count, 1] = x, y
                count += 1
    return points[:count], places[:count]


@kernel
def _in_slabs(points: Table32, centre: Vec, axis: Vec, slabs: tuple[float, float, float, float]) -> np.ndarray:
    (inner_slab, inner_reach, outer_slab, outer_reach), found, count = slabs, np.empty(len(points), np.int64), 0
    for index in range(len(points)):
        offset = minus(row(points, index), centre)
        height = abs(dot(offset, axis))
        if height < outer_slab:
            found[count] = index
            count += dot(offset, offset) < (inner_reach if height < inner_slab else outer_reach) ** 2
    return found[:count]


class Cloud(NamedTuple):
    points: np.ndarray
    cells: np.ndarray
    """The column and the row of each point."""
    screens: np.ndarray
    """The depth of each cell, with what is too narrow to hide much taken out."""
    cell_px: float

    @classmethod
    def of(cls, scene: Scene, farthest: float) -> "Cloud":
        depth_hw = scene.layers.depth_m.shape
        step = min(max(round(max(depth_hw) / _CELLS_ACROSS), 1), *depth_hw)
        cells = _nearest_readings(scene.layers, step)
        screens = cv2.morphologyEx(cells, cv2.MORPH_CLOSE, np.ones((_SCREEN_CELLS,) * 2, np.uint8))
        if (very_near := cells < _VERY_NEAR_M).any():
            # What is too near the lens has no depth, as the sky has none. Only stray readings at its rim give it away.
            rims = cv2.dilate(very_near.view(np.uint8), np.ones((_TOO_NEAR_CELLS,) * 2, np.uint8)) > 0
            np.minimum(screens, _VERY_NEAR_M, out=screens, where=rims & (cells == np.inf))
        points, places = _points(cells, _rays(scene.camera, depth_hw, step), farthest)
        return cls(points, places, screens, step * scene.camera.width / depth_hw[1])

    def in_slabs(self, centre: Vec, axis: Vec, inner: tuple[float, float], outer: tuple[float, float]) -> np.ndarray:
        """The points in two slabs across `axis`. Each has its half thickness, and its own reach from `centre`."""
        return _in_slabs(self.points, centre, axis, (*inner, *outer))

    def within(self, centre: Vec, reach: float) -> np.ndarray:
        return self.in_slabs(centre, (1.0, 0.0, 0.0), (reach, reach), (reach, reach))
