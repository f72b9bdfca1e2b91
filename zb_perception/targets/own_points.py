"""Telling a target's own bark, thorns and berries from what the tool must not touch."""

import math

import cv2
import numpy as np

from zb_perception.targets.cloud import Cloud
from zb_perception.targets.compiled import Flags, Indices, Table, Table32, Vector, inner, kernel
from zb_perception.targets.rods import depth_tolerance
from zb_perception.targets.target import Rod, Target, above_bark
from zb_perception.targets.triples import Vec, across, dot, length, minus, row, turned, unit, vec

_THORN_M, _FOLLOW_M, _STRAY_BERRY_M = 0.021, 0.012, 0.012
_LEAST_FOLLOWED = 3


@inner
def _rod(rods: np.ndarray, number: int) -> Rod:
    return Rod(row(rods, number), (rods[number, 3], rods[number, 4], rods[number, 5]), rods[number, 6], 0.0)


@kernel
def _on_bark(points: Table32, rods: Table, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Which points are of the rods themselves, and how far each is from the nearest."""
    own, heights = np.zeros(len(points), np.bool_), np.empty(len(points))
    for number in range(len(rods)):
        rod = _rod(rods, number)
        inwards = unit(across(rod.point, rod.axis))
        for index in range(len(points)):
            offset = across(minus(row(points, index), rod.point), rod.axis)
            height = length(offset) - rod.radius
            heights[index] = min(heights[index], height) if number else height
            if height < noise:
                own[index] = True
            # Stereo depth smears a silhouette sideways by a few pixels, and backwards.
            elif height < 2 * _THORN_M and dot(offset, inwards) > -rod.radius / 2:
                own[index] |= length(across(offset, inwards)) < rod.radius + 0.6 * noise
    return own, heights


def _blobs(cells: np.ndarray) -> tuple[np.ndarray, int]:
    """The number of the blob that each cell is in. A stereo camera sees a wire in pieces, so gaps are bridged."""
    left, top, width, height = cv2.boundingRect(cells)
    grid, places = np.zeros((height + 2, width + 2), np.uint8), (cells[:, 1] - (top - 1), cells[:, 0] - (left - 1))
    grid[places] = 1
    count, blobs = cv2.connectedComponents(cv2.dilate(grid, np.ones((3, 3), np.uint8)))
    return blobs[places].astype(np.int64), count


@kernel
def _thorns(points: Table32, blobs: Indices, count: int, rods: Table) -> np.ndarray:
    """Which points lie in small blobs close to the bark.

    A wire or a twig runs on, however close it passes, or reaches from one limb of the fork to the other.
    """
    sums, touches, spreads = np.zeros((count, 4)), np.zeros((count, len(rods))), np.zeros(count)
    for index in range(len(points)):
        for axis in range(4):
            sums[blobs[index], axis] += points[index, axis] if axis < 3 else 1
    for index in range(len(points)):
        blob, point, lowest = blobs[index], row(points, index), math.inf
        for number in range(len(rods)):
            height = above_bark(_rod(rods, number), point)
            lowest = min(lowest, height)
            touches[blob, number] += height < _THORN_M / 2
        centre = sums[blob, 0] / sums[blob, 3], sums[blob, 1] / sums[blob, 3], sums[blob, 2] / sums[blob, 3]
        spreads[blob] = max(spreads[blob], math.inf if lowest > _THORN_M else length(minus(point, centre)))
    thorns = np.zeros(len(points), np.bool_)
    for index in range(len(points)):
        limbs = 0
        for number in range(len(rods)):
            limbs += touches[blobs[index], number] > 0
        thorns[index] = spreads[blobs[index]] <= (0.4 if limbs > 1 else 0.75) * _THORN_M
    return thorns


@kernel
def _unfollowed(points: Table32, own: Flags, heights: Vector, foreign: Indices, noise: float) -> np.ndarray:
    """`own` without what foreign points lead up to: a wire that comes up to the bark does not end there."""
    step, left = len(foreign) // 200 + 1, np.zeros(len(own), np.bool_)
    for index in range(len(own)):
        close = 0
        if own[index] and heights[index] > 0.4 * noise:
            point = row(points, index)
            for other in range(0, len(foreign), step):
                offset = minus(row(points, foreign[other]), point)
                close += step * (dot(offset, offset) < _FOLLOW_M**2)
                if close >= _LEAST_FOLLOWED:
                    break
        left[index] = own[index] and close < _LEAST_FOLLOWED
    return left


@kernel
def _berries(points: Table32, centre: Vec, to_unit_ball: Table, least_radius: float) -> np.ndarray:
    own = np.zeros(len(points), np.bool_)
    for index in range(len(points)):
        radii = length(turned(to_unit_ball, minus(row(points, index), centre)))
        own[index] = (radii - 1) * least_radius < _STRAY_BERRY_M
    return own


def own_points(target: Target, cloud: Cloud, chosen: np.ndarray) -> np.ndarray:
    """Which of the chosen points are a cluster's own, or of a cut's branch and its parents, with their thorns."""
    points, noise = cloud.points.take(chosen, 0), depth_tolerance(float(target.position[2])) + 0.002
    if not target.is_cut:
        return _berries(points, vec(target.position), (target.rotation * 2 / target.size).T, min(vec(target.size)) / 2)
    rods = np.array([(*rod.point, *rod.axis, rod.radius) for rod in (target.rod, *target.parents)])
    own, heights = _on_bark(points, rods, noise)
    if not (near := np.flatnonzero(~own & (heights < 2 * _THORN_M))).size:
        return own
    own[near] = thorns = _thorns(points.take(near, 0), *_blobs(cloud.cells.take(chosen[near], 0)), rods)
    return _unfollowed(points, own, heights, near[~thorns], noise)
