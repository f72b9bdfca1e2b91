"""A piece of a claimed target's surface, followed by colour and depth alone.

A network's masks flicker, and fail near the lens, so a claim cannot rest on them.
"""

from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.geometry.vectors import across, length, transformed, unit
from zb_perception.loop import thresholds as limits
from zb_perception.loop.sight import Sight
from zb_perception.targets import thresholds as target_limits
from zb_perception.targets._kernels.vec3 import Cylinder
from zb_perception.targets.target import Target

_STEPS = np.mgrid[-10:11, -10:11].reshape(2, -1).T
_STEP_M = limits.SEARCH_M / 10


class Match(NamedTuple):
    """How a frame shows a patch."""

    shift: np.ndarray
    """How far it has moved, in metres in the world frame."""
    shown: bool = False
    """Whether it is in the image, and not behind the tool."""
    measured: bool = False
    """Whether depth finds it."""
    recognised: bool = False
    """Whether colour does."""


def _sampled(colours: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(colours, places.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _on_bark(sight: Sight, cylinder: Cylinder, target: Target) -> np.ndarray:
    """Return points on the side of a cylinder that faces the camera, about a cut."""
    point, axis = np.array(cylinder.point), np.array(cylinder.axis)
    middle = point + (target.position - point) @ axis * axis
    front = unit(across(sight.camera_position - middle, axis))
    first = -target.size[0] / 2 if cylinder == target.cylinder else -limits.PATCH_M
    along, sine = np.meshgrid(np.linspace(first, limits.PATCH_M, limits.PATCH_POINTS // 9), np.linspace(-0.9, 0.9, 9))
    offsets = np.c_[along.ravel(), cylinder.radius * sine.ravel(), cylinder.radius * np.sqrt(1 - sine.ravel() ** 2)]
    return np.asarray(middle + offsets @ [axis, np.cross(axis, front), front])


def _on_berries(sight: Sight, target: Target) -> np.ndarray:
    """Return those of a frame's readings that lie within a cluster."""
    evidence, within = sight.evidence, (sight.heights(target) < 0) & np.isfinite(sight.evidence.readings_m)
    points = evidence.rays[within] * evidence.readings_m[within][:, None]
    return transformed(evidence.world_from_camera, points[:: len(points) // limits.PATCH_POINTS + 1])


class Patch:
    """Points [N, 3] in the world frame, with the colours and the depths that one frame gave them."""

    def __init__(self, sight: Sight, points: np.ndarray) -> None:
        places, depths_m = sight.project(points)
        index, shown = sight.cells(places)
        gaps = sight.evidence.readings_m[index] - depths_m
        # What is behind something else takes its colour from that.
        shown &= ~((gaps < -target_limits.THICKNESS_M) & (gaps > -depths_m))
        self.points, self._gap_m = points[shown], _usual(gaps[shown]) or 0.0
        usable = sight.colours is not None and shown.any()
        self._colours = _sampled(sight.colours, places[None, shown]) if usable and sight.colours is not None else None

    @classmethod
    def of(cls, sight: Sight, target: Target) -> list["Patch"]:
        """Return the patches of a target, in the world frame, that `sight` has measured: its own, then its parent's."""
        if not target.is_cut:
            return [cls(sight, _on_berries(sight, target))]
        return [cls(sight, _on_bark(sight, wood, target)) for wood in (target.cylinder, *target.parents[:1])]

    def match(self, sight: Sight) -> Match:
        """Look for it in a later frame."""
        places, depths_m = sight.project(self.points)
        shown, shift = sight.cells(places)[1], np.zeros(3)
        if shown.sum() <= limits.MIN_SHOWN_SHARE * len(shown):
            return Match(shift)
        places, depths_m, recognised = places[shown], depths_m[shown], False
        if self._colours is not None and sight.colours is not None:
            cells_per_step = _STEP_M * sight.evidence.scene.camera.fx / sight.evidence.step / depths_m
            tried = places + _STEPS[:, None] * cells_per_step[:, None]
            differences = cv2.transform(
                np.abs(_sampled(sight.colours, tried) - self._colours[:, shown]), np.ones((1, 3))
            )
            # A point that a shift takes out of view says nothing for that shift, or against it.
            weights = sight.cells(tried)[1]
            mismatch = ((np.minimum(differences / 2, 1) * weights).sum(1) + 1) / (weights.sum(1) + 1)
            best = int((mismatch + limits.SHIFT_COST * length(_STEPS)).argmin())
            if recognised := bool(mismatch[best] < limits.MAX_MISMATCH_SHARE):
                places, shift[:2] = tried[best], _STEPS[best] * _STEP_M
        gap_m = _usual(sight.evidence.readings_m[sight.cells(places)[0]] - depths_m)
        if gap_m is not None:
            shift[2] = gap_m - self._gap_m
        return Match(sight.evidence.world_from_camera[:3, :3] @ shift, True, gap_m is not None, recognised)


def _usual(gaps_m: np.ndarray) -> float | None:
    """Return the median distance from points to their readings, or None if too few readings are of those points."""
    near = gaps_m[np.abs(gaps_m) < target_limits.THICKNESS_M]
    return float(np.median(near)) if len(near) > limits.MIN_SHOWN_SHARE * len(gaps_m) else None
