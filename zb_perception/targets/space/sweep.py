"""The one free-space query: whether the space that the tool sweeps on its way to a target is free."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import cv2
import numpy as np

from zb_perception.geometry.poses import inverse
from zb_perception.geometry.vectors import transformed
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels import rays
from zb_perception.targets._kernels.rays import Sweep
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.space.grids import box, fences, opened
from zb_perception.targets.target import Target

Verdict = Literal["free", "occupied", "unknown"]
Window = tuple[slice, slice]
_RIM = np.exp(2j * np.pi * np.arange(12) / 12) / math.cos(math.pi / 12)
_ALONG_RAY, _RAYS_AT_ONCE = np.linspace(0, 1, 48), 64


class Outline(NamedTuple):
    """Where a sweep shows in a frame."""

    window: Window
    """The cells of the grid that hold it."""
    in_view: bool
    """Whether all of it is in the image."""
    end_m: float
    """Its greatest depth."""


@lru_cache(maxsize=4)
def _hull(sweep: Sweep) -> np.ndarray:
    """Return points [N, 3] whose convex hull holds the sweep."""
    body = [(*(sweep.radius * np.array([rim.real, rim.imag])), z) for rim in _RIM for z in sweep[1:3]]
    jaws = [(x * sweep.half_thickness, y * sweep.half_opening, sweep.jaws_to) for x in (-1, 1) for y in (-1, 1)]
    return np.array(body + jaws * (sweep.jaws_to > sweep.body_to))


def _thorns(own: np.ndarray, near: np.ndarray, beyond: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Return the pieces of what is `near` the target's `own` cells that end before they reach any that is `beyond`."""
    # A matcher sees a wire in pieces, so gaps are bridged.
    count, pieces = cv2.connectedComponents(cv2.dilate((near & ~own).view(np.uint8), box(3)))
    pieces[own | ~near] = 0
    runs_on = np.zeros(count, bool)
    runs_on[0], runs_on[pieces[beyond]] = True, True
    # A thorn ends in the air. A tie, or a wire along a limb, fences off some of the background.
    if (thorns := ~runs_on.take(pieces)).any():
        runs_on[pieces[fences(own, thorns & measured)]] = True
        thorns &= ~runs_on.take(pieces)
    return np.asarray(thorns)


def heights_above(target: Target, evidence: Evidence, depth_m: np.ndarray, window: Window) -> np.ndarray:
    """Return how far each depth in a window of the grid lies above a target's bark, its parents' or its berries."""
    wood = [(*part.point, *part.axis, part.radius) for part in (target.cylinder, *target.parents)]
    shapes = np.array(wood if target.is_cut else [(*target.position, 0, 0, 0, target.size.max() / 2)], float)
    return rays.heights(
        evidence.rays[window], depth_m[window], shapes, evidence.farthest_m + limits.MAX_CLUSTER_RADIUS_M
    )


def outline(sweep: Sweep, camera_from_target: np.ndarray, evidence: Evidence) -> Outline:
    """Return where a sweep shows in a frame."""
    hull = transformed(camera_from_target, _hull(sweep))
    (left, top), (right, bottom) = np.sort(evidence.cells_at(hull), 0)[[0, -1]].tolist()
    window = np.s_[max(top, 0) : max(bottom + 1, 0), max(left, 0) : max(right + 1, 0)]
    if hull[:, 2].min() <= 0:  # It passes the camera, so it may show anywhere.
        window = np.s_[:, :]
    in_view = min(left, top) >= 0 and bottom < evidence.size_hw[0] and right < evidence.size_hw[1]
    return Outline(window, in_view, float(hull[:, 2].max()))


