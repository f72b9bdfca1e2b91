"""Estimates from values of which many may be wrong."""

import numpy as np

from zb_perception.targets._kernels.compiled import inner

_PLACES = 9


@inner
def sort(values: np.ndarray) -> None:
    """In place, by Shell's method: Numba takes seconds to compile numpy's sort."""
    for gap in (132, 57, 23, 10, 4, 1):
        for last in range(gap, len(values)):
            value, place = values[last], last
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value


@inner
def median(values: np.ndarray) -> float:
    """Return the median of `values`, which it sorts."""
    sort(values)
    return (values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2


@inner
def robust_line(x: np.ndarray, y: np.ndarray, tolerance: float) -> tuple[float, float, int]:
    """Intercept and slope of y over rising x, and the number of inliers, which it moves to the front of both.

    The pairs that it tries are fixed, not random.
    """
    count, least, tried_intercept, tried_slope = len(x), np.inf, 0.0, 0.0
    for one in range(_PLACES):
        for other in range(one + 2, _PLACES):
            first, second = int((0.04 + 0.115 * one) * count), int((0.04 + 0.115 * other) * count)
            slope = (y[second] - y[first]) / max(x[second] - x[first], 1e-6)
            intercept, cost = y[first] - slope * x[first], 0.0
            for index in range(count):
                cost += min(abs(y[index] - intercept - slope * x[index]), tolerance)
            if cost < least:
                least, tried_intercept, tried_slope = cost, intercept, slope
    kept, sum_x, sum_y, sum_xx, sum_xy = 0, 0.0, 0.0, 0.0, 0.0
    for index in range(count):
        a, b = x[index], y[index]
        if abs(b - tried_intercept - tried_slope * a) <= tolerance:
            x[kept], y[kept] = a, b
            kept, sum_x, sum_y, sum_xx, sum_xy = kept + 1, sum_x + a, sum_y + b, sum_xx + a * a, sum_xy + a * b
    slope = (sum_xy - sum_x * sum_y / kept) / max(sum_xx - sum_x * sum_x / kept, 1e-9)
    return (sum_y - slope * sum_x) / kept, slope, kept
