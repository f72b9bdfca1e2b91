"""Where a branch is cut, and whether one frame allows it."""

import math

import numpy as np

from zb_perception.classes import CLUSTER, RETAINED
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.layers import heading
from zb_perception.targets._kernels.vec3 import Cylinder, Vec3, across, along, cross, dot, length, minus, unit
from zb_perception.targets.measure.centre_line import CentreLine
from zb_perception.targets.measure.forks import Fork, probe, probes, rise_to
from zb_perception.targets.measure.graph import BranchGraph
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.rules.habit import check_class
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Refusal, RefusedError, Target, rotation_from


def _stub_length(fork: Fork, settings: TargetSettings) -> float:
    """Return the distance from the parent's bark to the cut, which grows in a narrow fork until a blade fits."""
    branch = fork.branch
    room = [rise_to(branch, parent.cylinder, branch.radius + settings.blade_gap) for parent in fork.parents]
    if (stub_length := max(settings.stub_length, *room)) > settings.stub_length + limits.MAX_EXTRA_STUB_M:
        raise RefusedError("no_approach")
    return stub_length


def _check_in_view(scene: Scene, index: int, fork: Fork, stub_length: float) -> None:
    """Raise `RefusedError` unless wood shows on both sides of the cut, and no gap parts it from the parent."""
    stub, about = probes(0, stub_length), probes(stub_length - limits.PROBE_M / 4, stub_length + limits.PROBE_M * 3 / 4)
    places, parents = probe(scene, index, fork.branch, [*stub, *about]), [parent.instance for parent in fork.parents]
    if not all(place.sample.in_view for place in places):
        raise RefusedError("base_out_of_view")
    joined = [place.on_bark or place.sample.covered or place.sample.instance in parents for place in places[:6]]
    seen = [place.on_bark or (place.sample.covered and not place.occluded) for place in places[6:]]
    if min(sum(joined), sum(seen)) < limits.MIN_SEEN_SHARE * 6:
        raise RefusedError("base_hidden")


def locate_cut(graph: BranchGraph, index: int, settings: TargetSettings) -> tuple[Fork, float]:
    """Return a branch's fork and the length of its stub. Raise `RefusedError` if they do not show."""
    if not isinstance(fork := graph.fork(index), Fork):
        raise RefusedError(fork)
    # The limbs of a narrow fork hide each other's edges at first, and a long stub may bend.
    arc = fork.line.nearest(graph.scene.project(fork.branch.at(_stub_length(fork, settings))))[1]
    if arc > (extent := abs(fork.stretch.band.end - fork.stretch.band.start)) / 2:
        fork = graph.fork_measured_from(index, fork, arc - extent / 3)
    _check_in_view(graph.scene, index, fork, stub_length := _stub_length(fork, settings))
    return fork, stub_length


def is_on_removed_wood(scene: Scene, index: int, fork: Fork) -> bool:
    """Return whether a branch's parent is to be cut too, and is not just the other limb of a competing pair."""
    names, parent = scene.instances.class_names, fork.parents[0].instance
    if names[parent] == RETAINED or (line := scene.line(parent)) is None:
        return False
    arc = line.nearest(fork.line.start)[1]
    at_its_base = min(arc, line.length - arc) < limits.STRETCH_WIDTHS * line.width(arc, arc) * 2 / 3
    return not (names[index] == names[parent] == "competitive" and at_its_base)


def _bend(scene: Scene, line: CentreLine, cylinder: Cylinder, distance: float) -> float:
    """Return the deviation in metres of a straight stretch, at that distance along it, from wood that bends."""
    pixel, ahead = (scene.project(cylinder.at(distance + step)) for step in (0, limits.PROBE_M))
    gap_px = ((line.at(line.nearest(pixel)[1]) - pixel) * heading(ahead - pixel).conjugate()).imag
    return limits.BEND_SHARE * abs(gap_px) * cylinder.point[2] / scene.camera.fx