class TargetView:
    """One frame's evidence about one target, which is in its optical frame. `instances` are the target's own masks."""

    def __init__(self, evidence: Evidence, target: Target, instances: Sequence[int]) -> None:
        self.evidence, self.target, self.instances = evidence, target, instances
        self.camera_from_world = evidence.camera_from_world
        self._tolerance_m = evidence.scene.sensor.tolerance(float(target.position[2]))

    @cached_property
    def _own(self) -> np.ndarray:
        """The cells of the target's own wood or berries: its masks, and whatever ends within a thorn's length."""
        evidence, target = self.evidence, self.target
        scene, (depth_m, kinds, lines, _) = evidence.scene, evidence.proof
        masks = evidence.cells_of(self.instances)
        if not masks.any():
            return masks
        reach = limits.THORN_M * scene.camera.fx / target.position[2] / evidence.step
        left, top, width, height = cv2.boundingRect(masks)
        margin = math.ceil(reach) + 2
        window = np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
        heights = heights_above(target, evidence, depth_m, window)
        depth_m, kinds, inside = depth_m[window], kinds[window], masks[window]
        distance = cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3)
        # On or beside its masks, only a reading well before the bark is of something else, as is a line that runs on.
        foreign = (heights > limits.THORN_M + self._tolerance_m) & (depth_m < target.position[2])
        foreign |= lines[window]
        # Beside the masks, what has no range is their edge only if it is a thin fringe, and in no other mask.
        unranged = opened(kinds == rays.HOLE, 5) | ((kinds != rays.MEASURED) & (evidence.masked[window] > 0))
        foreign |= unranged & (distance > 0)
        bleed = distance <= limits.BLEED_SLACKS * scene.slack_px / evidence.step + 0.5
        own = bleed & ~foreign
        near = (kinds != rays.MEASURED) | (heights < 2 * limits.THORN_M + self._tolerance_m)
        thorns = _thorns(own, near, foreign | (distance > reach), kinds == rays.MEASURED)
        crossed = lines[window] & (kinds == rays.LINE) & (heights < self._tolerance_m)
        crossed |= self._unplaced_twigs()[window] & bleed
        masks[window] = np.where(crossed, rays.CROSSED, own | thorns)
        return masks

    def _unplaced_twigs(self) -> np.ndarray:
        """Return the cells of other thin wood that the matcher has lost nearby. Before bark, it reads the bark."""
        evidence, lost = self.evidence, self.evidence.proof.kinds == rays.LINE
        scene, found = evidence.scene, np.zeros_like(lost)
        for other in {other for index in self.instances for other in scene.touching(index, 0)} - {*self.instances}:
            if other in scene.wood and (line := scene.line(other)) and line.widest < 5 * evidence.step:
                cells = evidence.cells_of([other])
                if np.count_nonzero(gaps := cells & lost) >= limits.SPECK_CELLS:
                    found |= (cells & cv2.dilate(gaps, box(limits.LINE_CELLS))).view(bool)
        return found

    def doubts(self, sweep: Sweep, camera_from_target: np.ndarray, shown: Outline) -> np.ndarray:
        """Return the rays that do not show the sweep free, as `rays.cast` does."""
        (depth_m, kinds, *_), window = self.evidence.proof, shown.window
        layers = self.evidence.rays[window], depth_m[window], kinds[window], self._own[window]
        return rays.cast(*layers, inverse(camera_from_target), sweep, shown.end_m, self._tolerance_m)

    def shows_free(self, points: np.ndarray) -> np.ndarray:
        """Return whether this frame proves each of `points` [N, 3], in the world frame, to be free."""
        points = transformed(self.camera_from_world, points)
        depth_m, cells = self.evidence.proof.depth_m, self.evidence.cells_at(points)
        seen = ((cells >= 0) & (cells < depth_m.shape[::-1])).all(1)
        x, y = cells[seen].T
        clear = ~self.evidence.unproved[y, x]
        seen[seen] = (clear & (depth_m[y, x] > points[seen, 2] + self._tolerance_m)) | (self._own[y, x] == rays.OWN)
        return seen

    def on_level_lines(self, rows: np.ndarray) -> np.ndarray:
        """Return which of the rays `rows`, from `doubts`, lie on a level line."""
        level = self.evidence.proof.level
        x, y = self.evidence.cells_at(_directions(rows)).clip(0, np.array(level.shape[::-1]) - 1).T
        return np.asarray(level[y, x])

    def can_settle(self, other: "TargetView", *, level: bool) -> bool:
        """Return whether this frame is another view of what `other` finds occluded, or sees as an unplaced line.

        Motion along the baseline leaves a `level` wire where it was, so that needs another height or a rolled wrist.
        """
        motion = other.camera_from_world @ self.evidence.world_from_camera
        if level and abs(motion[1, 0]) > math.sin(math.radians(limits.LEVEL_DEGREES)):
            return True
        return math.hypot(*motion[int(level) : 2, 3]) > limits.VIEWPOINT_M


