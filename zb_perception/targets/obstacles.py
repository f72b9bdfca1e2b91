"""What one frame says about the space around a target: what is in it, and what could not be seen."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from zb_perception.camera import Camera
from zb_perception.geometry import vectors
from zb_perception.targets.cloud import Cloud
from zb_perception.targets.compiled import Table, Table32, Vector, inner, kernel
from zb_perception.targets.own_points import own_points
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Rod, Target
from zb_perception.targets.triples import Vec, across, along, dot, length, minus, row, turned, unit

LEAST_AREA_M2 = 16e-6
"""Less than this in the way is a speck of noise. A 1 mm wire shows as more."""
_ALONGSIDE_M, _CLOSE_BEHIND_M, _STRETCH_M, _AIMS_WITHIN_M = 0.05, 0.02, 0.025, 0.018
_SPECK = 5
_SCREEN_M = 0.035
"""What is less far before the target is the fork itself, or an obstacle in its own right."""
_BEHIND_M = (0.0, 0.012, 0.024)
"""A camera sees the front of a hose, and the rest of it lies behind."""


class Obstacles(NamedTuple):
    """Patches are rows of x, y and z from the target's position, and an area."""

    solid: Table
    screened: Table
    """Patches of space behind a limb, a leaf or a hand, which could hold a wire."""
    bounds: Table
    """The four planes that bound the view: the inward normal of each, and how far the target is inside it."""


@lru_cache(maxsize=2)
def _view(camera: Camera) -> np.ndarray:
    """Left, top, right and bottom. A lens bends the image's edges, so each is taken where the view is narrowest."""
    right, bottom, shares = camera.width - 1, camera.height - 1, np.linspace(0, 1, 9)[:, None]
    corners = np.array([[0, bottom], [0, 0], [right, 0], [right, bottom], [0, bottom]])
    rays = camera.rays(corners[:-1, None] * (1 - shares) + corners[1:, None] * shares)
    x0, y0, x1, y1 = rays[0, :, 0].max(), rays[1, :, 1].max(), rays[2, :, 0].min(), rays[3, :, 1].min()
    return vectors.unit(np.array([[1, 0, -x0], [0, 1, -y0], [-1, 0, x1], [0, -1, y1]]))


@lru_cache(maxsize=2)
def _probes(settings: TargetSettings) -> tuple[np.ndarray, np.ndarray]:
    """Points in the target's frame, weighed so that a twentieth of the jaws' way or a quarter of the body's blocks."""
    reach, radius = settings.jaw_length + settings.approach_length, settings.tool_radius
    coarse, fine = np.linspace(-reach, reach, 25), np.linspace(-1, 1, 17) * settings.jaw_length
    body = np.stack(np.meshgrid([-0.7 * radius, 0, 0.7 * radius], coarse, coarse[:12]), -1).reshape(-1, 3)
    body = body[vectors.length(body[:, 1:]) > settings.jaw_length]
    jaws = np.stack(np.meshgrid([0], fine, fine), -1).reshape(-1, 3)
    jaws = jaws[vectors.length(jaws) <= settings.jaw_length]
    shares = (
        (coarse[1] - coarse[0]) ** 2 / (6 * radius * settings.approach_length) / 0.25,
        (fine[1] - fine[0]) ** 2 / (settings.jaw_opening * settings.jaw_length) / 0.05,
    )
    return np.vstack([body, jaws]), LEAST_AREA_M2 * np.repeat(shares, (len(body), len(jaws)))


@inner
def _put(patches: np.ndarray, index: int, offset: Vec, area: float) -> None:
    patches[index, 0], patches[index, 1], patches[index, 2], patches[index, 3] = offset[0], offset[1], offset[2], area


@kernel
def _hidden(
    screens: Table32, cell_px: float, pixels: Table, points: Table, areas: Vector, centre: Vec, turn: Table
) -> np.ndarray:
    patches, count = np.empty((len(points), 4)), 0
    for index in range(len(points)):
        x, y = np.rint(pixels[index, 0] / cell_px - 0.5), np.rint(pixels[index, 1] / cell_px - 0.5)
        framed = 0 <= x < screens.shape[1] and 0 <= y < screens.shape[0]
        if framed and screens[int(y), int(x)] < min(points[index, 2], centre[2]) - _SCREEN_M:
            _put(patches, count, turned(turn, minus(row(points, index), centre)), areas[index])
            count += 1
    return patches[:count].copy()


