"""Small vector helpers. All take stacks [..., n]."""

import numpy as np


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """numpy is slow to sum along a short axis, and most of the geometry's time would go into that."""
    return a.dot(b) if b.ndim == 1 else np.einsum("...i,...i->...", a, b)


def length(vectors: np.ndarray) -> np.ndarray:
    return dot(vectors, vectors) ** 0.5


def unit(vectors: np.ndarray) -> np.ndarray:
    if vectors.ndim == 1:
        return vectors / max(vectors.dot(vectors) ** 0.5, 1e-12)
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def across(vectors: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """What is left of `vectors` without their part along the unit vector `axis`."""
    return vectors - dot(vectors, axis)[..., None] * axis


def degrees_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(dot(unit(a), unit(b)).clip(-1, 1)))


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points [..., 3] through a rigid 4x4 transform."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def distance_to_line(points: np.ndarray, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `points` [N, n] to the polyline `line` [M, n], and the fractional index of the nearest place on it."""
    steps, offsets = line[1:] - line[:-1], points[:, None] - line[:-1]
    shares = np.minimum(np.maximum(dot(offsets, steps) / np.maximum(dot(steps, steps), 1e-18), 0), 1)
    distances = length(offsets - shares[..., None] * steps)
    rows, nearest = np.arange(len(points)), distances.argmin(1)
    return distances[rows, nearest], nearest + shares[rows, nearest]
