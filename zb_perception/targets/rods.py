"""From a band in the image to a cylinder in space."""

import numpy as np

from zb_perception.targets.edges import Band
from zb_perception.targets.fitting import robust_line
from zb_perception.targets.scene import Scene
from zb_perception.targets.target import RefusedError, Rod
from zb_perception.vectors import across, length, unit

_SHARES = np.linspace(0, 1, 32)
# Depth is read on three lines along the band, where on average the bark is this share of a radius before the axis.
_LINES, _BULGE = np.array([-0.2, 0, 0.2]), 0.944
_STEEPEST = np.cos(np.radians(25))


def depth_tolerance(depth_m: float) -> float:
    """Beyond this, two readings are not of one surface. A stereo camera's noise grows with the square of the range."""
    return 0.0015 + 0.009 * depth_m**2


def rod_at(scene: Scene, band: Band, depths: np.ndarray, bulge: float = 0) -> Rod:
    """The cylinder that shows as `band`, if its surface has `depths` at the band's ends."""
    middle = (band.start + band.end) / 2
    start, end, ray, edge = scene.camera.rays(
        np.array([band.start, band.end, middle, middle + band.width / 2 * band.normal])
    )
    axis, surface = unit(end * depths[1] - start * depths[0]), ray * 2 / (1 / depths).sum()
    # The edge's ray is tangent to the cylinder.
    inwards = unit(across(surface, axis))
    sine = length(across(unit(across(edge, axis)), inwards))
    radius = float(surface @ inwards * sine / (1 - bulge * sine))
    return Rod(surface + bulge * radius * inwards, axis, radius)


def _stands_out(scene: Scene, band: Band, bark_m: np.ndarray, radius: float) -> bool:
    """Where a camera loses a twig, or its depth is out of register, the readings are of whatever lies behind."""
    beside = scene.depth_at(band.grid(_SHARES, np.array([-1, 1]) * (band.width / 2 + 1.5 * scene.slack_px)))
    return bool(np.count_nonzero(np.abs(beside - bark_m[:, None]) > 0.5 * radius + 0.001) > 0.25 * beside.size)


def measure_rod(scene: Scene, index: int, band: Band) -> Rod:
    """Inverse depth is linear along the image of a straight line, and a stereo camera's noise is even in it."""
    pixels = band.grid(_SHARES, _LINES * band.width)
    own, depths = scene.covers(index, pixels), scene.depth_at(pixels)
    read = own & (depths < np.inf)
    if read.sum() < max(0.3 * own.sum(), 15):
        raise RefusedError("poor_depth")
    shares, inverse = _SHARES[read.nonzero()[0]], 1 / depths[read].astype(float)
    typical = 1 / np.sort(inverse)[len(inverse) // 2]
    tolerance = depth_tolerance(typical) + 0.04 * band.width * typical / scene.camera.fx
    intercept, slope, inliers = robust_line(shares, inverse, tolerance / typical**2)
    shares, errors = shares[inliers], (inverse - intercept - slope * shares)[inliers] * typical**2
    if len(shares) < 0.55 * len(inliers) or shares[-1] - shares[0] < 0.4 or min(intercept, intercept + slope) <= 0:
        raise RefusedError("poor_depth")
    bark_m = 1 / (intercept + slope * _SHARES)
    rod = rod_at(scene, band, bark_m[[0, -1]], _BULGE)
    if abs(rod.axis @ unit(rod.point)) > _STEEPEST or not _stands_out(scene, band, bark_m, rod.radius):
        raise RefusedError("poor_depth")
    # The error of the line at its end. Neighbouring readings share theirs, so a third of them count.
    leverage = 1 / (1 - shares.sum() ** 2 / shares.dot(shares) / len(shares))
    return rod._replace(depth_error=float((errors.dot(errors) * leverage * 3) ** 0.5 / len(shares)))
