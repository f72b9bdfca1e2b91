"""Tracing a mask's centre line, as rows of x, y, arc and width in pixels."""

import math

import numpy as np

from zb_perception.targets._kernels.compiled import Pixels, Table, inner, kernel
from zb_perception.targets._kernels.fitting import median, sort
from zb_perception.targets._kernels.layers import heading

X, Y, ARC, WIDTH = range(4)


@inner
def _between(rows: np.ndarray, arc: float, column: int) -> float:
    after = 1
    while after < len(rows) - 1 and rows[after, ARC] < arc:
        after += 1
    share = (arc - rows[after - 1, ARC]) / max(rows[after, ARC] - rows[after - 1, ARC], 1e-12)
    return rows[after - 1, column] + min(max(share, 0.0), 1.0) * (rows[after, column] - rows[after - 1, column])


@inner
def _point(rows: np.ndarray, index: int) -> complex:
    return complex(rows[index, X], rows[index, Y])


@kernel
def point_at(rows: Table, arc: float) -> complex:
    return complex(_between(rows, arc, X), _between(rows, arc, Y))


@kernel
def usual_width(rows: Table, first: float, last: float) -> float:
    widths = np.empty(7)
    for index in range(7):
        widths[index] = _between(rows, first + (last - first) * index / 6, WIDTH)
    sort(widths)
    return widths[4]


@kernel
def nearest(rows: Table, pixel: complex) -> tuple[float, float]:
    least, arc = math.inf, 0.0
    for index in range(len(rows) - 1):
        step, offset = _point(rows, index + 1) - _point(rows, index), pixel - _point(rows, index)
        share = min(max((offset * step.conjugate()).real / max(abs(step) ** 2, 1e-18), 0.0), 1.0)
        distance = abs(offset - share * step)
        if distance < least:
            least, arc = distance, rows[index, ARC] + share * abs(step)
    return least, arc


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
    least = 0.3 * median(sizes[:filled])
    for number in range(count):
        size = sums[number, 2]
        if size > least:
            sums[kept, 0], sums[kept, 1], sums[kept, 2] = sums[number, 0] / size, sums[number, 1] / size, size
            kept += 1
    return sums[:kept], extent / count


@kernel
def trace(cells: Pixels, step: int, corner: complex) -> np.ndarray:
    axis = _long_axis(cells)
    slices, thickness = _slices(cells, step, axis)
    last = len(slices) - 1
    rows = np.zeros((last + 3 if last > 0 else 0, 4))
    for index in range(len(rows)):
        # The first and the last row lie half a slice beyond the centroids.
        number = min(max(index - 1, 0), last)
        way = heading(_point(slices, min(number + 1, last)) - _point(slices, max(number - 1, 0)))
        point = corner + step * (_point(slices, number) + (index - 1 - number) * thickness / 2 * way)
        rows[index, X], rows[index, Y] = point.real, point.imag
        rows[index, WIDTH] = slices[number, 2] * step / thickness * max(abs((way * axis.conjugate()).real), 0.5)
        if index:
            rows[index, ARC] = rows[index - 1, ARC] + abs(point - _point(rows, index - 1))
    return rows
