"""The one free-space query: whether the space that the tool sweeps on its way to a target is free."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Literal

import cv2
import numpy as np

from zb_perception.geometry.vectors import transformed
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels import rays
from zb_perception.targets._kernels.rays import Sweep
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.space.grids import box, fences, opened
from zb_perception.targets.target import Target

Verdict = Literal["free", "occupied", "unknown"]
_RIM = np.exp(2j * np.pi * np.arange(12) / 12) / math.cos(math.pi / 12)


@lru_cache(maxsize=1)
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
    runs_on[pieces[fences(own, ~runs_on.take(pieces) & measured)]] = True
    return ~runs_on.take(pieces)


class TargetView:
    """One frame's evidence about one target, which is in its optical frame. `instances` are the target's own masks."""

    def __init__(self, evidence: Evidence, target: Target, instances: Sequence[int]) -> None:
        self.evidence, self.target, self.instances = evidence, target, instances
        self.camera_from_world = np.linalg.inv(evidence.world_from_camera)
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
        depth_m, kinds, inside = depth_m[window], kinds[window], masks[window]
        distance = cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3)
        ball = (*target.position, 0, 0, 0, target.size.max() / 2)
        wood = [(*part.point, *part.axis, part.radius) for part in (target.cylinder, *target.parents)]
        heights = rays.heights(evidence.rays[window], depth_m, np.array(wood if target.is_cut else [ball], float))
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

    def _cells(self, points: np.ndarray) -> np.ndarray:
        """Return the columns and rows [N, 2] of points in the optical frame, or -1 for those behind the camera."""
        pixels = self.evidence.scene.camera.project(points)
        return np.where(points[:, 2:] > 0, np.floor((pixels + 0.5) / self.evidence.step), -1).astype(int)

    def doubts(self, sweep: Sweep, world_from_target: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return the rays that do not show the sweep free, as `rays.cast` does, and whether all of it is in view."""
        camera_from_target, evidence = self.camera_from_world @ world_from_target, self.evidence
        cells = self._cells(transformed(camera_from_target, _hull(sweep)))
        (left, top), (right, bottom) = cells.min(0).tolist(), cells.max(0).tolist()
        window = np.s_[max(top, 0) : max(bottom + 1, 0), max(left, 0) : max(right + 1, 0)]
        (depth_m, kinds, *_), to_target = evidence.proof, np.linalg.inv(camera_from_target)
        layers = evidence.rays[window], depth_m[window], kinds[window], self._own[window]
        rows = rays.cast(*layers, to_target, sweep, self._tolerance_m)
        return rows, min(left, top) >= 0 and bottom < evidence.size_hw[0] and right < evidence.size_hw[1]

    def shows_free(self, points: np.ndarray) -> np.ndarray:
        """Return whether this frame proves each of `points` [N, 3], in the world frame, to be free."""
        points = transformed(self.camera_from_world, points)
        depth_m, cells = self.evidence.proof.depth_m, self._cells(points)
        seen = ((cells >= 0) & (cells < depth_m.shape[::-1])).all(1)
        x, y = cells[seen].T
        clear = ~self.evidence.unproved[y, x]
        seen[seen] = (clear & (depth_m[y, x] > points[seen, 2] + self._tolerance_m)) | (self._own[y, x] == rays.OWN)
        return seen

    def on_level_lines(self, rows: np.ndarray) -> np.ndarray:
        """Return which of the rays `rows`, from `doubts`, lie on a level line."""
        level = self.evidence.proof.level
        x, y = self._cells(np.insert(rows[:, :2], 2, 1, 1)).clip(0, np.array(level.shape[::-1]) - 1).T
        return np.asarray(level[y, x])

    def can_settle(self, other: "TargetView", *, level: bool) -> bool:
        """Return whether this frame is another view of what `other` finds occluded, or sees as an unplaced line.

        Motion along the baseline leaves a `level` wire where it was, so that needs another height or a rolled wrist.
        """
        motion = other.camera_from_world @ self.evidence.world_from_camera
        if level and abs(motion[1, 0]) > math.sin(math.radians(limits.LEVEL_DEGREES)):
            return True
        return math.hypot(*motion[int(level) : 2, 3]) > limits.VIEWPOINT_M


def _unsettled(view: TargetView, rows: np.ndarray, views: Sequence[TargetView], *, level: bool) -> int:
    """Return how many of a view's doubtful rays no other view shows to be free."""
    others = [other for other in views if other is not view and other.can_settle(view, level=level)]
    if not (others and len(rows)):
        return len(rows)
    depths = np.linspace(rows[:, 2], rows[:, 3], 48).T[..., None]
    points = transformed(view.evidence.world_from_camera, np.insert(rows[:, None, :2], 2, 1, 2) * depths).reshape(-1, 3)
    free = np.logical_or.reduce([other.shows_free(points) for other in others])
    return int(np.count_nonzero(~free.reshape(len(rows), -1).all(1)))


def query(sweep: Sweep, world_from_target: np.ndarray, views: Sequence[TargetView]) -> Verdict:
    """Return whether a sweep is free, by the frames `views`, of which the first is the present one.

    Any frame may show it occupied, or add a wire that has not been placed. An earlier one may settle what the present
    one cannot see for a measured reason, but never a hole or what is outside the image: something may have come there.
    """
    for view in views:
        rows, in_view = view.doubts(sweep, world_from_target)
        counts, present = np.bincount(rows[:, 4].astype(int), minlength=5).tolist(), view is views[0]
        if counts[rays.OCCUPIED] >= limits.SPECK_CELLS:
            return "occupied"
        doubts = counts[rays.HOLE] + counts[rays.OCCUPIED] if present else 0
        rows = rows[(rows[:, 4] == rays.LINE) | ((rows[:, 4] == rays.OCCLUDED) & present)]
        levels = view.on_level_lines(rows) & (rows[:, 4] == rays.LINE)
        for level in (True, False):
            if (present and not in_view) or doubts >= limits.SPECK_CELLS:
                return "unknown"
            doubts += _unsettled(view, rows[levels == level], views, level=level)
        if doubts >= limits.SPECK_CELLS:
            return "unknown"
    return "free"


def query_space(sweep: Sweep, world_from_sweep: np.ndarray, frames: Sequence[Evidence]) -> Verdict:
    """Return what `query` does for a sweep that leads to no target, so that nothing in it is excused."""
    place = Target("", 0, None, position=world_from_sweep[:3, 3])
    views = [TargetView(frame, place.transformed(np.linalg.inv(frame.world_from_camera)), []) for frame in frames]
    return query(sweep, world_from_sweep, views)