@kernel
def _solid(points: Table32, centre: Vec, cell_radians: float, turn: Table) -> np.ndarray:
    patches = np.empty((len(_BEHIND_M) * len(points), 4))
    for index in range(len(points)):
        point = row(points, index)
        offset, behind = turned(turn, minus(point, centre)), turned(turn, unit(point))
        for layer, distance in enumerate(_BEHIND_M):
            _put(patches, layer * len(points) + index, along(offset, behind, distance), (point[2] * cell_radians) ** 2)
    return patches


@kernel
def _stretches_behind(points: Table32, cut: Rod) -> np.ndarray:
    """For some of the points close behind the branch: how far along it they lie, and the moments of what is around.

    Each row is that distance and a 4 by 4 sum of products of (x, y, z, 1), which are taken from the cut.
    """
    suspects, near, found, count = np.empty(len(points), np.int64), np.empty(len(points), np.int64), 0, 0
    for index in range(len(points)):
        offset = minus(row(points, index), cut.point)
        aside = across(offset, cut.axis)
        close = abs(dot(offset, cut.axis)) < _ALONGSIDE_M and length(aside) < cut.radius + _CLOSE_BEHIND_M
        suspects[found], near[count] = index, index
        found += close and dot(aside, unit(cut.point)) > cut.radius / 2
        count += length(offset) < _ALONGSIDE_M + 2 * _STRETCH_M
    step = found // 16 + 1
    rows = np.zeros(((found + step - 1) // step, 17))
    for number in range(len(rows)):
        suspect = row(points, suspects[number * step])
        rows[number, 0] = dot(minus(suspect, cut.point), cut.axis)
        for index in near[:count]:
            if length(minus(row(points, index), suspect)) < _STRETCH_M:
                values = (*minus(row(points, index), cut.point), 1.0)
                for place in range(16):
                    rows[number, 1 + place] += values[place // 4] * values[place % 4]
    return rows


def _runs_on_behind(points: np.ndarray, cut: Target) -> bool:
    """Whether something goes out of sight close behind the branch, and may pass the cut there.

    It does not if it is a speck, or is straight and aims elsewhere.
    """
    rows = _stretches_behind(points, cut.rod)
    if len(rows := rows[rows[:, -1] >= _SPECK]) < 2:
        return False
    moments = (rows[:, 1:] / rows[:, -1:]).reshape(-1, 4, 4)
    centres = moments[:, 3, :3]
    variances, ways = np.linalg.eigh(moments[:, :3, :3] - centres[:, None] * centres[..., None])
    straight = variances[:, 2] > 4 * variances[:, 1]
    aims = vectors.length(vectors.across(centres, ways[..., 2])) < _AIMS_WITHIN_M
    return bool(np.where(straight, aims, rows[:, 0] > -cut.size[0]).sum() >= 2)


def obstacles(scene: Scene, cloud: Cloud, target: Target, turn: np.ndarray, settings: TargetSettings) -> Obstacles:
    """In the slab that the tool could sweep. `target` is in the camera's frame, and the result is turned by `turn`."""
    centre, axis, _, _ = target.rod
    reach = settings.jaw_length + settings.approach_length + settings.tool_radius + max(target.size.tolist())
    slab = max(settings.tool_radius, settings.jaw_thickness) + settings.clearance + 0.01
    # Beyond the slab, only what is near the cut matters.
    beyond = max(slab, (_ALONGSIDE_M + _STRETCH_M) * target.is_cut), _ALONGSIDE_M + 2 * _STRETCH_M
    near = cloud.in_slabs(centre, axis, (slab + _BEHIND_M[-1], reach), beyond)
    points = cloud.points.take(near[~own_points(target, cloud, near)], 0)
    if target.is_cut and _runs_on_behind(points, target):
        solid = np.array([[0, 0, 0, LEAST_AREA_M2]])
    else:
        solid = _solid(points, centre, cloud.cell_px / scene.camera.fx, turn)
    probes, areas = _probes(settings)
    # With the probes as columns, numpy works along rows of a thousand values and not of three.
    probes = (target.rotation.dot(probes.T) + target.position[:, None]).T
    screened = _hidden(cloud.screens, cloud.cell_px, scene.camera.project(probes), probes, areas, centre, turn)
    inwards, bounds = _view(scene.camera), np.empty((4, 4))
    bounds[:, :3], bounds[:, 3] = inwards.dot(turn.T), inwards.dot(target.position)
    # A stereo camera has depth only for what its second lens sees too.
    baseline = scene.camera.stereo_baseline if settings.stereo_baseline < 0 else settings.stereo_baseline
    bounds[0, 3] -= inwards[0, 0] * baseline
    return Obstacles(solid, screened, bounds)
