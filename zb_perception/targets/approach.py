"""A way to a target, at right angles to its X, on which the tool meets nothing that the depth image shows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.targets.cloud import Cloud
from zb_perception.targets.rods import depth_tolerance
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Rod, Target, frame
from zb_perception.vectors import across, length, unit

# About the camera's line of sight, which is the one way that is known to be free. Nearest first.
_TURNS = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60, 75, -75])
_THORN_M, _FOLLOW_M, _STRAY_BERRY_M, _OVERSHOOT_M = 0.021, 0.012, 0.012, 0.005
_ALONGSIDE_M, _CLOSE_BEHIND_M = 0.05, 0.02
_LEAST_AREA_M2 = 16e-6
"""Less than this in the way is a speck of noise. A 1 mm wire shows as more."""
_SCREEN_M = 0.035
"""What is less far before the target is the fork itself, or an obstacle in its own right."""
_BEHIND_M = np.array([0, 0.012, 0.024])
"""A camera sees the front of a hose, and the rest of it lies behind."""


class Obstacles(NamedTuple):
    offsets: np.ndarray
    """Points [N, 3], from the target's position."""
    areas: np.ndarray


def _thorns(points: np.ndarray, cells: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Which points lie in small blobs close to the bark. `heights` are above each rod: [rods, N].

    A wire or a twig runs on, however close it passes, or reaches from one limb of the fork to the other.
    """
    x, y = (cells - cells.min(0) + 1).T
    grid = np.zeros((y.max() + 2, x.max() + 2), np.uint8)
    grid[y, x] = 1
    # A stereo camera sees a wire in pieces.
    count, blobs = cv2.connectedComponents(cv2.dilate(grid, np.ones((3, 3), np.uint8)))
    blob = blobs[y, x]
    sums = np.column_stack([np.bincount(blob, values, count) for values in points.T])
    centres = sums / np.maximum(np.bincount(blob, minlength=count), 1)[:, None]

    def anywhere(flags: np.ndarray) -> np.ndarray:
        return np.bincount(blob, flags, count)[blob] > 0

    spread = length(points - centres[blob])
    runs_on = anywhere((heights.min(0) > _THORN_M) | (spread > 0.75 * _THORN_M))
    spans_the_fork = np.sum([anywhere(height < _THORN_M / 2) for height in heights], axis=0) > 1
    return ~runs_on & ~(spans_the_fork & anywhere(spread > 0.4 * _THORN_M))


def own_points(target: Target, cloud: Cloud, chosen: np.ndarray) -> np.ndarray:
    """Which of the chosen points are a cluster's own, or of a cut's branch and its parents, with their thorns."""
    points, noise = cloud.points[chosen], depth_tolerance(float(target.position[2])) + 0.002
    if not target.is_cut:
        radii = target.size / 2
        return (length((points - target.position) @ target.rotation / radii) - 1) * radii.min() < _STRAY_BERRY_M
    rods = Rod(target.position, target.axis, target.diameter / 2), *target.parents
    above_each = np.array([rod.distance(points) for rod in rods])
    heights = above_each.min(0)
    own = heights < noise
    for rod, height in zip(rods, above_each, strict=True):
        inwards, offsets = unit(across(rod.point, rod.axis)), across(points - rod.point, rod.axis)
        # Stereo depth smears a silhouette sideways by a few pixels, and backwards.
        smeared = (length(across(offsets, inwards)) < rod.radius + 0.6 * noise) & (offsets @ inwards > -rod.radius / 2)
        own |= smeared & (height < 2 * _THORN_M)
    if (near := np.flatnonzero(~own & (heights < 2 * _THORN_M))).size:
        own[near] = _thorns(points[near], (cloud.pixels[chosen[near]] / cloud.cell_px).astype(int), above_each[:, near])
        # A wire that comes up to the bark does not end there.
        foreign, fringe = points[near[~own[near]]], np.flatnonzero(own & (heights > 0.4 * noise))
        if foreign.size and fringe.size:
            gaps = length(points[fringe, None] - foreign[:: len(foreign) // 200 + 1]).min(1)
            own[fringe[gaps < _FOLLOW_M]] = False
    return own


@lru_cache(maxsize=2)
def _probes(settings: TargetSettings) -> Obstacles:
    """Points in the target's frame, weighed so that a twentieth of the jaws' way or a quarter of the body's blocks."""
    reach, radius = settings.jaw_length + settings.approach_length, settings.tool_radius
    coarse, fine = np.linspace(-reach, reach, 25), np.linspace(-1, 1, 17) * settings.jaw_length
    body = np.stack(np.meshgrid([-0.7 * radius, 0, 0.7 * radius], coarse, coarse[:12]), -1).reshape(-1, 3)
    body = body[length(body[:, 1:]) > settings.jaw_length]
    jaws = np.stack(np.meshgrid([0], fine, fine), -1).reshape(-1, 3)
    jaws = jaws[length(jaws) <= settings.jaw_length]
    shares = (
        (coarse[1] - coarse[0]) ** 2 / (6 * radius * settings.approach_length) / 0.25,
        (fine[1] - fine[0]) ** 2 / (settings.jaw_opening * settings.jaw_length) / 0.05,
    )
    return Obstacles(np.vstack([body, jaws]), _LEAST_AREA_M2 * np.repeat(shares, (len(body), len(jaws))))


def _unseen(scene: Scene, cloud: Cloud, target: Target, settings: TargetSettings) -> Obstacles:
    """Space that a limb, a leaf or a hand screens, or that is outside the image, could hold a wire."""
    probes = _probes(settings)
    offsets = probes.offsets @ target.rotation.T
    points = target.position + offsets
    pixels = scene.camera.project(points)
    hidden = cloud.screen_at(pixels) < np.minimum(points[:, 2], target.position[2]) - _SCREEN_M
    hidden |= ~scene.camera.sees(pixels)
    return Obstacles(offsets[hidden], probes.areas[hidden])


def _goes_behind(offsets: np.ndarray, cut: Target) -> np.ndarray:
    """What passes close behind the branch near the cut may run on out of sight, so it counts as being at the cut."""
    aside = across(offsets, cut.axis)
    close = (np.abs(offsets @ cut.axis) < _ALONGSIDE_M) & (length(aside) < cut.diameter / 2 + _CLOSE_BEHIND_M)
    return close & (aside @ unit(cut.position) > cut.diameter / 4)


def obstacles(scene: Scene, cloud: Cloud, target: Target, settings: TargetSettings) -> Obstacles:
    """What lies in the slab that the tool could sweep. `target` is in the camera's frame."""
    reach = settings.jaw_length + settings.approach_length + settings.tool_radius + target.size.max()
    along = cloud.points @ target.axis.astype(np.float32) - np.float32(target.position @ target.axis)
    slab = max(settings.tool_radius, settings.jaw_thickness) + settings.clearance + 0.01
    near = np.flatnonzero(np.abs(along) < max(slab, _ALONGSIDE_M + _THORN_M))
    near = near[length(cloud.points[near] - target.position) < reach]
    points = cloud.points[near[~own_points(target, cloud, near)]]
    areas = (points[:, 2] * cloud.cell_px / scene.camera.fx) ** 2
    if target.is_cut:
        points = np.where(_goes_behind(points - target.position, target)[:, None], target.position, points)
    solid = (points + _BEHIND_M[:, None, None] * unit(points)).reshape(-1, 3) - target.position
    unseen = _unseen(scene, cloud, target, settings)
    return Obstacles(np.vstack([solid, unseen.offsets]), np.concatenate([*[areas] * len(_BEHIND_M), unseen.areas]))


def in_tool(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, target: Target, settings: TargetSettings, margin: np.ndarray | float
) -> np.ndarray:
    """Whether points in the target's frame come within `margin` of the tool on its way in."""
    front = settings.jaw_length if target.is_cut else target.size[2] / 2 + margin
    body = (
        (np.hypot(x, y) < settings.tool_radius + margin)
        & (z < margin - front)
        & (z > -front - settings.approach_length)
    )
    if not target.is_cut:
        return body
    jaws = (np.abs(x) < settings.jaw_thickness / 2 + margin) & (np.abs(y) < settings.jaw_opening / 2 + margin)
    return body | jaws & (z >= -front) & (z < target.diameter / 2 + _OVERSHOOT_M + margin)


def _clear_of_parents(target: Target, ways: np.ndarray, settings: TargetSettings) -> np.ndarray:
    """The jaws may come as near the parent as the cut is, but no nearer. The body keeps its clearance."""
    back = np.concatenate([np.linspace(0, settings.jaw_length, 7), settings.jaw_length + np.linspace(0, 0.04, 3)])
    needed = np.where(back < settings.jaw_length, target.diameter / 2, settings.tool_radius + settings.clearance)
    path = target.position - back[:, None] * ways[:, None]
    clear = np.ones(len(ways), bool)
    for parent in target.parents:
        clear &= (parent.distance(path) >= needed).all(1)
    return clear


def with_approach(target: Target, seen: Iterable[Obstacles], eye: np.ndarray, settings: TargetSettings) -> Target:
    """Turned about its X to the first way that is clear in each of several frames, or else refused."""
    axis = target.axis
    _, side, ahead = frame(axis, unit(across(target.position - eye, axis))).T
    ways = np.cos(_TURNS)[:, None] * ahead + np.sin(_TURNS)[:, None] * side
    sides = np.cos(_TURNS)[:, None] * side - np.sin(_TURNS)[:, None] * ahead
    clear = _clear_of_parents(target, ways, settings)
    for offsets, areas in seen:
        hit = in_tool(offsets @ axis, sides @ offsets.T, ways @ offsets.T, target, settings, settings.clearance)
        clear &= hit @ areas < _LEAST_AREA_M2
    if not clear.any():
        return target.refused("no_approach")
    return replace(target, rotation=frame(axis, ways[clear.argmax()]))
