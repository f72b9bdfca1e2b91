"""Small vector helpers. All take stacks [..., n]."""

import numpy as np


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt((vectors * vectors).sum(-1))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def across(vectors: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """What is left of `vectors` without their part along the unit vector `axis`."""
    return vectors - (vectors * axis).sum(-1, keepdims=True) * axis


def degrees_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.clip((unit(a) * unit(b)).sum(-1), -1, 1)))


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points [..., 3] through a rigid 4x4 transform."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def distance_to_line(points: np.ndarray, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `points` [N, n] to the polyline `line` [M, n], and the fractional index of the nearest place on it."""
    steps, offsets = np.diff(line, axis=0), points[:, None] - line[:-1]
    shares = np.clip((offsets * steps).sum(-1) / np.maximum((steps * steps).sum(-1), 1e-18), 0, 1)
    distances = length(offsets - shares[..., None] * steps)
    rows, nearest = np.arange(len(points)), distances.argmin(1)
    return distances[rows, nearest], nearest + shares[rows, nearest]