def _directions(rows: np.ndarray) -> np.ndarray:
    """Return the points [N, 3] that the rays `rows` have at a depth of 1 m."""
    points = rows[:, :3].copy()
    points[:, 2] = 1
    return points


def _unsettled(view: TargetView, rows: np.ndarray, views: Sequence[TargetView], *, level: bool) -> int:
    """Return how many of a view's doubtful rays no other view shows to be free. It stops counting at `SPECK_CELLS`."""
    if not (len(rows) and (others := [one for one in views if one is not view and one.can_settle(view, level=level)])):
        return len(rows)
    count, batches = 0, math.ceil(len(rows) / _RAYS_AT_ONCE)
    for first in range(batches):
        batch = rows[first::batches]
        depths = batch[:, 2:3] + (batch[:, 3:4] - batch[:, 2:3]) * _ALONG_RAY
        points = transformed(view.evidence.world_from_camera, _directions(batch)[:, None] * depths[..., None])
        free = np.zeros(points.shape[:2], bool)
        for other in others:
            free[~free] = other.shows_free(points[~free])
            if free.all():
                break
        if (count := count + int(np.count_nonzero(~free.all(1)))) >= limits.SPECK_CELLS:
            break
    return count


def query(sweep: Sweep, world_from_target: np.ndarray, views: Sequence[TargetView], *, hasty: bool = False) -> Verdict:
    """Return whether a sweep is free, by the frames `views`, of which the first is the present one.

    Any frame may show it occupied, or add a wire that has not been placed. An earlier one may settle what the present
    one cannot see for a measured reason, but never a hole or what is outside the image: something may have come there.
    With `hasty`, a sweep that leaves the image is "unknown" even if it is occupied.
    """
    for view in views:
        camera_from_target, present = view.camera_from_world @ world_from_target, view is views[0]
        shown = outline(sweep, camera_from_target, view.evidence)
        if hasty and present and not shown.in_view:
            return "unknown"
        rows = view.doubts(sweep, camera_from_target, shown)
        counts = np.bincount(rows[:, 4].astype(int), minlength=5).tolist()
        if counts[rays.OCCUPIED] >= limits.SPECK_CELLS:
            return "occupied"
        doubts = counts[rays.HOLE] + counts[rays.OCCUPIED] if present else 0
        if (present and not shown.in_view) or doubts >= limits.SPECK_CELLS:
            return "unknown"
        rows = rows[(rows[:, 4] == rays.LINE) | ((rows[:, 4] == rays.OCCLUDED) & present)]
        if doubts + len(rows) >= limits.SPECK_CELLS:
            levels = view.on_level_lines(rows) & (rows[:, 4] == rays.LINE)
            for level in (True, False):
                if (
                    doubts := doubts + _unsettled(view, rows[levels == level], views, level=level)
                ) >= limits.SPECK_CELLS:
                    return "unknown"
    return "free"


def query_space(sweep: Sweep, world_from_sweep: np.ndarray, frames: Sequence[Evidence]) -> Verdict:
    """Return what `query` does for a sweep that leads to no target, so that nothing in it is excused."""
    place = Target("", 0, None, position=world_from_sweep[:3, 3])
    views = [TargetView(frame, place.transformed(frame.camera_from_world), []) for frame in frames]
    return query(sweep, world_from_sweep, views)
