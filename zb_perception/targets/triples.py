"""Single vectors in space, as tuples: these are quicker than arrays in Python, and need no memory in kernels."""

import math

import numpy as np

from zb_perception.targets.compiled import inner

Vec = tuple[float, float, float]


def vec(values: np.ndarray) -> Vec:
    x, y, z = values.tolist()
    return x, y, z


@inner
def row(table: np.ndarray, index: int) -> Vec:
    return np.float64(table[index, 0]), np.float64(table[index, 1]), np.float64(table[index, 2])


@inner
def along(start: Vec, way: Vec, times: float) -> Vec:
    return start[0] + times * way[0], start[1] + times * way[1], start[2] + times * way[2]


@inner
def minus(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inner
def scaled(a: Vec, times: float) -> Vec:
    return a[0] * times, a[1] * times, a[2] * times


@inner
def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def length(a: Vec) -> float:
    return math.sqrt(dot(a, a))


@inner
def unit(a: Vec) -> Vec:
    return scaled(a, 1 / max(length(a), 1e-12))


@inner
def across(a: Vec, axis: Vec) -> Vec:
    """What is left of `a` without its part along the unit vector `axis`."""
    return along(a, axis, -dot(a, axis))


def degrees_between(a: Vec, b: Vec) -> float:
    return math.degrees(math.acos(min(max(dot(unit(a), unit(b)), -1), 1)))


@inner
def turned(rotation: np.ndarray, a: Vec) -> Vec:
    return dot(row(rotation, 0), a), dot(row(rotation, 1), a), dot(row(rotation, 2), a)
