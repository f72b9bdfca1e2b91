"""Reading the depth of a straight stretch of wood."""

import math

import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.compiled import inner, kernel
from zb_perception.targets._kernels.edges import Band, normal
from zb_perception.targets._kernels.fitting import robust_line, sort
from zb_perception.targets._kernels.layers import Layers, covers, depth_at, instance_at

_ROWS, _LINES = 40, (-0.2, 0.0, 0.2)
BULGE = 0.944
"""On those three lines along a band, the bark is on average this share of a radius before the axis."""


@inner
def _is_background(layers: Layers, middle: complex, aside: complex, inverse: float, tolerance: float) -> bool:
    """Return whether the depth beside the wood is the same. A matcher that loses a twig reads what lies behind it."""
    same = other = 0
    for pixel in (middle - aside, middle + aside):
        depth_m = depth_at(layers, pixel)
        if depth_m < math.inf and instance_at(layers, pixel) < 0:
            alike = abs(1 / depth_m - inverse) < tolerance
            same, other = same + alike, other + (not alike)
    return same > other


@kernel
def bark_depths(layers: Layers, index: int, band: Band, noise: float) -> tuple[float, float, float]:
    """Return the depths of the bark at the band's ends, and the error of their inverse at its start, or NaN.

    Inverse depth is linear along the image of a straight line. `noise` is a reading's tolerance in it.
    """
    shares, inverse, ordered = np.empty(3 * _ROWS), np.empty(3 * _ROWS), np.empty(3 * _ROWS)
    across, own, read = normal(band), 0, 0
    aside = (band.width / 2 + 1.5 * limits.BLEED_SLACKS * layers.slack_px) * across
    for line in range(_ROWS):
        middle = band.start + line / (_ROWS - 1) * (band.end - band.start)
        for offset in _LINES:
            pixel = middle + offset * band.width * across
            if covers(layers, index, pixel):
                value = 1 / depth_at(layers, pixel)
                shares[read], inverse[read], ordered[read] = line / (_ROWS - 1), value, value
                own, read = own + 1, read + (value > 0 and not _is_background(layers, middle, aside, value, noise))
    needed = limits.MIN_READ_SHARE * max(own, _ROWS)
    if read < needed:
        return math.nan, math.nan, math.nan
    # Where the matcher half loses a twig, its readings trail off towards the background.
    sort(ordered[:read])
    typical, front = ordered[read - 1 - int(needed / 2)], 0
    for number in range(read):
        shares[front], inverse[front] = shares[number], inverse[number]
        front += inverse[number] > limits.MIN_GIRTH_RATIO * typical
    read = front
    roughness = limits.SIGMAS * limits.DEPTH_FLOOR_M * typical**2 + (1 - BULGE) * band.width / layers.fx * typical
    intercept, slope, kept = robust_line(shares[:read], inverse[:read], noise + roughness)
    if kept < max(needed, read / 2) or min(intercept, intercept + slope) <= 0:
        return math.nan, math.nan, math.nan
    total = squares = errors = 0.0
    for number in range(kept):
        total, squares = total + shares[number], squares + shares[number] ** 2
        errors += (inverse[number] - intercept - slope * shares[number]) ** 2
    # Readings within one matching window share their error, so only those that are a window apart count.
    windows = abs(band.end - band.start) / (2 * limits.BLEED_SLACKS * layers.slack_px) * kept / (3 * _ROWS)
    leverage = 1 / max(1 - total**2 / squares / kept, 1e-9)
    return 1 / intercept, 1 / (intercept + slope), math.sqrt(errors / kept * leverage / max(windows, 1.0))


@kernel
def depth_offset(layers: Layers, index: int, band: Band, start_m: float, end_m: float, tolerance_m: float) -> float:
    """Return how many pixels the readings of this wood lie beside its band, or 0 if other wood is too near."""
    offsets, rows, across = np.empty(_ROWS), 0, normal(band)
    reach = int(band.width / 2 + 4 * limits.MAX_OFFSET_SLACKS * layers.slack_px)
    for line in range(_ROWS):
        share = line / (_ROWS - 1)
        middle, bark_m = band.start + share * (band.end - band.start), 1 / ((1 - share) / start_m + share / end_m)
        first, last, alone = reach, -reach, True
        for step in range(-reach, reach + 1):
            if abs(depth_at(layers, middle + step * across) - bark_m) < tolerance_m:
                first, last = min(first, step), max(last, step)
            other = instance_at(layers, middle + step * across)
            alone &= other < 0 or other == index
        offsets[rows] = (first + last) / 2
        rows += alone and -reach < first <= last < reach
    sort(offsets[:rows])
    return offsets[rows // 2] if rows >= limits.MIN_READ_SHARE * _ROWS else 0.0
