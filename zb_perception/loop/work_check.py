"""Whether a cut or a pick has worked. Either verdict needs to be seen: a target that is merely not found has none."""

import math

import numpy as np

from zb_perception.classes import CLUSTER
from zb_perception.geometry.vectors import across, length, unit
from zb_perception.loop import thresholds as limits
from zb_perception.loop.sight import Sight
from zb_perception.targets import thresholds as target_limits
from zb_perception.targets._kernels.rays import LINE
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import State, Target

_STATIONS, _ACROSS = 6, np.linspace(-1, 1, 15)


def _fork_in_place(sight: Sight, cut: Target) -> bool:
    """Return whether a cut's stub or its parent is where it was, so that an empty place is not just a wrong pose."""
    parent = cut.parents[0]
    foot = float(np.dot(parent.axis, cut.position - parent.point))
    for wood, distances in ((cut.cylinder, cut.size[0] * (_ACROSS - 1) / 2), (parent, foot + limits.PATCH_M * _ACROSS)):
        places, depths_m = sight.project(np.array([wood.at(distance) for distance in distances]))
        index, shown = sight.cells(places)
        gaps_m = sight.evidence.readings_m[index] - depths_m + wood.radius
        if (shown & (np.abs(gaps_m) < target_limits.THICKNESS_M / 2)).mean() > limits.MIN_SHOWN_SHARE:
            return True
    return False


def _check_cut(sight: Sight, cut: Target, margin_m: float) -> State | None:
    """Look across the branch's place at several stations beyond the cut."""
    along = np.linspace(limits.CHECK_FROM_M, limits.CHECK_TO_M, _STATIONS)[:, None, None]
    aside = unit(np.cross(cut.axis, cut.position - sight.camera_position))
    half_width = cut.diameter / 2 + limits.PLACE_ERROR_M + cut.axis_error * along
    points = cut.position + along * cut.axis + half_width * _ACROSS[:, None] * aside
    places, depths_m = sight.project(points)
    index, shown = sight.cells(places)
    if not shown.any():
        return None
    readings_m = sight.evidence.readings_m[index]
    read = np.isfinite(readings_m) & shown
    found = (
        sight.camera_position + (points - sight.camera_position) * (np.where(read, readings_m, 0) / depths_m)[..., None]
    )
    above = [
        length(across(found - wood.point, np.array(wood.axis))) - wood.radius for wood in (cut.cylinder, *cut.parents)
    ]
    # In a narrow fork the parent lies beside the branch. A reading belongs to whichever it is nearer.
    of_parent = read & (np.min(above[1:], 0) < np.minimum(margin_m, above[0] + limits.PLACE_ERROR_M))
    present = (read & ~of_parent & (above[0] < margin_m)).sum(1) >= len(_ACROSS) / 5
    if present.mean() > target_limits.MIN_SEEN_SHARE:
        return "still_there"
    free = shown & (sight.free_m[index] > depths_m + cut.diameter / 2)
    clear = (free.sum(1) > limits.MIN_FREE_SHARE * (~of_parent | free).sum(1)) & free[:, len(_ACROSS) // 2]
    # A matcher may read the background across a thin branch, which then shows as a line in colour.
    clear &= ~present & ((sight.evidence.proof.kinds[index] == LINE).sum(1) <= 1)
    # A branch has no gap, so two clear stations show that it has gone. Other wood may cross one.
    return "removed" if clear.sum() >= 2 and present.sum() <= 1 and _fork_in_place(sight, cut) else None


def _check_pick(sight: Sight, pick: Target) -> State | None:
    """Look through the cluster's place."""
    view = unit(pick.position - sight.camera_position)
    aside = unit(np.cross(view, sight.evidence.world_from_camera[:3, 1]))
    disc = np.array([(x, y) for x in _ACROSS for y in _ACROSS if math.hypot(x, y) <= 1])
    places, depths_m = sight.project(pick.position + pick.size.min() / 2 * disc @ [aside, np.cross(view, aside)])
    index, shown = sight.cells(places)
    if shown.mean() < limits.MIN_SHOWN_SHARE:
        return None
    evidence, names = sight.evidence, sight.evidence.scene.instances.class_names
    masked = evidence.cells_of([number for number, name in enumerate(names) if name == CLUSTER])[index] > 0
    # A cluster is loose, so its readings lie anywhere within it, and have gaps.
    radius_m = pick.size.max() / 2
    inside = np.abs(evidence.readings_m[index] - depths_m) < radius_m
    if (masked & inside)[shown].mean() > limits.MIN_BERRY_SHARE:
        return "still_there"
    free = sight.free_m[index] > depths_m + radius_m
    doubtful = inside | (masked & ~free)
    gone = free[shown].mean() > limits.MIN_SHOWN_SHARE and doubtful[shown].mean() < limits.MIN_BERRY_SHARE
    return "removed" if gone else None


def check_work(sight: Sight, target: Target, settings: TargetSettings) -> State | None:
    """Return `removed` or `still_there` for a target in the world frame, or None if this frame cannot tell."""
    depth_m = float(sight.project(target.position)[1])
    if sight.is_too_near(target, settings) or not settings.min_range < depth_m < settings.max_range:
        return None
    margin_m = limits.PLACE_ERROR_M + sight.sensor.tolerance(depth_m)
    return _check_cut(sight, target, margin_m) if target.is_cut else _check_pick(sight, target)
