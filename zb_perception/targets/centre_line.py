"""A coarse centre line of a branch's mask, which bridges its gaps and passes by its thorns."""

import math
from functools import cached_property

import cv2
import numpy as np

from zb_perception.instances import MaskCrop
from zb_perception.targets.compiled import Pixels, Table, inner, kernel
from zb_perception.targets.fitting import sort
from zb_perception.targets.layers import heading

_POINTS, _LEAST_PIXELS = 3000, 12
_X, _Y, _ARC, _WIDTH = range(4)


@inner
def _between(rows: np.ndarray, arc: float, column: int) -> float:
    after = 1
    while after < len(rows) - 1 and rows[after, _ARC] < arc:
        after += 1
    share = (arc - rows[after - 1, _ARC]) / max(rows[after, _ARC] - rows[after - 1, _ARC], 1e-12)
    return rows[after - 1, column] + min(max(share, 0.0), 1.0) * (rows[after, column] - rows[after - 1, column])


@inner
def _point(rows: np.ndarray, index: int) -> complex:
    return complex(rows[index, _X], rows[index, _Y])


@kernel
def _at(rows: Table, arc: float) -> complex:
    return complex(_between(rows, arc, _X), _between(rows, arc, _Y))


@kernel
def _width(rows: Table, first: float, last: float) -> float:
    widths = np.empty(7)
    for index in range(7):
        widths[index] = _between(rows, first + (last - first) * index / 6, _WIDTH)
    sort(widths)
    return widths[4]


@kernel
def _nearest(rows: Table, pixel: complex) -> tuple[float, float]:
    least, arc = math.inf, 0.0
    for index in range(len(rows) - 1):
        step, offset = _point(rows, index + 1) - _point(rows, index), pixel - _point(rows, index)
        share = min(max((offset * step.conjugate()).real / max(abs(step) ** 2, 1e-18), 0.0), 1.0)
        distance = abs(offset - share * step)
        if distance < least:
            least, arc = distance, rows[index, _ARC] + share * abs(step)
    return least, arc


class CentreLine:
    """From one end of the mask to the other. An arc is a distance along it, in pixels."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows = rows
        self.start, self.length = complex(_point(rows, 0)), float(rows[-1, _ARC])

    @cached_property
    def widest(self) -> float:
        return max(self._rows[:, _WIDTH].tolist())

    @cached_property
    def reversed(self) -> "CentreLine":
        rows = self._rows[::-1].copy()
        rows[:, _ARC] = self.length - rows[:, _ARC]
        return CentreLine(rows)

    def at(self, arc: float) -> complex:
        return _at(self._rows, float(arc))

    def nearest(self, pixel: complex) -> tuple[float, float]:
        """How far `pixel` is from the line, and at which arc."""
        return _nearest(self._rows, pixel)

    def width(self, first: float, last: float) -> float:
        """The usual width between two arcs."""
        return _width(self._rows, float(first), float(last))


def mask_pixels(crop: MaskCrop, most: int) -> tuple[np.ndarray, int]:
    """About `most` of a mask's pixels at the most: their places [N, 2] in a grid over the crop, and its step."""
    step = int((np.count_nonzero(crop.pixels) / most) ** 0.5) + 1
    found = cv2.findNonZero(np.ascontiguousarray(crop.pixels[::step, ::step]).view(np.uint8))
    return np.zeros((0, 2), np.int32) if found is None else found.reshape(-1, 2), step


@inner
def _long_axis(cells: np.ndarray) -> complex:
    total, squares = 0j, 0j
    for index in range(len(cells)):
        cell = complex(cells[index, 0], cells[index, 1])
        total, squares = total + cell, squares + cell * cell
    # Squaring doubles angles, so that opposite sides of the centre add up.
    doubled = squares - total * total * (1 / len(cells))
    angle = math.atan2(doubled.imag, doubled.real) / 2
    return complex(math.cos(angle), math.sin(angle))


@inner
def _slices(cells: np.ndarray, step: int, axis: complex) -> tuple[np.ndarray, float]:
    """The centroid and the number of cells [N, 3] of each slice that is not nearly empty, and their thickness."""
    along, lowest, highest = np.empty(len(cells)), math.inf, -math.inf
    for index in range(len(cells)):
        along[index] = cells[index, 0] * axis.real + cells[index, 1] * axis.imag
        lowest, highest = min(lowest, along[index]), max(highest, along[index])
    extent = highest - lowest + 1
    count = int(min(max(extent / max(len(cells) / extent, 8 / step), 2.0), 80.0))
    sums, sizes, filled, kept = np.zeros((count, 3)), np.empty(count), 0, 0
    for index in range(len(cells)):
        number = int((along[index] - lowest + 0.5) * (count / extent))
        sums[number, 0] += cells[index, 0]
        sums[number, 1] += cells[index, 1]
        sums[number, 2] += 1
    for number in range(count):
        sizes[filled] = sums[number, 2]
        filled += sizes[filled] > 0
    sort(sizes[:filled])
    for number in range(count):
        size = sums[number, 2]
        if size > 0.15 * (sizes[filled // 2] + sizes[(filled - 1) // 2]):
            sums[kept, 0], sums[kept, 1], sums[kept, 2] = sums[number, 0] / size, sums[number, 1] / size, size
            kept += 1
    return sums[:kept], extent / count


@kernel
def _trace(cells: Pixels, step: int, corner: complex) -> np.ndarray:
    axis = _long_axis(cells)
    slices, thickness = _slices(cells, step, axis)
    last = len(slices) - 1
    rows = np.zeros((last + 3 if last > 0 else 0, 4))
    for index in range(len(rows)):
        # The first and the last row lie half a slice beyond the centroids.
        number = min(max(index - 1, 0), last)
        way = heading(_point(slices, min(number + 1, last)) - _point(slices, max(number - 1, 0)))
        point = corner + step * (_point(slices, number) + (index - 1 - number) * thickness / 2 * way)
        rows[index, _X], rows[index, _Y] = point.real, point.imag
        rows[index, _WIDTH] = slices[number, 2] * step / thickness * max(abs((way * axis.conjugate()).real), 0.5)
        if index:
            rows[index, _ARC] = rows[index - 1, _ARC] + abs(point - _point(rows, index - 1))
    return rows


def centre_line(crop: MaskCrop) -> CentreLine | None:
    """The centroids of slices across the mask's long axis. None for a mask too small to have one."""
    cells, step = mask_pixels(crop, _POINTS)
    if len(cells) < _LEAST_PIXELS:
        return None
    rows = _trace(cells, step, complex(crop.x, crop.y))
    return CentreLine(rows) if len(rows) else None
