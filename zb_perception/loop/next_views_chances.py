"""How likely a view is to settle a doubt. Each thing that can spoil a view is a factor from 0 to 1.

Everything is in the optical frame of the present frame.
"""

import cv2
import numpy as np

from zb_perception.geometry.vectors import across, degrees_between, dot, length, unit
from zb_perception.loop import thresholds as limits
from zb_perception.loop.next_views_doubts import SOUND, Doubt
from zb_perception.loop.next_views_places import margins
from zb_perception.targets._kernels.rays import HOLE
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.thresholds import LEVEL_DEGREES, THORN_M

ROLLS = np.radians([0, -limits.ROLL_DEGREES, limits.ROLL_DEGREES])
"""About the line of sight, from a level camera."""
_MAX_READINGS, _PLACES_AT_ONCE, _ORBIT_COSINE = 1500, 128, np.cos(np.radians(limits.MAX_ORBIT_DEGREES))


def _bell(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.square(values)))


class Outlook:
    """Judges views from `places` [P, 3], each at all `ROLLS`."""

    def __init__(self, evidence: Evidence, places: np.ndarray, up: np.ndarray, settings: TargetSettings) -> None:
        self._places, self._up, self._settings = places, up, settings
        self._camera, self._aim = evidence.scene.camera, _aim(evidence)
        nearest_m = max(evidence.scene.sensor.nearest_m, settings.min_range)
        self._least_range_m = nearest_m + settings.jaw_length + settings.approach_length
        self._holes, self._step = _hole_shares(evidence), evidence.step
        readings = evidence.points()
        stride = len(readings) // _MAX_READINGS + 1
        self._readings = readings[::stride]
        self._areas_m2 = stride * np.square(self._readings[:, 2] * evidence.step / self._camera.fx)
        # All places at once would take tens of megabytes.
        blocks = np.split(places, range(_PLACES_AT_ONCE, len(places), _PLACES_AT_ONCE))
        crowding_m2 = np.concatenate([self._area_within(max(nearest_m, limits.ROOM_M), block) for block in blocks])
        self._room = np.exp(-crowding_m2 / limits.SIGHT_AREA_M2).astype(float)
        self._room *= _bell(length(places) / limits.TRAVEL_M)

    def _area_within(self, radius_m: float, places: np.ndarray) -> np.ndarray:
        """Return the area of the readings that lie within `radius_m` of each place."""
        gaps = np.float32(-2) * places.astype(np.float32) @ self._readings.T
        gaps += dot(self._readings, self._readings)
        return np.asarray((gaps < (radius_m**2 - dot(places, places)).astype(np.float32)[:, None]) @ self._areas_m2)

    def _baselines(self, sights: np.ndarray) -> np.ndarray:
        """Return the camera's X [P, ROLLS, 3] for lines of sight [P, 3]."""
        level = np.cross(sights, self._up)
        # Straight up or down, any roll is level, so the camera keeps its own.
        level = unit(np.where(length(level)[:, None] > 1e-3, level, np.cross((0, 1, 0), sights)))
        return np.asarray(np.c_[np.cos(ROLLS), np.sin(ROLLS)] @ np.stack([level, np.cross(sights, level)], 1))

    def poses(self, doubt: Doubt, places: np.ndarray, rolls: np.ndarray) -> np.ndarray:
        """Return the poses [N, 4, 4] that look at a doubt, for the indices [N] of places and rolls."""
        poses, sights = np.tile(np.eye(4), (len(places), 1, 1)), unit(doubt.focus - self._places[places])
        rights = self._baselines(sights)[np.arange(len(places)), rolls]
        poses[:, :3, :3] = np.stack([rights, np.cross(sights, rights), sights], -1) @ self._aim
        poses[:, :3, 3] = self._places[places]
        return poses

    def framing(self, poses: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return how well `poses` [N, 4, 4] frame `points` [..., 3], as [..., N]: 1 in the middle, 0 at the border."""
        local, camera = (
            np.einsum("...ni,nij->...nj", points[..., None, :] - poses[:, :3, 3], poses[:, :3, :3]),
            self._camera,
        )
        offsets = np.abs(2 * camera.project(local) / (camera.width, camera.height) - 1).max(-1)
        return np.asarray(np.clip(2 - 2 * offsets, 0, 1) * (local[..., 2] > 0))

    def _range(self, ranges_m: np.ndarray) -> np.ndarray:
        least_m = max(self._least_range_m - limits.VIEW_MARGIN_M / 2, self._settings.min_range)
        usable = (ranges_m > least_m) & (ranges_m < self._settings.max_range)
        best_m = self._least_range_m + limits.VIEW_MARGIN_M
        return np.asarray(usable * _bell(np.log(ranges_m / best_m) / limits.RANGE_LOG))

    def _backdrop(self, sights: np.ndarray) -> np.ndarray:
        """Return how well depth reads the far background of each line of sight. Before holes, no way is seen free."""
        (height, width), cells = self._holes.shape, self._camera.project(sights) / self._step
        # The image's sides have holes of their own, where the second lens does not see.
        x, y = cells.clip((width / 4, 0), (width * 3 / 4, height - 1)).astype(int).T
        return np.asarray((1 + 3 * np.exp(-self._holes[y, x] / limits.HOLE_SHARE)) / 4)

    def _sight(self, doubt: Doubt, sights: np.ndarray, ranges_m: np.ndarray) -> np.ndarray:
        """Return how clear of readings the tool's way is, along each line of sight."""
        width_m = self._settings.tool_radius + self._settings.clearance
        offsets = (doubt.point - self._readings).astype(np.float32)
        near = offsets @ unit(doubt.point) > _ORBIT_COSINE * length(offsets) - width_m
        offsets, before = offsets[near], sights.astype(np.float32) @ offsets[near].T
        # A reading is within the way's width if it lies more than this far along the line of sight.
        least_m = np.sqrt(np.maximum(dot(offsets, offsets) - width_m**2, (doubt.radius_m + THORN_M) ** 2))
        inside = (before > least_m) & (before < ranges_m.astype(np.float32)[:, None])
        return np.asarray(1 / (1 + inside @ self._areas_m2[near] / limits.SIGHT_AREA_M2) ** 2)

    def _angle(self, doubt: Doubt, sights: np.ndarray, baselines: np.ndarray) -> np.ndarray:
        """Return how well a fork shows from the side, how level the camera is, and how it differs across a wire."""
        factors = np.ones(baselines.shape[:2])
        if doubt.axes:
            factors *= 1 - np.square(sights @ doubt.axes[0])[:, None]
        if len(doubt.axes) > 1:
            factors *= (1 + 2 * np.square(sights @ unit(np.cross(doubt.axes[0], doubt.axes[1])))[:, None]) / 3
        # A model tells a branch's class by its slope in the picture. A cluster looks the same either way up.
        tilt = limits.TILT_DEGREES * (1 if doubt.target.is_cut else 2)
        pitches = 90 - degrees_between(sights, self._up)
        factors *= _bell(np.square(pitches / tilt))[:, None] * _bell(np.degrees(ROLLS) / tilt)
        if doubt.behind_wire:
            rises = np.degrees(sights[:, 1] - unit(doubt.point)[1]) / limits.SAME_VIEW_DEGREES
            factors *= 1 - _bell(rises)[:, None] * _bell(np.degrees(baselines[..., 1]) / LEVEL_DEGREES) * 3 / 4
        return factors

    def _novelty(
        self, doubt: Doubt, trail: np.ndarray, sights: np.ndarray, ranges_m: np.ndarray, baselines: np.ndarray
    ) -> np.ndarray:
        """Return how much each view differs from those that have shown the target, less for each failed attempt."""
        offsets, framed = doubt.point - trail[:, :3, 3], self.framing(trail, doubt.point)
        trail, offsets, framed = trail[framed > 0], offsets[framed > 0], framed[framed > 0]
        turns = np.degrees(np.arccos((sights @ unit(offsets).T).clip(-1, 1))) / limits.SAME_VIEW_DEGREES
        same = framed * _bell(turns) * _bell(np.log(ranges_m[:, None] / length(offsets)) / limits.SAME_RANGE_LOG)
        rolls = np.degrees(np.arccos(np.abs(baselines @ trail[:, :3, 0].T).clip(0, 1))) / limits.SAME_ROLL_DEGREES
        aimed = degrees_between(trail[:, :3, :3] @ self._aim[2], doubt.focus - trail[:, :3, 3]) < limits.AIMED_DEGREES
        # The way to a view passes many poses that are aimed at its target, so they count by the ground that they cover.
        cells = np.c_[
            np.degrees(unit(offsets)) / limits.SAME_VIEW_DEGREES,
            np.degrees(trail[:, :3, 0]) / limits.SAME_ROLL_DEGREES,
            np.log(length(offsets)) / limits.SAME_RANGE_LOG,
        ]
        attempts = len(np.unique(cells[aimed].round(), axis=0))
        repeats = (same[:, None] * _bell(rolls)).max(-1, initial=0) * (doubt.refusal not in SOUND)
        return np.asarray((1 - repeats) * limits.RETRY_SHARE**attempts)

    def chances(self, doubt: Doubt, failed: np.ndarray) -> np.ndarray:
        """Return the chance [P, ROLLS] that a view settles a doubt, which the poses `failed` [T, 4, 4] have not."""
        offsets = doubt.point - self._places
        sights, ranges_m = unit(offsets), np.maximum(length(offsets), 1e-6)
        chances = np.zeros((len(sights), len(ROLLS)))
        best = limits.SETTLED_SHARES[doubt.refusal] * self._room * self._range(ranges_m)
        # The other factors take longer, and can only lower a chance.
        hopeful = (best > limits.MIN_CHANCE_SHARE / limits.MAX_DOUBTS) & (sights @ unit(doubt.point) > _ORBIT_COSINE)
        if hopeful.any():
            sights, ranges_m, baselines = sights[hopeful], ranges_m[hopeful], self._baselines(sights[hopeful])
            of_place = best[hopeful] * self._sight(doubt, sights, ranges_m) * self._backdrop(sights)
            of_pose = self._angle(doubt, sights, baselines) * self._novelty(doubt, failed, sights, ranges_m, baselines)
            chances[hopeful] = of_place[:, None] * of_pose
        return chances


def _hole_shares(evidence: Evidence) -> np.ndarray:
    """Return, for each cell, the share of those about it that have no reading and prove nothing."""
    holes = (evidence.proof.kinds == HOLE) & (evidence.proof.depth_m == np.inf)
    size = round(np.radians(limits.BACKDROP_DEGREES) * evidence.scene.camera.fx / evidence.step) + 1
    return cv2.blur(holes.astype(np.float32), (size, size))


def _aim(evidence: Evidence) -> np.ndarray:
    """Return the turn, sight_from_camera, that puts the line of sight where the image is furthest from the tool."""
    if evidence.scene.self_mask is None:
        return np.eye(3)
    weights = margins(evidence) ** 4
    ray = unit(np.tensordot(weights, evidence.rays, 2).astype(float) + np.array([0, 0, 1e-6]))
    right = unit(across(np.array([1.0, 0, 0]), ray))
    return np.array([right, np.cross(ray, right), ray])
