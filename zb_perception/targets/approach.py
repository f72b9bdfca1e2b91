"""A way to a target, at right angles to its X, that has been seen to be clear."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zb_perception.targets.obstacles import LEAST_AREA_M2, Obstacles, Patches
from zb_perception.targets.rods import depth_tolerance
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Target, frame
from zb_perception.vectors import across, length, spaced, unit

# About the camera's line of sight, which is the one way that is known to be free. Nearest first.
_TURNS = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60, 75, -75])
_OVERSHOOT_M = 0.005


def in_tool(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, target: Target, settings: TargetSettings, margin: np.ndarray | float
) -> np.ndarray:
    """Whether points in the target's frame come within `margin` of the tool on its way in."""
    front = settings.jaw_length if target.is_cut else target.size[2] / 2 + margin
    body = (
        (x * x + y * y < (settings.tool_radius + margin) ** 2)
        & (z < margin - front)
        & (z > -front - settings.approach_length)
    )
    if not target.is_cut:
        return body
    jaws = (np.abs(x) < settings.jaw_thickness / 2 + margin) & (np.abs(y) < settings.jaw_opening / 2 + margin)
    return body | jaws & (z >= -front) & (z < target.diameter / 2 + _OVERSHOOT_M + margin)


def _clear_of_parents(target: Target, ways: np.ndarray, settings: TargetSettings) -> np.ndarray:
    """The jaws may come as near the parent as the cut is, but no nearer. The body keeps its clearance."""
    back = np.concatenate([spaced(0, settings.jaw_length, 7), settings.jaw_length + spaced(0, 0.04, 3)])
    needed = np.where(back < settings.jaw_length, target.diameter / 2, settings.tool_radius + settings.clearance)
    path = target.position - back[:, None] * ways[:, None]
    clear = np.ones(len(ways), bool)
    for parent in target.parents:
        clear &= (parent.distance(path) >= needed).all(1)
    return clear


def _in_view(target: Target, ways: np.ndarray, seen: Obstacles, settings: TargetSettings) -> np.ndarray:
    """Whether the tool's body stays inside the view. Just outside it there may be a wire."""
    front = settings.jaw_length if target.is_cut else target.size[2] / 2
    slopes = ways @ seen.inwards.T
    middles = seen.inside - np.maximum(front * slopes, (front + settings.approach_length) * slopes)
    return np.asarray((middles > settings.tool_radius * np.sqrt(1 - slopes**2)).all(1))


def with_approach(target: Target, frames: Sequence[Obstacles], eye: np.ndarray, settings: TargetSettings) -> Target:
    """Turned about its X to the first way that no frame shows blocked and some frame shows whole, or else refused."""
    axis = target.axis
    _, side, ahead = frame(axis, unit(across(target.position - eye, axis))).T
    ways = np.cos(_TURNS)[:, None] * ahead + np.sin(_TURNS)[:, None] * side
    sides = np.cos(_TURNS)[:, None] * side - np.sin(_TURNS)[:, None] * ahead
    # Far away, a wire is seen less well and in fewer places.
    margin = max(settings.clearance, depth_tolerance(float(length(target.position - eye))) - 0.002)

    def free_of(patches: Patches, turn: int) -> bool:
        if not len(patches.areas):
            return True
        x, y, z = np.array([axis, sides[turn], ways[turn]], patches.offsets.dtype) @ patches.offsets.T
        return bool(patches.areas[in_tool(x, y, z, target, settings, margin)].sum() < LEAST_AREA_M2)

    in_view = np.array([_in_view(target, ways, seen, settings) for seen in frames])
    for turn in np.flatnonzero(_clear_of_parents(target, ways, settings) & in_view.any(0)).tolist():
        known = (shows and free_of(seen.screened, turn) for seen, shows in zip(frames, in_view[:, turn], strict=True))
        if all(free_of(seen.solid, turn) for seen in reversed(frames)) and any(known):
            return replace(target, rotation=frame(axis, ways[turn]))
    return target.refused("no_approach")
