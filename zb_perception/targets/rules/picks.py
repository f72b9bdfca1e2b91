"""Where a cluster is picked, and whether one frame allows it."""

import math

import numpy as np

from zb_perception.classes import CLUSTER
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.vec3 import Vec3, across, along, degrees_between, length, minus, unit
from zb_perception.targets.measure.clusters import Ball, measure_ball
from zb_perception.targets.measure.graph import BranchGraph
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Refusal, RefusedError, Target, rotation_from


def _is_cut_off(scene: Scene, index: int) -> bool:
    """Return whether a mask reaches the image's border or the robot's own tool."""
    x0, y0, x1, y1 = (crop := scene.instances.crops[index]).xyxy
    if not scene.sees(complex(x0 - 1, y0 - 1), complex(x1, y1)):
        return True
    if scene.self_mask is None:
        return False
    rows, columns = np.nonzero(crop.pixels)
    height, width = scene.self_mask.shape
    return any(
        scene.self_mask[
            (rows + y0 + down) * height // scene.camera.height, (columns + x0 + right) * width // scene.camera.width
        ].any()
        for down, right in ((-1, -1), (-1, 1), (1, -1), (1, 1))
    )


def _may_be_a_lobe(scene: Scene, index: int, ball: Ball) -> bool:
    """Return whether a small mask may be part of a cluster whose rest is hidden, or has a mask of its own."""
    if ball.radius >= limits.MIN_CLUSTER_RADIUS_M:
        return False
    nearby = scene.touching(index, limits.STALK_REACH_M * scene.camera.fx / ball.centre[2])
    names = scene.instances.class_names
    return ball.hidden > limits.MAX_HIDDEN_SHARE / 4 or any(names[other] == CLUSTER for other in nearby)


def measure_pick(graph: BranchGraph, index: int, up: Vec3 | None, settings: TargetSettings) -> tuple[Target, list[int]]:
    """Return a cluster's pick, whose approach has not been checked, and the instances that the tool may touch."""
    scene = graph.scene
    identity = scene.instances.class_names[index], float(scene.instances.scores[index]), index
    try:
        ball = measure_ball(scene, index, settings.max_range + limits.MAX_CLUSTER_RADIUS_M)
    except RefusedError as error:
        return Target(*identity, error.reason), []
    centre, shape, radius, hidden, redness = ball
    view = unit(centre)
    refusal: Refusal | None = None
    if not settings.min_range <= length(centre) <= settings.max_range:
        refusal = "out_of_range"
    elif hidden > limits.MAX_HIDDEN_SHARE or _is_cut_off(scene, index) or _may_be_a_lobe(scene, index, ball):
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
