"""One frame's measurement of a cluster: a ball of berries, through which the background shows."""

import cv2
import numpy as np

from zb_perception.instances import MaskCrop
from zb_perception.targets.centre_line import mask_pixels
from zb_perception.targets.edges import Band, fit_band
from zb_perception.targets.rods import measure_rod
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Refusal, RefusedError, Rod, Target, frame
from zb_perception.vectors import across, length, unit

_SAMPLES, _LEAST_READINGS = 600, 12
_RADII, _MOST_HIDDEN = (0.008, 0.2), 0.35
_CIRCLE = np.column_stack([function(np.linspace(0, 2 * np.pi, 32, endpoint=False)) for function in (np.cos, np.sin)])
_STALK_REACH = 0.025


def _nearest_layer(depths: np.ndarray, radians: float) -> np.ndarray:
    """Which readings are of the nearest layer, as deep as the cluster is wide, that holds a fair share of them."""
    ordered = np.sort(depths)
    counts = np.searchsorted(ordered, ordered * (1 + 1.5 * radians)) - np.arange(len(ordered))
    first = ordered[np.argmax(counts >= 0.25 * counts.max())]
    front = ordered[np.argmax(counts * ((ordered >= first) & (ordered <= first * (1 + 1.5 * radians))))]
    return (depths >= front * (1 - 0.3 * radians)) & (depths <= front * (1 + 2 * radians))


def _outline(crop: MaskCrop) -> tuple[np.ndarray, np.ndarray]:
    """The centre of the mask's convex hull, which leaves do not bite into, and the matrix of its ellipse."""
    pieces = cv2.findContours(
        crop.pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(crop.x, crop.y)
    )[0]
    moments = cv2.moments(cv2.convexHull(np.vstack(pieces)))
    if moments["m00"] < _LEAST_READINGS:
        raise RefusedError("poor_depth")
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / moments["m00"]
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"], 4 * spread


def _hidden_share(scene: Scene, middle: np.ndarray, ellipse: np.ndarray, front_m: float) -> float:
    """How much of what lies just around the outline is before the cluster, and may hide more of it."""
    rim = _CIRCLE @ np.linalg.cholesky(ellipse).T
    pixels = middle + rim + 2 * scene.slack_px * unit(rim)
    return float(((scene.depth_at(pixels) < front_m) | ~scene.camera.sees(pixels)).mean())


def _ball(scene: Scene, index: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The centre, the matrix of the ellipsoid, and the share of the outline that is hidden."""
    pixels, _ = mask_pixels(scene.instances.crops[index], _SAMPLES)
    if len(pixels) < _LEAST_READINGS:
        raise RefusedError("partly_hidden")
    middle, ellipse = _outline(scene.instances.crops[index])
    radii_px, offsets = np.sqrt(np.linalg.eigvalsh(ellipse)), pixels - middle
    squares, depths = (offsets @ np.linalg.inv(ellipse) * offsets).sum(1), scene.depth_at(pixels)
    # The depth of whatever is beside the cluster bleeds over its edge.
    inner = np.sqrt(squares) < 1 - scene.slack_px / radii_px[0]
    read = inner & (depths < np.inf)
    if read.sum() < max(_LEAST_READINGS, 0.15 * inner.sum()):
        raise RefusedError("poor_depth")
    radians, ray = min(radii_px[0] / scene.camera.fx, 0.5), scene.camera.rays(middle)
    berries = np.flatnonzero(read)[_nearest_layer(depths[read], radians)]
    # Each reading says where the centre is if its berry is on the surface. Those from within say too far.
    sine = radians / length(ray)
    slant = 1 + squares[berries] * sine**2
    depth_m = np.percentile(depths[berries] * slant / (1 - np.sqrt(1 - slant * (1 - sine**2))), 16)
    radii = radii_px * depth_m / scene.camera.fx
    # A layer that keeps to one side of the mask is a leaf before the cluster.
    lopsided = length(offsets[berries].mean(0) - offsets[inner].mean(0)) > 0.35 * radii_px.mean()
    if lopsided or radii[0] < _RADII[0] or radii[1] > _RADII[1]:
        raise RefusedError("poor_depth")
    shape = np.diag([0, 0, radii_px[0] ** 2])
    shape[:2, :2] = ellipse
    hidden = _hidden_share(scene, middle, ellipse, depth_m - 0.8 * radii[0])
    return ray * depth_m, shape * (depth_m / scene.camera.fx) ** 2, hidden


def _twigs(scene: Scene, index: int, centre: np.ndarray, radius: float) -> list[Rod]:
    """Thin wood that ends at the cluster and points into it."""
    px, middle, twigs = scene.camera.fx / centre[2], scene.camera.project(centre), []
    for other in scene.touching(index, _STALK_REACH * px):
        if other not in scene.wood or (line := scene.line(other)) is None:
            continue
        line = min(line, line.reversed(), key=lambda way: float(length(way.points[0] - middle)))
        extent = min(line.arc[-1], 0.05 * px)
        if length(line.points[0] - middle) > (radius + _STALK_REACH) * px or extent < 0.02 * px:
            continue
        far, near = line.at(np.array([extent, 0]))
        band = fit_band(scene, other, Band(far, near, line.width(0, extent)))
        try:
            rod = None if band is None else measure_rod(scene, other, band)
        except RefusedError:
            continue
        if rod is None or rod.radius > 0.3 * radius or rod.distance(centre) + rod.radius > 0.55 * radius:
            continue
        if 0.7 * radius < (centre - rod.point) @ rod.axis < radius + 0.06:
            twigs.append(rod)
    return twigs


def measure_pick(scene: Scene, index: int, up: np.ndarray | None, settings: TargetSettings) -> Target:
    """Its approach is the camera's view, and has not been checked."""
    identity = scene.instances.class_names[index], float(scene.instances.scores[index]), index
    try:
        centre, shape, hidden = _ball(scene, index)
    except RefusedError as error:
        return Target(*identity, error.reason)
    view, radius = unit(centre), float(np.sqrt(np.trace(shape) / 3))
    x0, y0, x1, y1 = scene.instances.crops[index].xyxy
    refusal: Refusal | None = None
    if hidden > _MOST_HIDDEN or not scene.camera.sees(np.array([[x0 - 1, y0 - 1], [x1, y1]])).all():
        refusal = "partly_hidden"
    if not settings.min_range <= length(centre) <= settings.max_range:
        refusal = "out_of_range"
    twigs = [] if refusal else _twigs(scene, index, centre, radius)
    if len(twigs) == 1:
        passing = centre - across(centre - twigs[0].point, twigs[0].axis)
        reach = 1 / np.sqrt(twigs[0].axis @ np.linalg.inv(shape) @ twigs[0].axis)
        stalk = passing - twigs[0].axis * reach
        axis, axis_error = unit(centre - stalk), 0.2
    else:
        upwards = up if up is not None and abs(up @ view) < 0.9 else np.array([0, -1.0, 0])
        stalk, axis, axis_error = None, unit(across(upwards, view)), np.pi / 2
    rotation = frame(axis, unit(across(view, axis)))
    size = 2 * np.sqrt(np.diag(rotation.T @ shape @ rotation))
    sideways, in_depth = radius * (0.075 + 0.25 * hidden), radius * (0.125 + 0.25 * hidden)
    if scene.instances.origins:  # A network's mask errs in much the same way from frame to frame.
        sideways, in_depth = 1.6 * sideways, 1.4 * in_depth
    covariance = sideways**2 * np.eye(3) + (in_depth**2 - sideways**2) * np.outer(view, view)
    return Target(*identity, refusal, centre, rotation, size, covariance, axis_error, stalk)
