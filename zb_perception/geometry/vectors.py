"""Small vector helpers. Each takes stacks of vectors [..., n]."""

import cv2
import numpy as np


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return dot products over the last axis. This is quicker than numpy's sum along a short axis."""
    return a.dot(b) if b.ndim == 1 else np.einsum("...i,...i->...", a, b)


def length(vectors: np.ndarray) -> np.ndarray:
    """Return the Euclidean length of each vector."""
    return dot(vectors, vectors) ** 0.5


def unit(vectors: np.ndarray) -> np.ndarray:
    """Return the vectors scaled to length 1. A zero vector stays zero."""
    if vectors.ndim == 1:
        return vectors / max(vectors.dot(vectors) ** 0.5, 1e-12)
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def across(vectors: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return `vectors` without their component along the unit vector `axis`."""
    return vectors - dot(vectors, axis)[..., None] * axis


def degrees_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the angle between `a` and `b`, from 0 to 180 degrees."""
    return np.degrees(np.arccos(dot(unit(a), unit(b)).clip(-1, 1)))


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a rigid 4x4 transform to points [..., 3]."""
    column = np.asarray(points, float).reshape(-1, 1, 3)
    return (cv2.transform(column, matrix[:3]) if len(column) else column).reshape(points.shape)


def distance_to_line(points: np.ndarray, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance from each of `points` [N, n] to the polyline `line` [M, n].

    Also return the fractional index of the nearest place on the polyline.
    """
    steps, offsets = line[1:] - line[:-1], points[:, None] - line[:-1]
    shares = np.minimum(np.maximum(dot(offsets, steps) / np.maximum(dot(steps, steps), 1e-18), 0), 1)
    distances = length(offsets - shares[..., None] * steps)
    rows, nearest = np.arange(len(points)), distances.argmin(1)
    return distances[rows, nearest], nearest + shares[rows, nearest]
