"""From images to the grid on which free space is judged, whose cells are squares of `step` pixels."""

import math

import numpy as np

from zb_perception.targets._kernels import rows
from zb_perception.targets._kernels.compiled import Canvas, Colours, Grid, Grid32, Labels, inner, kernel


@inner
def _pool_nearest(depth_m: np.ndarray, step: int, down: np.ndarray, both: np.ndarray, cells: np.ndarray) -> None:
    for line in range(len(cells)):
        down.fill(math.inf)
        both.fill(math.inf)
        for y in range(line * step, (line + 1) * step):
            rows.keep_least(down, depth_m[y])
        for shift in range(step):
            rows.keep_least(both, down[shift:])
        for column in range(cells.shape[1]):
            cells[line, column] = both[column * step]


@kernel
def nearest_in_cells(depth_m: Grid32, step: int) -> np.ndarray:
    """Return the least depth in each cell. That keeps a wire, and drops what trails an edge."""
    height, width = depth_m.shape
    cells = np.empty((height // step, width // step), np.float32)
    _pool_nearest(depth_m, step, np.empty(width, np.float32), np.empty(width, np.float32), cells)
    return cells


@inner
def _pool_colours(image: np.ndarray, step: int, down: np.ndarray, both: np.ndarray, cells: np.ndarray) -> None:
    share = np.float32(1 / step**2)
    for line in range(len(cells)):
        down.fill(0)
        both.fill(0)
        for y in range(line * step, (line + 1) * step):
            rows.add(down, image[y])
        for shift in range(step):
            rows.add(both, down[3 * shift :])
        for x in range(len(both)):
            both[x] = np.int32(np.float32(both[x]) * share + np.float32(0.5))
        for column in range(cells.shape[1]):
            first = np.uint64(3 * step * column)
            for channel in range(3):
                cells[line, column, channel] = both[first + np.uint64(channel)]


@kernel
def mean_colours(rgb: Colours, step: int) -> np.ndarray:
    """Return the mean colour of each cell, as OpenCV's INTER_AREA does. That is quick for a step of 2 alone."""
    height, width, _ = rgb.shape
    cells = np.empty((height // step, width // step, 3), np.uint8)
    down, both = np.empty(3 * width, np.int32), np.empty(3 * width, np.int32)
    _pool_colours(rgb.reshape(height, 3 * width), step, down, both, cells)
    return cells


@inner
def _pool_mask(pixels: np.ndarray, x: int, y: int, step: int, down: np.ndarray, cells: np.ndarray) -> None:
    for line in range(y // step, min((y + len(pixels) - 1) // step + 1, len(cells))):
        down.fill(0)
        for row in range(max(line * step - y, 0), min((line + 1) * step - y, len(pixels))):
            rows.keep_greatest(down[x % step :], pixels[row])
        touched = cells[line, x // step :]
        for shift in range(step):
            rows.keep_greatest(touched, down[shift::step])


@kernel
def mark_mask(cells: Canvas, pixels: Grid, x: int, y: int, step: int) -> None:
    """Set the `cells` that a mask touches, whose first pixel is at `x` and `y`."""
    _pool_mask(pixels, x, y, step, np.empty(pixels.shape[1] + x % step, np.uint8), cells)


@kernel
def patch_sizes(labels: Labels, count: int) -> np.ndarray:
    """Return the area of each of `count` labelled patches, and the longer side of its box. Label 0 gets neither."""
    sizes, boxes = np.zeros((2, count), np.int64), np.zeros((count, 3), np.int64)
    for y in range(len(labels)):
        start, width = 0, labels.shape[1]
        for x in range(1, width + 1):
            label = labels[y, start]
            if x < width and labels[y, x] == label:
                continue
            if label > 0:
                if not sizes[0, label]:
                    boxes[label, 0], boxes[label, 1] = y, start
                boxes[label, 1], boxes[label, 2] = min(boxes[label, 1], start), max(boxes[label, 2], x)
                sizes[0, label] += x - start
                sizes[1, label] = max(y + 1 - boxes[label, 0], boxes[label, 2] - boxes[label, 1])
            start = x
    return sizes
