"""Reading the depth and the colour of a cluster's mask."""

import math
from typing import NamedTuple

import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.compiled import Image, Pixels, Table, Table32, kernel
from zb_perception.targets._kernels.fitting import median
from zb_perception.targets._kernels.layers import Layers, depth_at, heading, sees

_RIM_POINTS = 32


class Outline(NamedTuple):
    """An ellipse: its centre, its matrix and its radii, in pixels."""

    middle: complex
    xx: float
    xy: float
    yy: float
    short: float
    long: float


@kernel
def readings(layers: Layers, cells: Pixels, step: int, corner: complex, outline: Outline) -> np.ndarray:
    """Return rows of depth, x, y and squared radius in the outline, for a mask's pixels as `mask_pixels` gives them.

    The rim is left out, since the depth of whatever is beside the cluster bleeds over it.
    """
    middle, xx, xy, yy, short, _ = outline
    rows, count = np.empty((len(cells), 4)), 0
    for index in range(len(cells)):
        pixel = corner + step * complex(cells[index, 0], cells[index, 1])
        x, y = (pixel - middle).real, (pixel - middle).imag
        square = (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy)
        rows[count, 0], rows[count, 1], rows[count, 2], rows[count, 3] = (
            depth_at(layers, pixel),
            pixel.real,
            pixel.imag,
            square,
        )
        count += math.sqrt(square) < 1 - layers.slack_px / short
    return rows[:count]


@kernel
def narrowest_spread(rows: Table) -> float:
    """Return the variance of the places of `readings`, in the direction in which that is least."""
    count, total, squares, lengths = len(rows), 0j, 0j, 0.0
    if count < 2:
        return 0.0
    for index in range(count):
        pixel = complex(rows[index, 1], rows[index, 2])
        total, squares, lengths = total + pixel, squares + pixel * pixel, lengths + pixel.real**2 + pixel.imag**2
    return (lengths - abs(total) ** 2 / count - abs(squares - total * total * (1 / count))) / (2 * count - 2)


@kernel
def contrast(grey: Table32, blurred: Table32, rows: Table, corner: complex, step: int) -> float:
    """Return the median share by which a grid of `step` pixels differs from its blurred self, at `readings`."""
    shares = np.empty(len(rows))
    for index in range(len(rows)):
        y, x = int(rows[index, 2] - corner.imag) // step, int(rows[index, 1] - corner.real) // step
        shares[index] = abs(grey[y, x] - blurred[y, x]) / (blurred[y, x] + limits.RIDGE_CONTRAST)
    return median(shares)


@kernel
def redness(rgb: Image, rows: Table) -> float:
    """Return the median of (red - green) / (red + green) at `readings`, or NaN. A ratio outlasts any exposure."""
    ratios, count = np.empty(len(rows)), 0
    for index in range(len(rows)):
        y, x = int(rows[index, 2]), int(rows[index, 1])
        red, green = float(rgb[y, x, 0]), float(rgb[y, x, 1])
        # Noise decides the colour of what is nearly black, and a channel that has burnt out has lost it.
        if red + green > 4 * limits.RIDGE_CONTRAST and max(red, green) < 255 - limits.RIDGE_CONTRAST:
            ratios[count] = (red - green) / (red + green)
            count += 1
    return median(ratios[:count]) if count >= limits.MIN_MASK_PIXELS else math.nan


@kernel
def hidden_share(layers: Layers, outline: Outline, front_m: float) -> float:
    """Return how much of what lies just around the outline is before the cluster, and may hide more of it."""
    first, hidden = complex(outline.xx, outline.xy) * (1 / math.sqrt(outline.xx)), 0
    second = 1j * math.sqrt(outline.yy - first.imag**2)
    for number in range(_RIM_POINTS):
        angle = 2 * math.pi * number / _RIM_POINTS
        rim = math.cos(angle) * first + math.sin(angle) * second
        pixel = outline.middle + rim + 2 * layers.slack_px * heading(rim)
        hidden += depth_at(layers, pixel) < front_m or not sees(layers, pixel)
    return hidden / _RIM_POINTS
