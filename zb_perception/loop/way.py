"""Watching a way that has been seen to be free, for whatever comes into it.

As the camera nears, the way can no longer be proved free: it leaves the image, and is too near for depth. So each frame
is held against an earlier one, and must show nothing in or before the way that a still scene does not explain.
"""

import math

import cv2
import numpy as np

from zb_perception.geometry.poses import inverse
from zb_perception.geometry.vectors import transformed
from zb_perception.loop import thresholds as limits
from zb_perception.loop.sight import COLOUR_UNITS, Sight
from zb_perception.targets import thresholds as target_limits
from zb_perception.targets._kernels import rays
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.approach import tool_sweep
from zb_perception.targets.space.grids import box, opened, patches
from zb_perception.targets.space.sweep import outline
from zb_perception.targets.target import Target

# Colour is compared on every second cell.
_STRIDE, _MAX_DEPTHS = 2, 24


def _span(sight: Sight, target: Target, settings: TargetSettings) -> tuple[np.ndarray, np.ndarray]:
    """Return the depths at which each cell's ray enters and leaves the way. Both are 0 if it does not cross it."""
    world_from_target = np.eye(4)
    world_from_target[:3] = np.c_[target.rotation, target.position]
    camera_from_target, sweep = sight.camera_from_world @ world_from_target, tool_sweep(target, settings)
    rows, columns = outline(sweep, camera_from_target, sight.evidence).window
    spans = np.zeros((2, *sight.evidence.size_hw), np.float32)
    spans[:, rows, columns] = rays.spans(sight.evidence.rays[rows, columns], inverse(camera_from_target), sweep)
    return spans[0], spans[1]


def _points(sight: Sight, cells: np.ndarray) -> np.ndarray:
    return transformed(sight.evidence.world_from_camera, sight.evidence.points(cells))


