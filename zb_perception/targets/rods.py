"""From a band in the image to a cylinder in space."""

import math

import numpy as np

from zb_perception.targets.compiled import inner, kernel
from zb_perception.targets.edges import Band, normal
from zb_perception.targets.fitting import robust_line, sort
from zb_perception.targets.layers import Layers, covers, depth_at
from zb_perception.targets.scene import Scene
from zb_perception.targets.target import RefusedError, Rod
from zb_perception.targets.triples import across, along, dot, length, minus, scaled, unit

_ROWS = 32
# Depth is read on three lines along the band, where on average the bark is this share of a radius before the axis.
_LINES, _BULGE = (-0.2, 0.0, 0.2), 0.944
_STEEPEST = math.cos(math.radians(25))


@inner
def depth_tolerance(depth_m: float) -> float:
    """Beyond this, two readings are not of one surface. A stereo camera's noise grows with the square of the range."""
    return 0.0015 + 0.009 * depth_m**2


def rod_at(scene: Scene, band: Band, start_m: float, end_m: float, bulge: float = 0, depth_error: float = 0.0) -> Rod:
    """The cylinder that shows as `band`, if its surface has these depths at the band's ends."""
    middle = (band.start + band.end) / 2
    start, end, ray, edge = scene.rays(band.start, band.end, middle, middle + band.width / 2 * normal(band))
    axis, surface = unit(minus(scaled(end, end_m), scaled(start, start_m))), scaled(ray, 2 / (1 / start_m + 1 / end_m))
    # The edge's ray is tangent to the cylinder.
    inwards = unit(across(surface, axis))
    sine = length(across(unit(across(edge, axis)), inwards))
    radius = dot(surface, inwards) * sine / (1 - bulge * sine)
    return Rod(along(surface, inwards, bulge * radius), axis, radius, depth_error)


@kernel
def _stands_out(layers: Layers, band: Band, start_m: float, end_m: float, radius: float) -> bool:
    """Where a camera loses a twig, or its depth is out of register, the readings are of whatever lies behind."""
    aside, apart = (band.width / 2 + 1.5 * layers.slack_px) * normal(band), 0
    for line in range(_ROWS):
        share = line / (_ROWS - 1)
        middle, bark_m = band.start + share * (band.end - band.start), 1 / ((1 - share) / start_m + share / end_m)
        for beside in (middle - aside, middle + aside):
            apart += abs(depth_at(layers, beside) - bark_m) > 0.5 * radius + 0.001
    return apart > 0.25 * 2 * _ROWS


@kernel
def _bark(layers: Layers, index: int, band: Band) -> tuple[float, float, float]:
    """The depths at the band's ends and their error, or NaN.

    Inverse depth is linear along the image of a straight line, and a stereo camera's noise is even in it.
    """
    shares, inverse, depths = np.empty(3 * _ROWS), np.empty(3 * _ROWS), np.empty(3 * _ROWS)
    aside, own, read = band.width * normal(band), 0, 0
    for line in range(_ROWS):
        for offset in _LINES:
            share = line / (_ROWS - 1)
            pixel = band.start + share * (band.end - band.start) + offset * aside
            if covers(layers, index, pixel):
                depths[read] = depth_at(layers, pixel)
                shares[read], inverse[read] = share, 1 / depths[read]
                own, read = own + 1, read + (depths[read] < math.inf)
    if read < max(0.3 * own, 15.0):
        return math.nan, math.nan, math.nan
    sort(depths[:read])
    typical = depths[(read - 1) // 2]
    tolerance = depth_tolerance(typical) + 0.04 * band.width * typical / layers.fx
    intercept, slope, kept = robust_line(shares[:read], inverse[:read], tolerance / typical**2)
    if kept < 0.55 * read or shares[kept - 1] - shares[0] < 0.4 or min(intercept, intercept + slope) <= 0:
        return math.nan, math.nan, math.nan
    total = squares = errors = 0.0
    for number in range(kept):
        total, squares = total + shares[number], squares + shares[number] ** 2
        errors += ((inverse[number] - intercept - slope * shares[number]) * typical**2) ** 2
    # The error of the line at its end. Neighbouring readings share theirs, so a third of them count.
    leverage = 1 / (1 - total**2 / squares / kept)
    return 1 / intercept, 1 / (intercept + slope), math.sqrt(errors * leverage * 3) / kept


def measure_rod(scene: Scene, index: int, band: Band) -> Rod:
    start_m, end_m, error = _bark(scene.layers, index, band)
    if math.isnan(start_m):
        raise RefusedError("poor_depth")
    rod = rod_at(scene, band, start_m, end_m, _BULGE, error)
    steep = abs(dot(rod.axis, unit(rod.point))) > _STEEPEST
    if steep or not _stands_out(scene.layers, band, start_m, end_m, rod.radius):
        raise RefusedError("poor_depth")
    return rod
