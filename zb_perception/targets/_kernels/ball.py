"""Reading the depth of a cluster's mask."""

import math
from typing import NamedTuple

import numpy as np

from zb_perception.targets._kernels.compiled import Pixels, kernel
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
