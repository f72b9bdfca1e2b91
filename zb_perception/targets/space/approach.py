"""Choosing the tool's way to a target, at right angles to its X."""

import math
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.rays import Sweep
from zb_perception.targets._kernels.vec3 import (
    Cylinder,
    Vec3,
    above_bark,
    across,
    along,
    cross,
    dot,
    length,
    minus,
    scaled,
    unit,
    vec3,
)
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.sweep import TargetView, Verdict, query
from zb_perception.targets.target import Target, rotation_from


def _ways(steps: Iterable[tuple[int, int]]) -> list[tuple[float, float]]:
    """Return turns about a target's X and tilts of that X, in radians from the line of sight and the least first."""
    radians = math.radians(limits.TURN_DEGREES)
    return [(radians * turn, radians * tilt) for turn, tilt in sorted(steps, key=lambda way: math.hypot(*way))]


_TURNS = _ways(product(range(-5, 6), [0]))
_TURNS_AND_TILTS = _TURNS + _ways(product(range(-2, 3), [-2, -1, 1, 2]))


def tool_sweep(target: Target, settings: TargetSettings) -> Sweep:
    """Return the tool with its clearance. For a pick it is the body alone, up to the cluster."""
    margin, half_depth = settings.clearance, float(target.size[2]) / 2
    front = settings.jaw_length if target.is_cut else half_depth + margin
    body = settings.tool_radius + margin, -front - settings.approach_length, margin - front
    if not target.is_cut:
        return Sweep(*body, 0.0, 0.0, body[2], limits.THORN_M)
    jaws = settings.jaw_thickness / 2 + margin, settings.jaw_opening / 2 + margin
    return Sweep(*body, *jaws, half_depth + limits.OVERSHOOT_M + margin, margin)


def _between_jaws(cut: Cylinder, parent: Cylinder, direction: Vec3, sweep: Sweep, opening: float) -> bool:
    """Return whether the parent's axis crosses the plane of the blades between them, so that they would cut it too."""
    distance = dot(minus(cut.point, parent.point), cut.axis) / max(dot(parent.axis, cut.axis), 1e-9)
    offset = minus(parent.at(distance), cut.point)
    return length(across(offset, direction)) < opening / 2 and sweep.body_to < dot(offset, direction) < sweep.jaws_to


def _clears_parents(target: Target, direction: Vec3, sweep: Sweep, opening: float) -> bool:
    """Return whether the body misses the parents, and the jaws neither hold one nor press their middle against it."""
    cut, front = target.cylinder, -sweep.body_to
    jaws = [(front * step / 6, cut.radius) for step in range(6)]
    body = [(front + sweep.radius * (step + 1 / 2), sweep.radius) for step in range(4)]
    return not any(
        _between_jaws(cut, parent, direction, sweep, opening)
        or any(above_bark(parent, along(cut.point, direction, -back)) < room for back, room in jaws + body)
        for parent in target.parents
    )


def with_approach(target: Target, views: Sequence[TargetView], settings: TargetSettings) -> Target:
    """Return a target, in the world frame, turned to the first way that is free, or else refused.

    It turns about its X. A cluster whose stalk does not show has no X of its own, so it may tilt as well.
    """
    axis, sweep, pose = vec3(target.axis), tool_sweep(target, settings), np.eye(4)
    ahead = unit(across(minus(vec3(target.position), vec3(views[0].evidence.world_from_camera[:3, 3])), axis))
    aside, verdicts = cross(ahead, axis), list[Verdict]()
    for turn, tilt in _TURNS if target.is_cut or target.stalk is not None else _TURNS_AND_TILTS:
        level = along(scaled(ahead, math.cos(turn)), aside, math.sin(turn))
        direction = along(scaled(level, math.cos(tilt)), axis, math.sin(tilt))
        if _clears_parents(target, direction, sweep, settings.jaw_opening):
            pose[:3, :3], pose[:3, 3] = rotation_from(unit(across(axis, direction)), direction), target.position
            verdicts.append(query(sweep, pose, views, hasty=bool(verdicts)))
            if verdicts[-1] == "free":
                return target.replace(rotation=pose[:3, :3])
    # The outermost ways nearly always leave the image, so the straightest one names the cause.
    return target.refused("approach_unseen" if verdicts[:1] == ["unknown"] else "no_approach")
