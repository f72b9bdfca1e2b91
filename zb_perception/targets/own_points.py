"""Telling a target's own bark, thorns and berries from what the tool must not touch."""

import cv2
import numpy as np

from zb_perception.targets.cloud import Cloud
from zb_perception.targets.rods import depth_tolerance
from zb_perception.targets.target import Rod, Target
from zb_perception.vectors import across, length, unit

_THORN_M, _FOLLOW_M, _STRAY_BERRY_M = 0.021, 0.012, 0.012
_LEAST_FOLLOWED = 3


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
        foreign, fringe = (
            points[near[~own[near] & (heights[near] > noise)]],
            np.flatnonzero(own & (heights > 0.4 * noise)),
        )
        if foreign.size and fringe.size:
            step = len(foreign) // 200 + 1
            close = (length(points[fringe, None] - foreign[::step]) < _FOLLOW_M).sum(1)
            own[fringe[close * step >= _LEAST_FOLLOWED]] = False
    return own
