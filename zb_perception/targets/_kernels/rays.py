"""Casting a frame's rays through the space that the tool sweeps."""

import math
from typing import NamedTuple

import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.compiled import Bytes, Rays, Table, Table32, inner, kernel
from zb_perception.targets._kernels.vec3 import Cylinder, Vec3, above_bark, row, scaled, turned

MEASURED, HOLE, LINE, OCCLUDED, OCCUPIED = range(5)
"""What is known along a ray. The first three are a cell's, and the last two depend on the sweep."""
OWN, CROSSED = 1, 2
"""A cell of the target's own wood or berries, and one in which something unplaced crosses them."""


class Sweep(NamedTuple):
    """The space that the tool takes on its way in, in the target's frame: a cylinder, and before it the jaws' box."""

    radius: float
    body_from: float
    body_to: float
    half_thickness: float
    half_opening: float
    jaws_to: float
    own_margin: float
    """How far into the body the target's own wood, thorns or berries may seem to reach."""


@inner
def _slab(start: float, step: float, low: float, high: float) -> tuple[float, float]:
    first, second = (low - start) / (step + 1e-12), (high - start) / (step + 1e-12)
    return min(first, second), max(first, second)


@inner
def _through_body(start: Vec3, step: Vec3, sweep: Sweep, margin: float) -> tuple[float, float]:
    a, b = step[0] ** 2 + step[1] ** 2 + 1e-12, start[0] * step[0] + start[1] * step[1]
    square = b * b - a * (start[0] ** 2 + start[1] ** 2 - max(sweep.radius - margin, 0.0) ** 2)
    if square <= 0:
        return math.inf, -math.inf
    enters, leaves = _slab(start[2], step[2], sweep.body_from, sweep.body_to - margin)
    return max(enters, (-b - math.sqrt(square)) / a), min(leaves, (-b + math.sqrt(square)) / a)


@inner
def _through_jaws(start: Vec3, step: Vec3, sweep: Sweep) -> tuple[float, float]:
    x = _slab(start[0], step[0], -sweep.half_thickness, sweep.half_thickness)
    y = _slab(start[1], step[1], -sweep.half_opening, sweep.half_opening)
    z = _slab(start[2], step[2], sweep.body_to, sweep.jaws_to)
    return max(x[0], y[0], z[0]), min(x[1], y[1], z[1])


@inner
def _through_tool(to_target: np.ndarray, ray: Vec3, sweep: Sweep, is_own: bool) -> tuple[float, float]:
    """Return the depths at which a ray enters and leaves the sweep. The target's own wood belongs between the jaws."""
    start, step = (to_target[0, 3], to_target[1, 3], to_target[2, 3]), turned(to_target, ray)
    enters, leaves = _through_body(start, step, sweep, sweep.own_margin * is_own)
    first, last = (0.0, 0.0) if is_own else _through_jaws(start, step, sweep)
    if first >= last:
        return enters, leaves
    return (min(enters, first), max(leaves, last)) if enters < leaves else (first, last)


@kernel
def spans(rays: Rays, to_target: Table, sweep: Sweep) -> np.ndarray:
    """Return the depths [2, H, W] at which each ray enters and leaves a sweep, or 0 if it does not cross it."""
    found = np.zeros((2, rays.shape[0], rays.shape[1]), np.float32)
    for y in range(rays.shape[0]):
        for x in range(rays.shape[1]):
            enters, leaves = _through_tool(to_target, (float(rays[y, x, 0]), float(rays[y, x, 1]), 1.0), sweep, False)
            if leaves > max(enters, 0.0):
                found[0, y, x], found[1, y, x] = enters, leaves
    return found


@kernel
def cast(
    rays: Rays,
    depth_m: Table32,
    kinds: Bytes,
    own: Bytes,
    to_target: Table,
    sweep: Sweep,
    end_m: float,
    tolerance_m: float,
) -> np.ndarray:
    """Return a row for each ray that does not show its part of the sweep to be free, until enough show it occupied.

    A row is the ray's x and y at a depth of 1, the depths at which it enters and leaves, and what is known along it.
    `to_target` is target_from_camera, and all of the sweep is nearer than `end_m`. `own` marks cells as OWN or CROSSED.
    """
    rows, count, occupied = np.empty((depth_m.size, 5)), 0, 0
    for y in range(depth_m.shape[0]):
        for x in range(depth_m.shape[1]):
            depth, kind, is_own = depth_m[y, x], int(kinds[y, x]), own[y, x] == OWN
            if kind == MEASURED and depth > end_m + tolerance_m and own[y, x] != CROSSED:
                continue
            ray = float(rays[y, x, 0]), float(rays[y, x, 1]), 1.0
            enters, leaves = _through_tool(to_target, ray, sweep, is_own)
            if enters >= leaves or (is_own and kind != MEASURED):
                continue
            if own[y, x] == CROSSED:
                kind = LINE
            elif kind == HOLE and leaves + tolerance_m < depth < math.inf:
                kind = MEASURED
            elif kind != HOLE and depth < leaves + tolerance_m * (not is_own):
                kind = OCCUPIED if depth > enters - limits.THICKNESS_M or not depth else OCCLUDED
            rows[count, 0], rows[count, 1], rows[count, 2], rows[count, 3] = ray[0], ray[1], enters, leaves
            rows[count, 4] = kind
            count, occupied = count + (kind != MEASURED), occupied + (kind == OCCUPIED)
        if occupied >= limits.SPECK_CELLS:
            break
    return rows[:count]


@kernel
def heights(rays: Rays, depth_m: Table32, cylinders: Table, farthest_m: float) -> np.ndarray:
    """Return how far each cell's reading is above the nearest bark, or infinity if it has none within `farthest_m`.

    A cylinder is a row of point, axis and radius.
    """
    found = np.empty(depth_m.shape, np.float32)
    found.fill(math.inf)
    for number in range(len(cylinders)):
        axis = cylinders[number, 3], cylinders[number, 4], cylinders[number, 5]
        cylinder = Cylinder(row(cylinders, number), axis, cylinders[number, 6], 0.0)
        for y in range(depth_m.shape[0]):
            for x in range(depth_m.shape[1]):
                if depth_m[y, x] < farthest_m:
                    point = scaled((float(rays[y, x, 0]), float(rays[y, x, 1]), 1.0), float(depth_m[y, x]))
                    found[y, x] = min(found[y, x], above_bark(cylinder, point))
    return found
