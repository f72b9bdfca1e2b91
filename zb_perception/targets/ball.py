"""A cluster as a ball of berries, through which the background shows."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.instances import MaskCrop
from zb_perception.targets.centre_line import mask_pixels
from zb_perception.targets.compiled import Pixels, inner, kernel
from zb_perception.targets.fitting import sort
from zb_perception.targets.layers import Layers, depth_at, heading, sees
from zb_perception.targets.scene import Scene
from zb_perception.targets.target import RefusedError
from zb_perception.targets.triples import Vec, length, scaled

_SAMPLES, _LEAST_READINGS, _RIM_POINTS = 600, 12, 32
_RADII = 0.008, 0.2


class _Outline(NamedTuple):
    """An ellipse: its centre, its matrix and its radii, in pixels."""

    middle: complex
    xx: float
    xy: float
    yy: float
    short: float
    long: float


class Ball(NamedTuple):
    centre: Vec
    shape: np.ndarray
    """The matrix of the ellipsoid, whose eigenvalues are its squared radii."""
    radius: float
    hidden: float
    """The share of its outline."""


def _outline(crop: MaskCrop) -> _Outline:
    """Of the mask's convex hull, which leaves do not bite into."""
    pieces = cv2.findContours(
        crop.pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(crop.x, crop.y)
    )[0]
    moments = cv2.moments(cv2.convexHull(np.concatenate(pieces)))
    if (area := moments["m00"]) < _LEAST_READINGS:
        raise RefusedError("poor_depth")
    xx, xy, yy = (4 * moments[name] / area for name in ("mu20", "mu11", "mu02"))
    mean, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    radii = math.sqrt(max(mean - spread, 1e-9)), math.sqrt(mean + spread)
    return _Outline(complex(moments["m10"], moments["m01"]) / area, xx, xy, yy, *radii)


@inner
def _nearest_layer(ordered: np.ndarray, radians: float) -> float:
    """The front of the nearest layer, as deep as the cluster is wide, that holds a fair share of the readings."""
    counts, behind, most = np.empty(len(ordered)), 0, 0.0
    for index in range(len(ordered)):
        while behind < len(ordered) and ordered[behind] < ordered[index] * (1 + 1.5 * radians):
            behind += 1
        counts[index] = behind - index
        most = max(most, counts[index])
    first = 0
    while counts[first] < 0.25 * most:
        first += 1
    front = first
    for index in range(first, len(ordered)):
        if ordered[index] <= ordered[first] * (1 + 1.5 * radians) and counts[index] > counts[front]:
            front = index
    return ordered[front]


@kernel
def _centre_depth(layers: Layers, cells: Pixels, step: int, corner: complex, outline: _Outline, ray: float) -> float:
    """From a mask's pixels, as `mask_pixels` gives them, and the length of the middle's ray. NaN if it is unclear."""
    middle, xx, xy, yy, short, long = outline
    readings, values, inside, read, inner_sum = np.empty((len(cells), 4)), np.empty(len(cells)), 0, 0, 0j
    for index in range(len(cells)):
        offset = corner + step * complex(cells[index, 0], cells[index, 1]) - middle
        x, y = offset.real, offset.imag
        square = (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy)
        # The depth of whatever is beside the cluster bleeds over its edge.
        if math.sqrt(square) < 1 - layers.slack_px / short:
            values[read] = depth_at(layers, middle + offset)
            readings[read, 0], readings[read, 1], readings[read, 2], readings[read, 3] = values[read], x, y, square
            inside, read, inner_sum = inside + 1, read + (values[read] < math.inf), inner_sum + offset
    if read < _LEAST_READINGS or read < 0.15 * inside:
        return math.nan
    radians = min(short / layers.fx, 0.5)
    sort(values[:read])
    front, sine, berries, berry_sum = _nearest_layer(values[:read], radians), radians / ray, 0, 0j
    for index in range(read):
        if front * (1 - 0.3 * radians) <= readings[index, 0] <= front * (1 + 2 * radians):
            # Each reading says where the centre is if its berry is on the surface. Those from within say too far.
            slant = 1 + readings[index, 3] * sine**2
            values[berries] = readings[index, 0] * slant / (1 - math.sqrt(1 - slant * (1 - sine**2)))
            berries, berry_sum = berries + 1, berry_sum + complex(readings[index, 1], readings[index, 2])
    # A layer that keeps to one side of the mask is a leaf before the cluster.
    if abs(berry_sum * (1 / berries) - inner_sum * (1 / inside)) > 0.35 * (short + long) / 2:
        return math.nan
    sort(values[:berries])
    place = 0.16 * (berries - 1)
    below = int(place)
    return values[below] + (place - below) * (values[min(below + 1, berries - 1)] - values[below])


@kernel
def _hidden_share(layers: Layers, outline: _Outline, front_m: float) -> float:
    """How much of what lies just around the outline is before the cluster, and may hide more of it."""
    first, hidden = complex(outline.xx, outline.xy) * (1 / math.sqrt(outline.xx)), 0
    second = 1j * math.sqrt(outline.yy - first.imag**2)
    for number in range(_RIM_POINTS):
        angle = 2 * math.pi * number / _RIM_POINTS
        rim = math.cos(angle) * first + math.sin(angle) * second
        pixel = outline.middle + rim + 2 * layers.slack_px * heading(rim)
        hidden += depth_at(layers, pixel) < front_m or not sees(layers, pixel)
    return hidden / _RIM_POINTS


def measure_ball(scene: Scene, index: int) -> Ball:
    crop = scene.instances.crops[index]
    cells, step = mask_pixels(crop, _SAMPLES)
    if len(cells) < _LEAST_READINGS:
        raise RefusedError("partly_hidden")
    middle, xx, xy, yy, short, long = outline = _outline(crop)
    (ray,) = scene.rays(middle)
    depth_m = _centre_depth(scene.layers, cells, step, complex(crop.x, crop.y), outline, length(ray))
    metres = depth_m / scene.camera.fx
    if not (short * metres >= _RADII[0] and long * metres <= _RADII[1]):
        raise RefusedError("poor_depth")
    shape = np.array([[xx, xy, 0], [xy, yy, 0], [0, 0, short**2]]) * metres**2
    hidden = _hidden_share(scene.layers, outline, depth_m - 0.8 * short * metres)
    return Ball(scaled(ray, depth_m), shape, math.sqrt((xx + yy + short**2) / 3) * metres, hidden)
