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

_STEPS_M = np.linspace(-limits.SEARCH_M, limits.SEARCH_M, 21)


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


def _sampled(blurred: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(blurred, places.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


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
    points = evidence.points(within)
    return transformed(evidence.world_from_camera, points[:: len(points) // limits.PATCH_POINTS + 1])


def _gap(gaps_m: np.ndarray, share: float) -> float | None:
    """Return the median distance from points to their readings, or None unless this share of them are read."""
    near = gaps_m[np.abs(gaps_m) < target_limits.THICKNESS_M]
    return float(np.median(near)) if len(near) > share * len(gaps_m) else None


class Patch:
    """Points [N, 3] in the world frame, with the colours and the depths that one frame gave them.

    Bark looks much the same along its `axis`, so no shift is sought that way. The fork's other limb shows that.
    """

    def __init__(self, sight: Sight, points: np.ndarray, axis: np.ndarray | None = None) -> None:
        self.points, self._axis = points, axis
        places, depths_m = sight.project(points)
        index, shown = sight.cells(places)
        gaps_m = sight.evidence.readings_m[index] - depths_m
        # What is behind something else takes its colour from that.
        self._known = shown & ~((gaps_m < -target_limits.THICKNESS_M) & (gaps_m > -depths_m))
        self._gap_m = _gap(gaps_m[self._known], limits.DENSE_SHARE)
        self._colours = None if sight.blurred is None or not len(points) else _sampled(sight.blurred, places[None])

    @classmethod
    def of(cls, sight: Sight, target: Target) -> list["Patch"]:
        """Return the patches of a target, in the world frame, that `sight` has measured: its own, then its parent's."""
        if not target.is_cut:
            return [cls(sight, _on_berries(sight, target))]
        limbs = target.cylinder, *target.parents[:1]
        return [cls(sight, _on_bark(sight, limb, target), np.array(limb.axis)) for limb in limbs]

    def renewed(self, sight: Sight, shift: np.ndarray) -> "Patch":
        """Return it as a later frame shows it, in which it has moved by `shift`."""
        return Patch(sight, self.points + shift, self._axis)

    def _shifts(self, sight: Sight) -> np.ndarray:
        """Return the shifts [N, 3] to try, across the line of sight and in the world frame. The middle one is none."""
        view = unit(self.points.mean(0) - sight.camera_position)
        aside = unit(np.cross(view, sight.evidence.world_from_camera[:3, 1] if self._axis is None else self._axis))
        shifts = _STEPS_M[:, None] * aside
        return (
            shifts
            if self._axis is not None
            else (shifts + _STEPS_M[:, None, None] * np.cross(view, aside)).reshape(-1, 3)
        )

    def _by_colour(self, sight: Sight, chosen: np.ndarray) -> np.ndarray | None:
        """Return the shift at which the `chosen` points have their colours again, or None if there is none."""
        if self._colours is None or sight.blurred is None:
            return None
        shifts = self._shifts(sight)
        none, (places, _) = len(shifts) // 2, sight.project(self.points[chosen] + shifts[:, None])
        differences = np.abs(_sampled(sight.blurred, places) - self._colours[:, chosen])
        costs = np.minimum(cv2.transform(differences, np.full((1, 3), 1 / 2)), 1)
        # A point that a shift takes out of view says nothing for that shift, or against it.
        mismatch = np.where(sight.cells(places)[1], costs, costs[none]).mean(1)
        best = int((mismatch + limits.SHIFT_COST_PER_M * length(shifts)).argmin())
        best = best if mismatch[best] < limits.BETTER_RATIO * mismatch[none] else none
        return shifts[best] if np.median(differences[best].max(1)) < limits.MAX_MISMATCH_RATIO else None

    def match(self, sight: Sight) -> Match:
        """Look for it in a later frame."""
        shown = self._known & sight.cells(sight.project(self.points)[0])[1]
        if shown.sum() <= limits.MIN_SHOWN_SHARE * len(shown):
            return Match(np.zeros(3))
        found = self._by_colour(sight, shown)
        shift = np.zeros(3) if found is None else found
        places, depths_m = sight.project(self.points[shown] + shift)
        gaps_m = sight.evidence.readings_m[sight.cells(places)[0]] - depths_m
        if self._gap_m is not None and (gap_m := _gap(gaps_m, limits.DENSE_SHARE)) is not None:
            shift = shift + (gap_m - self._gap_m) * unit(self.points.mean(0) - sight.camera_position)
        # A matcher may lose most of a loose cluster for a frame. Where colour finds it, a few readings bear that out.
        needed = (
            limits.MIN_SHOWN_SHARE
            if found is None
            else min(target_limits.SPECK_CELLS / len(gaps_m), limits.MIN_SHOWN_SHARE)
        )
        return Match(shift, True, _gap(gaps_m, needed) is not None, found is not None)
