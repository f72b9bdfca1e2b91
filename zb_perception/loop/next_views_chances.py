"""How likely a view is to settle a doubt. Each thing that can spoil a view is a factor from 0 to 1.

Everything is in the optical frame of the present frame.
"""

import math

import cv2
import numpy as np

from zb_perception.geometry.vectors import across, degrees_between, dot, length, unit
from zb_perception.loop import thresholds as limits
from zb_perception.loop.next_views_doubts import ODDS, Doubt
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.thresholds import THORN_M

ROLLS = np.radians([0, -30, 30, -60, 60])
"""About the line of sight, from a level camera."""
_MAX_READINGS = 2000


def _bell(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.square(values)))


class Outlook:
    """Judges views from `places` [P, 3], each at all `ROLLS`. `trail` [T, 4, 4] are the poses that have been tried."""

    def __init__(
        self, evidence: Evidence, places: np.ndarray, trail: np.ndarray, up: np.ndarray, settings: TargetSettings
    ) -> None:
        self._places, self._trail, self._up, self._settings = places, trail, up, settings
        self._camera, self._aim = evidence.scene.camera, _aim(evidence)
        nearest_m = max(evidence.scene.sensor.nearest_m, settings.min_range)
        self._best_range_m = nearest_m + settings.jaw_length + settings.approach_length + limits.VIEW_MARGIN_M
        readings = evidence.points()
        stride = len(readings) // _MAX_READINGS + 1
        self._readings = readings[::stride]
        self._areas_m2 = stride * np.square(self._readings[:, 2] * evidence.step / self._camera.fx)
        # What is too near gives no depth, and is where a tool on the same wrist would be.
        gaps = dot(places, places)[:, None] - 2 * places @ self._readings.T + dot(self._readings, self._readings)
        self._room = np.exp(-((gaps < (nearest_m + limits.VIEW_MARGIN_M) ** 2) @ self._areas_m2) / limits.SIGHT_AREA_M2)

    def _baselines(self, sights: np.ndarray) -> np.ndarray:
        """Return the camera's X [P, ROLLS, 3] for lines of sight [P, 3]."""
        level = np.cross(sights, self._up)
        level = unit(
            np.where(length(level)[:, None] > 1e-3, level, np.cross(sights, np.roll(self._up, 1) * (1, -1, 2)))
        )
        return np.asarray(
            level[:, None] * np.cos(ROLLS)[:, None] + np.cross(sights, level)[:, None] * np.sin(ROLLS)[:, None]
        )

    def pose(self, doubt: Doubt, place: int, roll: int) -> np.ndarray:
        """Return the 4x4 pose at a place that looks at a doubt."""
        pose, sight = np.eye(4), unit(doubt.point - self._places[place])
        right = self._baselines(sight[None])[0, roll]
        pose[:3, :3] = np.column_stack([right, np.cross(sight, right), sight]) @ self._aim
        pose[:3, 3] = self._places[place]
        return pose

    def framing(self, poses: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return how well each of `poses` [N, 4, 4] frames a point: 1 in the middle, and 0 at the border or beyond."""
        local, camera = np.einsum("ni,nij->nj", point - poses[:, :3, 3], poses[:, :3, :3]), self._camera
        offsets = np.abs(2 * camera.project(local) / (camera.width, camera.height) - 1).max(1)
        return np.asarray(np.clip(2 - 2 * offsets, 0, 1) * (local[:, 2] > 0))

    def _range(self, ranges_m: np.ndarray) -> np.ndarray:
        least_m, settings = self._best_range_m - 2 * limits.VIEW_MARGIN_M, self._settings
        usable = (ranges_m > max(least_m, settings.min_range)) & (ranges_m < settings.max_range)
        return np.asarray(usable * _bell(np.log(ranges_m / self._best_range_m) / limits.RANGE_LOG))

    def _sight(self, doubt: Doubt, sights: np.ndarray) -> np.ndarray:
        """Return how clear of readings the tool's way is, along each line of sight."""
        offsets = doubt.point - self._readings
        squares, before = dot(offsets, offsets), sights @ offsets.T
        width_m = self._settings.tool_radius + self._settings.clearance
        inside = (before > doubt.radius_m + THORN_M) & (squares - before**2 < width_m**2)
        inside &= before < length(doubt.point - self._places)[:, None]
        known = degrees_between(sights, doubt.point) < limits.MAX_ORBIT_DEGREES
        return np.asarray(known / (1 + inside @ self._areas_m2 / limits.SIGHT_AREA_M2) ** 2)

    def _angle(self, doubt: Doubt, sights: np.ndarray, baselines: np.ndarray) -> np.ndarray:
        """Return how well wood shows from the side, and how well it and a wire lie across the baseline."""
        factors = np.ones(baselines.shape[:2])
        for axis in doubt.axes:
            flat = across(np.broadcast_to(axis, sights.shape), sights)
            factors *= length(flat)[:, None] * (1 - dot(baselines, unit(flat)[:, None]) ** 4 / 2)
        if doubt.behind_wire:
            factors *= 1 - baselines[..., 0] ** 4 * 3 / 4
        return factors

    def _novelty(self, doubt: Doubt, sights: np.ndarray, ranges_m: np.ndarray, baselines: np.ndarray) -> np.ndarray:
        """Return how much each view differs from those that have shown the target, less for each failed attempt."""
        trail = self._trail
        offsets, framed = doubt.point - trail[:, :3, 3], self.framing(trail, doubt.point)
        trail, offsets, framed = trail[framed > 0], offsets[framed > 0], framed[framed > 0]
        turns = np.degrees(np.arccos((sights @ unit(offsets).T).clip(-1, 1))) / limits.SAME_VIEW_DEGREES
        same = framed * _bell(turns) * _bell(np.log(ranges_m[:, None] / length(offsets)) / limits.SAME_RANGE_LOG)
        rolls = np.degrees(np.arccos(np.abs(baselines @ trail[:, :3, 0].T).clip(0, 1))) / limits.SAME_ROLL_DEGREES
        aimed = degrees_between(trail[:, :3, :3] @ self._aim[2], offsets) < limits.AIMED_DEGREES
        # The way to a view passes many poses that are aimed at its target, so they count by the ground that they cover.
        cells = np.c_[
            np.degrees(unit(offsets)) / limits.SAME_VIEW_DEGREES,
            np.degrees(trail[:, :3, 0]) / limits.SAME_ROLL_DEGREES,
            np.log(length(offsets)) / limits.SAME_RANGE_LOG,
        ]
        attempts = len(np.unique(cells[aimed].round(), axis=0))
        return np.asarray((1 - (same[:, None] * _bell(rolls)).max(-1, initial=0)) * limits.RETRY_SHARE**attempts)

    def factors(self, doubt: Doubt) -> dict[str, np.ndarray]:
        offsets = doubt.point - self._places
        sights, ranges_m = unit(offsets), np.maximum(length(offsets), 1e-6)
        baselines = self._baselines(sights)
        return dict(
            room=self._room[:, None],
            range=self._range(ranges_m)[:, None],
            sight=self._sight(doubt, sights)[:, None],
            angle=self._angle(doubt, sights, baselines),
            novelty=self._novelty(doubt, sights, ranges_m, baselines),
        )

    def chances(self, doubt: Doubt) -> np.ndarray:
        """Return the chance [P, ROLLS] that a view which looks at a doubt settles it."""
        return ODDS[doubt.refusal] * math.prod(self.factors(doubt).values())


def _aim(evidence: Evidence) -> np.ndarray:
    """Return the turn, sight_from_camera, that puts the line of sight where the image is furthest from the tool."""
    if (tool := evidence.scene.self_mask) is None:
        return np.eye(3)
    clear = cv2.resize((tool == 0).view(np.uint8), evidence.size_hw[::-1], interpolation=cv2.INTER_NEAREST)
    weights = cv2.distanceTransform(np.pad(clear, 1), cv2.DIST_L2, 3)[1:-1, 1:-1] ** 4
    ray = unit(np.tensordot(weights, evidence.rays, 2).astype(float) + np.array([0, 0, 1e-6]))
    right = unit(across(np.array([1.0, 0, 0]), ray))
    return np.array([right, np.cross(ray, right), ray])
