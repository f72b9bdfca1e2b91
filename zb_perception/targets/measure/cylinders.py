"""From a stretch of a branch's mask to a cylinder in space."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels import bark, edges
from zb_perception.targets._kernels.edges import Band, normal
from zb_perception.targets._kernels.layers import heading
from zb_perception.targets._kernels.vec3 import Cylinder, across, along, dot, length, minus, scaled, unit
from zb_perception.targets.measure.centre_line import CentreLine
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.target import RefusedError


class Stretch(NamedTuple):
    """A straight stretch of wood, in space and in the image. The cylinder's point is at the band's middle."""

    cylinder: Cylinder
    band: Band
    depths_m: tuple[float, float]
    """Of the bark at the band's ends."""

    def offset_px(self, scene: Scene, index: int) -> float:
        """Return how many pixels the depth readings of instance `index` lie beside its colour image."""
        tolerance_m = self.cylinder.radius + 2 * scene.sensor.tolerance(self.cylinder.point[2])
        return abs(bark.depth_offset(scene.layers, index, self.band, *self.depths_m, tolerance_m))


def _between(band: Band, left_start: float, left_end: float, right_start: float, right_end: float) -> Band:
    """Return the band whose edges lie at these offsets from this one's start and end."""
    aside = normal(band)
    start, end = band.start + (left_start + right_start) / 2 * aside, band.end + (left_end + right_end) / 2 * aside
    slant = abs((heading(end - start) * aside.conjugate()).imag)
    return Band(start, end, (right_start - left_start + right_end - left_end) / 2 * slant)


def _sharpened(rgb: np.ndarray, band: Band, slack_px: float) -> Band:
    """Move each edge to the straight line near it along which the colour changes most."""
    reach = limits.EDGE_SEARCH_SLACKS * (slack_px + math.sqrt(band.width) / 2)
    half, aside = int(band.width / 2 + reach + 3), normal(band)
    # The band runs down the middle column of the strip.
    columns = aside, (band.end - band.start) / (edges.ROWS - 1), band.start - half * aside
    matrix = np.array([[value.real for value in columns], [value.imag for value in columns]])
    strip = cv2.warpAffine(rgb, matrix, (2 * half + 1, edges.ROWS), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return _between(band, *edges.colour_edges(strip, band.width, reach))


def _fit_band(scene: Scene, index: int, line: CentreLine, first: float, last: float) -> Band:
    first, last = max(first, 0), min(last, line.length)
    # The slices at a mask's end are cut aslant, so the direction is taken further in.
    near, far = line.at(first + (last - first) / 4), line.at(last - (last - first) / 8)
    guess = Band(near - 2 * (far - near) / 5, far + (far - near) / 5, line.width(first, last))
    left, right = (edges.mask_edge(scene.layers, index, guess, side) for side in (-1, 1))
    if not (last - first > guess.width and right[0] > left[0] and right[1] > left[1]):
        raise RefusedError("base_hidden")
    band = _between(guess, *left, *right)
    return band if scene.rgb is None else _sharpened(scene.rgb, band, scene.slack_px)


def _cylinder(scene: Scene, band: Band, start_m: float, end_m: float, bulge: float, depth_error: float) -> Cylinder:
    """Return the cylinder that shows as `band`, if its surface has these depths at the band's ends."""
    middle = (band.start + band.end) / 2
    start, end, ray, edge = scene.rays(band.start, band.end, middle, middle + band.width / 2 * normal(band))
    axis, surface = unit(minus(scaled(end, end_m), scaled(start, start_m))), scaled(ray, 2 / (1 / start_m + 1 / end_m))
    # The edge's ray is tangent to the cylinder.
    inwards = unit(across(surface, axis))
    sine = length(across(unit(across(edge, axis)), inwards))
    radius = dot(surface, inwards) * sine / (1 - bulge * sine)
    return Cylinder(along(surface, inwards, bulge * radius), axis, radius, depth_error)


def stretch_px(scene: Scene, width_px: float, depth_m: float) -> float:
    """Return the length in pixels over which wood of this width and depth is measured."""
    straight_px = limits.STRETCH_M * scene.camera.fx / depth_m
    return max(straight_px, limits.STRETCH_WIDTHS * width_px, limits.STRETCH_SLACKS * scene.slack_px)


def measure_stretch(
    scene: Scene, index: int, line: CentreLine, first: float, last: float, flat_m: float = 0
) -> Stretch:
    """Measure an instance between two arcs of its centre line. A scene with no depth lies flat at `flat_m`.

    Raise `RefusedError` if its edges or its depth do not show.
    """
    band = _fit_band(scene, index, line, first, last)
    if scene.flat:
        return Stretch(_cylinder(scene, band, flat_m, flat_m, 0, 0.0), band, (flat_m, flat_m))
    noise = limits.SIGMAS * limits.DISPARITY_NOISE_PX / scene.sensor.focal_baseline
    start_m, end_m, scatter = bark.bark_depths(scene.layers, index, band, noise)
    if math.isnan(start_m):
        raise RefusedError("poor_depth")
    error = math.hypot(scatter * start_m * end_m, scene.sensor.bias((start_m + end_m) / 2))
    cylinder = _cylinder(scene, band, start_m, end_m, bark.BULGE, error)
    if abs(dot(cylinder.axis, unit(cylinder.point))) > math.cos(math.radians(limits.MIN_VIEW_DEGREES)):
        raise RefusedError("poor_depth")
    return Stretch(cylinder, band, (start_m, end_m))
