"""A cluster as a ball of berries, through which the background shows."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.instances import MaskCrop
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels import ball
from zb_perception.targets._kernels.vec3 import Vec3, length, scaled
from zb_perception.targets.measure.centre_line import mask_pixels
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.target import RefusedError


class Ball(NamedTuple):
    """A cluster, in metres in the optical frame."""

    centre: Vec3
    shape: np.ndarray
    """The matrix of the ellipsoid, whose eigenvalues are its squared radii."""
    radius: float
    hidden: float
    """The share of its outline that is behind something, or outside the image."""
    redness: float
    """The berries' (red - green) / (red + green), or NaN with no colour image."""


def _outline(crop: MaskCrop) -> ball.Outline:
    """Return the ellipse of a mask's convex hull, which leaves do not bite into."""
    pixels, corner = crop.pixels.view(np.uint8), (crop.x, crop.y)
    pieces = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner)[0]
    moments = cv2.moments(cv2.convexHull(np.concatenate(pieces)))
    if (area := moments["m00"]) < limits.MIN_MASK_PIXELS:
        raise RefusedError("poor_depth")
    xx, xy, yy = (4 * moments[name] / area for name in ("mu20", "mu11", "mu02"))
    mean, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    radii = math.sqrt(max(mean - spread, 1e-9)), math.sqrt(mean + spread)
    return ball.Outline(complex(moments["m10"], moments["m01"]) / area, xx, xy, yy, *radii)


def _grain(rgb: np.ndarray, crop: MaskCrop, rows: np.ndarray, berry_px: float) -> float:
    """Return the usual contrast at the size of a berry about the readings `rows`, as a share of the brightness."""
    step, window = int(berry_px / 2) + 1, rgb[crop.window]
    grey = cv2.cvtColor(window[::step], cv2.COLOR_RGB2GRAY)[:, ::step].astype(np.float32)
    return ball.contrast(grey, cv2.GaussianBlur(grey, (0, 0), berry_px / step), rows, complex(crop.x, crop.y), step)


def _berries(
    scene: Scene, crop: MaskCrop, rows: np.ndarray, places: float, radians: float, farthest_m: float
) -> np.ndarray:
    """Return those of a mask's readings that are of its berries. Raise `RefusedError` if that is in doubt.

    `places` is how many rows a mask would give that fills its outline.
    """
    near = rows[rows[:, 0] < farthest_m]
    if len(near) < max(limits.MIN_MASK_PIXELS, limits.MIN_READ_SHARE * len(rows)):
        raise RefusedError("out_of_range" if np.isfinite(rows[:, 0]).sum() > len(rows) / 2 else "poor_depth")
    # The fullest layer that is as deep as the cluster is wide.
    near = near[np.argsort(near[:, 0])]
    ends = np.searchsorted(near[:, 0], near[:, 0] * (1 + 2 * radians))
    first = int((ends - np.arange(len(near))).argmax())
    layer = near[first : ends[first]]
    berry_px = limits.BERRY_M * scene.camera.fx / layer[0, 0]
    spread = min(ball.narrowest_spread(layer) / max(ball.narrowest_spread(rows), 1e-9), 1)
    grain = math.inf if scene.rgb is None else _grain(scene.rgb, crop, layer, berry_px)
    # A second layer is another cluster or a leaf. A small or narrow layer is of a twig, and a smooth one of a leaf.
    # The less of the mask it spans, the more it must look like berries.
    if (
        len(layer) < limits.MIN_LAYER_SHARE * len(near)
        or min(len(layer) / places, spread) < limits.MIN_COVER_SHARE
        or grain * spread < limits.MIN_GRAIN_SHARE
    ):
        raise RefusedError("ambiguous")
    return layer


def measure_ball(scene: Scene, index: int, farthest_m: float) -> Ball:
    """Measure the cluster of instance `index`. Readings beyond `farthest_m` are the background between its berries."""
    crop = scene.instances.crops[index]
    cells, step = mask_pixels(crop, 600)
    if len(cells) < limits.MIN_MASK_PIXELS:
        raise RefusedError("partly_hidden")
    middle, xx, xy, yy, short, long = outline = _outline(crop)
    (ray,), radians = scene.rays(middle), min(short / scene.camera.fx, 1 / 2)
    rows = ball.readings(scene.layers, cells, step, complex(crop.x, crop.y), outline)
    # If something covers the middle, its depth bleeds over the ring of berries that is left.
    if np.count_nonzero(rows[:, 3] < 1 / 4) * step**2 < limits.MIN_READ_SHARE * math.pi * short * long / 4:
        raise RefusedError("partly_hidden")
    places = math.pi * short * long * (max(1 - scene.slack_px / short, 0) / step) ** 2
    berries = _berries(scene, crop, rows, places, radians, farthest_m)
    depths_m, _, _, squares = berries.T
    # Each reading says where the centre is, if its berry is on the ball's surface.
    sine = radians / length(ray)
    slant = 1 + squares * sine**2
    centres_m = np.sort(depths_m * slant / (1 - np.sqrt(np.maximum(1 - slant * (1 - sine**2), 0))))
    depth_m = float(centres_m[round(limits.SURFACE_QUANTILE * (len(centres_m) - 1))])
    metres = depth_m / scene.camera.fx
    if not (short * metres >= limits.MIN_CLUSTER_RADIUS_M / 2 and long * metres <= limits.MAX_CLUSTER_RADIUS_M):
        raise RefusedError("poor_depth")
    # A long mask with gaps in its outline may hold two clusters, and its middle is then far from both.
    if long * metres > 3 * limits.MIN_CLUSTER_RADIUS_M and len(rows) < limits.MIN_LAYER_SHARE * places:
        raise RefusedError("ambiguous")
    # A lobe may point at the camera, and the tool's way ends at the nearest berries.
    deep = max(short, (depth_m - depths_m[0]) / metres)
    shape = np.array([[xx, xy, 0], [xy, yy, 0], [0, 0, deep**2]]) * metres**2
    hidden = ball.hidden_share(scene.layers, outline, depth_m - short * metres)
    # With wood, leaves or fruit at its own depth all round, nothing shows that the mask ends where the cluster does.
    if hidden <= limits.MAX_HIDDEN_SHARE and ball.hidden_share(scene.layers, outline, depth_m + short * metres) > 1 / 2:
        raise RefusedError("ambiguous")
    redness = math.nan if scene.rgb is None else ball.redness(scene.rgb, berries)
    return Ball(scaled(ray, depth_m), shape, math.sqrt((xx + yy + short**2) / 3) * metres, hidden, redness)
