"""One frame's measurement of a pick: the cluster, and its stalk."""

import math

import numpy as np

from zb_perception.targets.ball import measure_ball
from zb_perception.targets.edges import Band, fit_band
from zb_perception.targets.rods import measure_rod
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Refusal, RefusedError, Rod, Target, above_bark, frame
from zb_perception.targets.triples import Vec, across, along, dot, length, minus, scaled, unit

_MOST_HIDDEN, _STALK_REACH = 0.35, 0.025


def _twigs(scene: Scene, index: int, centre: Vec, radius: float) -> list[Rod]:
    """Thin wood that ends at the cluster and points into it."""
    px, middle, twigs = scene.camera.fx / centre[2], scene.project(centre), []
    for other in scene.touching(index, _STALK_REACH * px):
        if other not in scene.wood or (line := scene.line(other)) is None:
            continue
        line = min(line, line.reversed, key=lambda way: abs(way.start - middle))
        extent = min(line.length, 0.05 * px)
        if abs(line.start - middle) > (radius + _STALK_REACH) * px or extent < 0.02 * px:
            continue
        band = fit_band(scene, other, Band(line.at(extent), line.start, line.width(0, extent)))
        try:
            rod = None if band is None else measure_rod(scene, other, band)
        except RefusedError:
            continue
        if rod is None or rod.radius > 0.3 * radius or above_bark(rod, centre) + rod.radius > 0.55 * radius:
            continue
        if 0.7 * radius < dot(minus(centre, rod.point), rod.axis) < radius + 0.06:
            twigs.append(rod)
    return twigs


def measure_pick(scene: Scene, index: int, up: Vec | None, settings: TargetSettings) -> Target:
    """Its approach is the camera's view, and has not been checked."""
    identity = scene.instances.class_names[index], float(scene.instances.scores[index]), index
    try:
        centre, shape, radius, hidden = measure_ball(scene, index)
    except RefusedError as error:
        return Target(*identity, error.reason)
    view, (x0, y0, x1, y1) = unit(centre), scene.instances.crops[index].xyxy
    refusal: Refusal | None = None
    if hidden > _MOST_HIDDEN or not scene.sees(complex(x0 - 1, y0 - 1), complex(x1, y1)):
        refusal = "partly_hidden"
    if not settings.min_range <= length(centre) <= settings.max_range:
        refusal = "out_of_range"
    twigs = [] if refusal else _twigs(scene, index, centre, radius)
    if len(twigs) == 1:
        point, way, _, _ = twigs[0]
        reach = 1 / math.sqrt(np.linalg.solve(shape, way).dot(way))
        base = along(minus(centre, across(minus(centre, point), way)), way, -reach)
        stalk, axis, axis_error = np.array(base), unit(minus(centre, base)), 0.2
    else:
        upwards = up if up is not None and abs(dot(up, view)) < 0.9 else (0.0, -1.0, 0.0)
        stalk, axis, axis_error = None, unit(across(upwards, view)), math.pi / 2
    rotation = frame(axis, unit(across(view, axis)))
    size = 2 * np.sqrt(rotation.T.dot(shape).dot(rotation).diagonal())
    sideways, in_depth = radius * (0.075 + 0.25 * hidden), radius * (0.125 + 0.25 * hidden)
    if scene.instances.trusts:  # A network's mask errs in much the same way from frame to frame.
        sideways, in_depth = 1.6 * sideways, 1.4 * in_depth
    covariance = np.multiply.outer(view, scaled(view, in_depth**2 - sideways**2))
    covariance.flat[::4] += sideways**2
    return Target(*identity, refusal, np.array(centre), rotation, size, covariance, axis_error, stalk)
