"""One frame's measurement of a cut."""

import math

import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.targets.burden import check_burden
from zb_perception.targets.forks import Fork, find_fork
from zb_perception.targets.pruning_checks import check_class
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Refusal, RefusedError, Target, frame
from zb_perception.targets.triples import Vec, across, dot, length, unit

# Standard deviations, set so that the covariance holds on generated passes.
_EDGE_PX, _NETWORK_EDGE_PX, _RADIUS_SHARE, _BEND_RADIANS = 0.5, 0.85, 0.04, 0.04


def _errors(scene: Scene, fork: Fork) -> tuple[Vec, float]:
    """Standard deviations of the cut along its X, Y and Z, and of its axis. A narrow fork magnifies those along X."""
    rod, parent = fork.rod, fork.parents[0][1]
    sideways = (_NETWORK_EDGE_PX if scene.instances.trusts else _EDGE_PX) * rod.point[2] / scene.camera.fx
    in_depth = math.hypot(rod.depth_error, sideways)
    way = across(rod.axis, parent.axis)
    from_depth = dot(unit(way), unit(rod.point)) * math.hypot(in_depth, parent.depth_error)
    apart = math.hypot(1.4 * sideways, _RADIUS_SHARE * parent.radius, 0.2 * fork.miss, from_depth)
    return (apart / length(way), sideways, in_depth), math.hypot(_BEND_RADIANS, in_depth / 0.03)


def is_on_removed_wood(scene: Scene, index: int, fork: Fork) -> bool:
    """Its parent is to be cut too, and is not just the other limb of a competing pair."""
    names, parent = scene.instances.class_names, fork.parents[0][0]
    if names[parent] == RETAINED:
        return False
    line = scene.line(parent)
    assert line is not None
    arc = line.nearest(fork.line.start)[1]
    at_its_base = min(arc, line.length - arc) < 4 * line.width(arc, arc)
    return not (names[index] == names[parent] == "competitive" and at_its_base)


def _objection(scene: Scene, index: int, fork: Fork, up: Vec | None, settings: TargetSettings) -> Refusal | None:
    if 2 * fork.rod.radius > settings.max_diameter:
        return "too_thick"
    if is_on_removed_wood(scene, index, fork):
        return "second_cut"
    return check_burden(scene, index, fork) or (None if up is None else check_class(scene, index, fork, up))


def forbidden(scene: Scene, index: int, up: Vec | None, settings: TargetSettings) -> Refusal | None:
    """Why no view at all could justify this cut."""
    origin = scene.instances.trust(index)
    if up is None:
        return "no_gravity"
    if not origin.knows_retained:
        return "model_lacks_retained"
    return "synthetic_model" if origin.synthetic_only and not settings.allow_synthetic_model else None


def measure_cut(scene: Scene, index: int, up: Vec | None, settings: TargetSettings) -> Target:
    """Its approach is the camera's view, and has not been checked."""
    identity = scene.instances.class_names[index], float(scene.instances.scores[index]), index
    refusal = forbidden(scene, index, up, settings)
    try:
        fork = find_fork(scene, index, settings)
    except RefusedError as error:
        return Target(*identity, refusal or error.reason)
    rod = fork.rod
    rotation = frame(rod.axis, unit(across(rod.point, rod.axis)))
    deviations, axis_error = _errors(scene, fork)
    if not settings.min_range <= length(rod.point) <= settings.max_range:
        refusal = refusal or "out_of_range"
    refusal = refusal or _objection(scene, index, fork, up, settings)
    if max(deviations) > settings.max_error:
        refusal = refusal or "poor_depth"
    parents = tuple(parent for _, parent in fork.parents)
    size = np.array([fork.stub_length, 2 * rod.radius, 2 * rod.radius])
    covariance = (rotation * np.square(deviations)).dot(rotation.T)
    return Target(*identity, refusal, np.array(rod.point), rotation, size, covariance, axis_error, parents=parents)