def _new_readings(now: Sight, then: Sight, cells: np.ndarray, tolerance_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the `cells` whose readings lie where the earlier frame had nothing, and those that it did not show."""
    new, unseen = np.zeros_like(cells), np.zeros_like(cells)
    places, depths_m = then.project(_points(now, cells))
    index, shown = then.cells(places)
    nearest_m = cv2.erode(then.evidence.readings_m, box(limits.SAME_PLACE_CELLS), borderType=cv2.BORDER_REPLICATE)
    new[cells], unseen[cells] = shown & (nearest_m[index] > depths_m + 2 * tolerance_m), ~shown
    return new, unseen


def _new_colours(now: Sight, then: Sight, nearest_m: float) -> np.ndarray | None:
    """Return the cells whose colour the earlier frame has nowhere along their ray, from `nearest_m` to infinity."""
    if now.colours is None or then.colours is None:
        return None
    grid = np.s_[::_STRIDE, ::_STRIDE]
    colours = cv2.blur(now.colours, (3, 3))[grid].reshape(-1, 3)
    directions = now.evidence.rays[grid].reshape(-1, 3) @ now.evidence.world_from_camera[:3, :3].T
    low, high = then.colour_bounds
    parallax = math.dist(now.camera_position, then.camera_position) / nearest_m / target_limits.CELL_RADIANS
    left, gain = np.arange(len(colours)), None
    for nearness in np.linspace(
        1e-3, 1 / nearest_m, min(math.ceil(parallax / limits.SAME_PLACE_CELLS) + 1, _MAX_DEPTHS)
    ):
        index, shown = then.cells(then.project(now.camera_position + directions.take(left, 0) / nearness)[0])
        cells = np.ravel_multi_index(index, then.evidence.size_hw)
        if gain is None:
            most = limits.MAX_GAIN_LOG / COLOUR_UNITS
            gain = np.median(colours[::7] - then.colours.reshape(-1, 3)[cells[::7]], 0).clip(-most, most)
        found = colours.take(left, 0) - gain
        first, second, third = np.maximum(low.take(cells, 0) - found, found - high.take(cells, 0)).T
        if not len(left := left[shown & ((first > 1) | (second > 1) | (third > 1))]):
            break
    changed = np.zeros(now.evidence.rays[grid].shape[:2], np.uint8)
    changed.flat[left] = 1
    return cv2.resize(changed, now.evidence.size_hw[::-1], interpolation=cv2.INTER_NEAREST).view(bool)


def _intrudes(changed: np.ndarray, in_way: np.ndarray, cells: int, behind: np.ndarray | None = None) -> bool:
    """Return whether a patch of this many `changed` cells reaches `in_way`, and is not measured to be `behind` it."""
    if np.count_nonzero(changed & in_way) < target_limits.SPECK_CELLS:
        return False
    labels, areas, _ = patches(changed)
    inside = np.bincount(labels[changed & in_way], minlength=len(areas))
    suspect = (areas >= cells) & (inside >= target_limits.SPECK_CELLS)
    if behind is not None:
        suspect &= np.bincount(labels[changed & in_way & behind], minlength=len(areas)) < limits.BEHIND_SHARE * inside
    return bool(suspect.any())


def _depth_m(sight: Sight, target: Target, settings: TargetSettings) -> float:
    return max(float(sight.project(target.position)[1]), settings.jaw_length)


def is_entered(now: Sight, then: Sight, target: Target, settings: TargetSettings) -> bool:
    """Return whether something has come into or before the way to a target, in the world frame, since `then`."""
    readings_m, depth_m = now.evidence.readings_m, _depth_m(now, target, settings)
    (enters, leaves), tolerance_m = _span(now, target, settings), now.sensor.tolerance(depth_m)
    read = (readings_m > 0) & (readings_m < depth_m + limits.PATCH_M) & ~now.tool
    new, unseen = _new_readings(now, then, read & (now.heights(target) > tolerance_m), tolerance_m)
    new |= unseen & (readings_m > enters) & (leaves > 0)
    if not now.is_too_near(target, settings):
        new |= (readings_m == 0) & ~now.tool
    if (changed := _new_colours(now, then, depth_m / 2)) is None:
        changed = new | (
            (readings_m == np.inf) & (cv2.dilate(then.evidence.readings_m, box(limits.SAME_PLACE_CELLS)) < np.inf)
        )
    if _intrudes(new, readings_m < leaves, limits.NEW_DEPTH_CELLS):
        return True
    # The tool hides much of its own way, so whatever passes behind it may be in that way.
    rim = cv2.dilate(now.tool.view(np.uint8), box(limits.SAME_PLACE_CELLS)).view(bool)
    leaves[rim] = np.maximum(leaves[rim], leaves[now.tool].max(initial=0))
    before, behind = readings_m < leaves, changed & (readings_m > leaves) & (readings_m < np.inf)
    # A matcher reads the background across a wire, so a thin change is placed only by readings that are new too.
    behind &= opened(changed, limits.SAME_PLACE_CELLS) | _new_readings(now, then, behind, tolerance_m)[0]
    cell_m = depth_m * now.evidence.step / now.evidence.scene.camera.fx
    cells = max(limits.NEW_COLOUR_CELLS, round(limits.NEW_COLOUR_M2 / cell_m**2))
    return _intrudes(changed & ~now.tool, leaves > 0, cells, behind) or _intrudes(
        new & changed, before, target_limits.SPECK_CELLS
    )


def is_blocked(now: Sight, last: Sight, target: Target, settings: TargetSettings) -> bool:
    """Return whether this frame and the `last` both have something where the tool itself would go.

    What crept in, or was too thin to measure from afar, is no change from frame to frame.
    """
    readings_m, tolerance_m = now.evidence.readings_m, now.sensor.tolerance(_depth_m(now, target, settings))
    enters, leaves = _span(now, target, settings.model_copy(update={"clearance": 0.0}))
    inside = (readings_m > enters.clip(0)) & (readings_m < leaves) & ~now.tool
    if np.count_nonzero(inside) < limits.OBSTACLE_CELLS:
        return False
    inside &= now.heights(target) > target_limits.THORN_M + tolerance_m
    places, depths_m = last.project(_points(now, inside))
    index, shown = last.cells(places)
    confirmed = shown & (np.abs(last.evidence.readings_m[index] - depths_m) < 2 * tolerance_m)
    return bool(confirmed.sum() >= limits.OBSTACLE_CELLS)
