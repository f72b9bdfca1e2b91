"""A line through values of which many may be wrong."""

import numpy as np

_FIRST, _SECOND = np.triu_indices(9, 2)
_PLACES = np.linspace(0.04, 0.96, 9)


def robust_line(x: np.ndarray, y: np.ndarray, tolerance: float) -> tuple[float, float, np.ndarray]:
    """Intercept, slope and inliers of y over rising x. The pairs that it tries are fixed, not random."""
    picks = (_PLACES * len(x)).astype(int)
    first, second = picks[_FIRST], picks[_SECOND]
    slopes = (y[second] - y[first]) / np.maximum(x[second] - x[first], 1e-6)
    errors = np.abs(y - y[first, None] - slopes[:, None] * (x - x[first, None]))
    inliers = errors[np.minimum(errors, tolerance).sum(1).argmin()] <= tolerance
    x, y = x[inliers], y[inliers]
    mean_x, mean_y = x.sum() / len(x), y.sum() / len(y)
    offsets = x - mean_x
    slope = offsets.dot(y) / max(offsets.dot(offsets), 1e-9)
    return float(mean_y - slope * mean_x), float(slope), inliers
