"""Where a cluster is picked, and whether one frame allows it."""

import math

import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.vec3 import Vec3, across, along, degrees_between, length, minus, unit
from zb_perception.targets.measure.clusters import measure_ball
from zb_perception.targets.measure.graph import BranchGraph
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Refusal, RefusedError, Target, rotation_from


def measure_pick(graph: BranchGraph, index: int, up: Vec3 | None, settings: TargetSettings) -> tuple[Target, list[int]]:
    """Return a cluster's pick, whose approach has not been checked, and the instances that the tool may touch."""
    scene = graph.scene
    identity = scene.instances.class_names[index], float(scene.instances.scores[index]), index
    try:
        ball = measure_ball(scene, index, settings.max_range + limits.MAX_CLUSTER_RADIUS_M)
    except RefusedError as error:
        return Target(*identity, error.reason), []
    centre, shape, radius, hidden, redness = ball
    view, (x0, y0, x1, y1) = unit(centre), scene.instances.crops[index].xyxy
    refusal: Refusal | None = None
    if not settings.min_range <= length(centre) <= settings.max_range:
        refusal = "out_of_range"
    elif hidden > limits.MAX_HIDDEN_SHARE or not scene.sees(complex(x0 - 1, y0 - 1), complex(x1, y1)):
        refusal = "partly_hidden"
    twigs = [] if refusal else list(graph.stalks(index, centre, radius))
    if len(twigs) == 1:
        point, direction, _, _ = twigs[0]
        reach = 1 / math.sqrt(np.linalg.solve(shape, direction).dot(direction))
        base = along(minus(centre, across(minus(centre, point), direction)), direction, -reach)
        stalk, axis, axis_error = np.array(base), unit(minus(centre, base)), 2 * limits.CENTRE_ERROR_RATIO
    else:
        usable = up is not None and limits.MIN_VIEW_DEGREES < degrees_between(up, view) < 180 - limits.MIN_VIEW_DEGREES
        stalk, axis, axis_error = None, unit(across(up if up and usable else (0.0, -1.0, 0.0), view)), math.pi / 2
    rotation = rotation_from(axis, unit(across(view, axis)))
    size = 2 * np.sqrt(rotation.T.dot(shape).dot(rotation).diagonal())
    sideways = radius * limits.CENTRE_ERROR_RATIO * (1 + hidden / limits.MAX_HIDDEN_SHARE)
    sideways *= limits.NETWORK_ERROR_RATIO if scene.instances.trusts else 1
    covariance = (3 * sideways**2 + scene.sensor.bias(centre[2]) ** 2) * np.outer(view, view) + sideways**2 * np.eye(3)
    pick = Target(*identity, refusal, np.array(centre), rotation, size, covariance, axis_error, stalk)
    return pick.replace(stalk_diameter=math.nan if stalk is None else 2 * twigs[0].radius, redness=redness), [index]
