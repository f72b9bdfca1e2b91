"""Single vectors in space, as tuples: these are quicker than arrays in Python, and need no memory in kernels."""

import math
from typing import NamedTuple

import numpy as np

from zb_perception.targets._kernels.compiled import inner

Vec3 = tuple[float, float, float]


def vec3(values: np.ndarray) -> Vec3:
    x, y, z = values.tolist()
    return x, y, z


@inner
def row(table: np.ndarray, index: int) -> Vec3:
    return np.float64(table[index, 0]), np.float64(table[index, 1]), np.float64(table[index, 2])


@inner
def along(start: Vec3, way: Vec3, times: float) -> Vec3:
    return start[0] + times * way[0], start[1] + times * way[1], start[2] + times * way[2]


@inner
def minus(a: Vec3, b: Vec3) -> Vec3:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inner
def scaled(a: Vec3, times: float) -> Vec3:
    return a[0] * times, a[1] * times, a[2] * times


@inner
def dot(a: Vec3, b: Vec3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vec3, b: Vec3) -> Vec3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def length(a: Vec3) -> float:
    return math.sqrt(dot(a, a))


@inner
def unit(a: Vec3) -> Vec3:
    return scaled(a, 1 / max(length(a), 1e-12))


@inner
def across(a: Vec3, axis: Vec3) -> Vec3:
    """What is left of `a` without its part along the unit vector `axis`."""
    return along(a, axis, -dot(a, axis))


def degrees_between(a: Vec3, b: Vec3) -> float:
    return math.degrees(math.acos(min(max(dot(unit(a), unit(b)), -1), 1)))


@inner
def turned(rotation: np.ndarray, a: Vec3) -> Vec3:
    return dot(row(rotation, 0), a), dot(row(rotation, 1), a), dot(row(rotation, 2), a)


class Cylinder(NamedTuple):
    """A straight stretch of wood, in metres. With a zero axis it is a ball."""

    point: Vec3
    axis: Vec3
    radius: float
    depth_error: float = 0.0
    """The deviation of its point along the line of sight."""

    def at(self, distance: float) -> Vec3:
        """Return the point that far along its axis."""
        return along(self.point, self.axis, distance)

    def transformed(self, matrix: np.ndarray) -> "Cylinder":
        """Return it in another frame. `matrix` is new_from_old, 4x4."""
        point, axis = np.array([(*self.point, 1), (*self.axis, 0)]).dot(matrix[:3].T).tolist()
        return Cylinder(tuple(point), tuple(axis), self.radius, self.depth_error)


@inner
def above_bark(cylinder: Cylinder, point: Vec3) -> float:
    return length(across(minus(point, cylinder.point), cylinder.axis)) - cylinder.radius