def _fused(scene: Scene, fork: Fork, stub_length: float) -> tuple[Cylinder, Vec3]:
    """Return the branch at the cut, and the cut's deviations along its X, Y and Z.

    The branch's axis starts on the parent's, so the better measured of the two corrects the other's depth.
    """
    branch, (_, parent, miss) = fork.branch, fork.parents[0]
    view, normal, direction = (
        unit(branch.point),
        unit(cross(branch.axis, parent.axis)),
        across(branch.axis, parent.axis),
    )
    sideways = limits.EDGE_ERROR_PIXELS * branch.point[2] / scene.camera.fx
    sideways *= limits.NETWORK_ERROR_RATIO if scene.instances.trusts else 1
    sideways = math.hypot(sideways, _bend(scene, fork.line, branch, stub_length))
    foot, line = dot(minus(branch.point, parent.point), parent.axis), scene.line(fork.parents[0].instance)
    # In a narrow fork the branch hides one side of its parent, so that is also looked at before the fork.
    bends = [_bend(scene, line, parent, foot - back) if line else 0 for back in (0, limits.SAME_FORK_M)]
    parent_bend = math.sqrt(math.prod(bends))
    facing, own, other = dot(view, normal), branch.depth_error**2, parent.depth_error**2
    gain = own * facing / ((own + other) * facing**2 + 2 * sideways**2 + (limits.BEND_RADIANS * parent.radius) ** 2)
    branch = branch._replace(point=along(branch.point, view, gain * dot(minus(parent.point, branch.point), normal)))
    branch = branch._replace(point=branch.at(rise_to(branch, parent, 0) + stub_length))
    # The matcher's bias is much the same on both, so it does not average out.
    in_depth = math.sqrt(max(own * (1 - gain * facing), scene.sensor.bias(branch.point[2]) ** 2) + sideways**2)
    # Both bend while they run side by side. Axes that miss by more than noise mean that a mask is too wide.
    beside = (parent.radius / length(direction) + stub_length) * dot(branch.axis, parent.axis)
    shape = limits.BEND_RADIANS * beside / 2, limits.BEND_SHARE * math.sqrt(max(miss**2 - own - other, 0))
    apart = math.hypot(sideways, sideways, parent_bend, *shape, dot(unit(direction), view) * math.sqrt(own + other))
    # A narrow fork magnifies the error of the place at which the branch leaves the bark.
    return branch, (apart / length(direction), sideways, math.hypot(in_depth, miss / limits.SIGMAS / 2))


def _is_precise(fork: Fork, deviations: Vec3, settings: TargetSettings) -> bool:
    """Return whether a cut is within `max_error`. Along the branch it may err by more, if the blade's room allows."""
    sine = length(across(fork.branch.axis, fork.parents[0].cylinder.axis))
    fits = limits.SIGMAS * deviations[0] * sine < settings.blade_gap
    return max(deviations[1:] if fits else deviations) <= settings.max_error


def _untrusted(scene: Scene, index: int, up: Vec3 | None, settings: TargetSettings) -> Refusal | None:
    """Return why no view at all could justify this cut."""
    trust = scene.instances.trust(index)
    if up is None:
        return "no_gravity"
    if not trust.knows_retained:
        return "model_lacks_retained"
    return "synthetic_model" if trust.lacks_real_instances and not settings.allow_synthetic_model else None


def _objection(
    graph: BranchGraph, index: int, fork: Fork, cut: Cylinder, up: Vec3, settings: TargetSettings
) -> Refusal | None:
    scene = graph.scene
    if not settings.min_range <= length(cut.point) <= settings.max_range:
        return "out_of_range"
    if 2 * cut.radius > settings.max_diameter:
        return "too_thick"
    if fork.stretch.offset_px(scene, index) > limits.MAX_OFFSET_SLACKS * scene.slack_px:
        return "misregistered"
    if is_on_removed_wood(scene, index, fork):
        return "second_cut"
    for other in graph.descendants(index, fork, fork.line.nearest(scene.project(cut.point))[1]):
        if (name := scene.instances.class_names[other]) in (RETAINED, CLUSTER):
            return "carries_retained" if name == RETAINED else "carries_fruit"
    if not fork.open_beyond:
        return "base_hidden"
    return check_class(graph, index, fork, up) or (None if fork.certain else "poor_depth")


def measure_cut(graph: BranchGraph, index: int, up: Vec3 | None, settings: TargetSettings) -> tuple[Target, list[int]]:
    """Return a branch's cut, whose approach has not been checked, and the instances that the jaws may touch."""
    scene = graph.scene
    identity = scene.instances.class_names[index], float(scene.instances.scores[index]), index
    refusal = _untrusted(scene, index, up, settings)
    try:
        fork, stub_length = locate_cut(graph, index, settings)
    except RefusedError as error:
        return Target(*identity, refusal or error.reason), []
    cut, deviations = _fused(scene, fork, stub_length)
    refusal = refusal or (up and _objection(graph, index, fork, cut, up, settings)) or None
    rotation = rotation_from(cut.axis, unit(across(cut.point, cut.axis)))
    target = Target(
        *identity,
        refusal or (None if _is_precise(fork, deviations, settings) else "poor_depth"),
        position=np.array(cut.point),
        rotation=rotation,
        size=np.array([stub_length, 2 * cut.radius, 2 * cut.radius]),
        covariance=(rotation * np.square(deviations)).dot(rotation.T),
        axis_error=math.hypot(limits.BEND_RADIANS, 2 * cut.depth_error / limits.STRETCH_M),
        parents=tuple(parent.cylinder for parent in fork.parents),
    )
    return target, [index, *(parent.instance for parent in fork.parents)]
