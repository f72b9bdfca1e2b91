"""What one frame says about the space around a target: what is in it, and what could not be seen."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from zb_perception.camera import Camera
from zb_perception.targets.cloud import Cloud
from zb_perception.targets.own_points import own_points
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Target
from zb_perception.vectors import across, length, unit

LEAST_AREA_M2 = 16e-6
"""Less than this in the way is a speck of noise. A 1 mm wire shows as more."""
_ALONGSIDE_M, _CLOSE_BEHIND_M, _STRETCH_M, _AIMS_WITHIN_M = 0.05, 0.02, 0.025, 0.018
_SPECK = 5
_SCREEN_M = 0.035
"""What is less far before the target is the fork itself, or an obstacle in its own right."""
_BEHIND_M = np.array([0, 0.012, 0.024])
"""A camera sees the front of a hose, and the rest of it lies behind."""


class Patches(NamedTuple):
    offsets: np.ndarray
    """Points [N, 3], from the target's position."""
    areas: np.ndarray


class Obstacles(NamedTuple):
    solid: Patches
    screened: Patches
    """Space behind a limb, a leaf or a hand, which could hold a wire."""
    inwards: np.ndarray
    """The normals [4, 3] of the planes that bound the view."""
    inside: np.ndarray
    """How far the target is inside each."""

    def turned(self, rotation: np.ndarray) -> "Obstacles":
        solid, screened = (Patches(offsets @ rotation.T, areas) for offsets, areas in (self.solid, self.screened))
        return Obstacles(solid, screened, self.inwards @ rotation.T, self.inside)


@lru_cache(maxsize=2)
def _view(camera: Camera) -> np.ndarray:
    """Left, top, right and bottom. A lens bends the image's edges, so each is taken where the view is narrowest."""
    right, bottom, shares = camera.width - 1, camera.height - 1, np.linspace(0, 1, 9)[:, None]
    corners = np.array([[0, bottom], [0, 0], [right, 0], [right, bottom], [0, bottom]])
    rays = camera.rays(corners[:-1, None] * (1 - shares) + corners[1:, None] * shares)
    x0, y0, x1, y1 = rays[0, :, 0].max(), rays[1, :, 1].max(), rays[2, :, 0].min(), rays[3, :, 1].min()
    return unit(np.array([[1, 0, -x0], [0, 1, -y0], [-1, 0, x1], [0, -1, y1]]))


@lru_cache(maxsize=2)
def _probes(settings: TargetSettings) -> Patches:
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
    return Patches(np.vstack([body, jaws]), LEAST_AREA_M2 * np.repeat(shares, (len(body), len(jaws))))


def _screened(scene: Scene, cloud: Cloud, target: Target, settings: TargetSettings) -> Patches:
    probes = _probes(settings)
    offsets = probes.offsets @ target.rotation.T
    points = target.position + offsets
    hidden = cloud.screen_at(scene.camera.project(points)) < np.minimum(points[:, 2], target.position[2]) - _SCREEN_M
    return Patches(offsets[hidden], probes.areas[hidden])


def _runs_on_behind(offsets: np.ndarray, cut: Target) -> bool:
    """Whether something goes out of sight close behind the branch, and may pass the cut there.

    It does not if it is a speck, or is straight and aims elsewhere.
    """
    along, aside = offsets @ cut.axis, across(offsets, cut.axis)
    close = (np.abs(along) < _ALONGSIDE_M) & (length(aside) < cut.diameter / 2 + _CLOSE_BEHIND_M)
    suspects = np.flatnonzero(close & (aside @ unit(cut.position) > cut.diameter / 4))
    if len(suspects) < 2:
        return False
    suspects, near = suspects[:: len(suspects) // 16 + 1], offsets[length(offsets) < _ALONGSIDE_M + 2 * _STRETCH_M]
    beside = length(offsets[suspects, None] - near) < _STRETCH_M
    counts = beside.sum(1)
    centres = beside @ near / counts[:, None]
    spreads = (near - centres[:, None]) * beside[..., None]
    variances, ways = np.linalg.eigh(spreads.transpose(0, 2, 1) @ spreads)
    straight = variances[:, 2] > 4 * variances[:, 1]
    aims = length(across(centres, ways[..., 2])) < _AIMS_WITHIN_M
    return bool(((counts >= _SPECK) & np.where(straight, aims, along[suspects] > -cut.size[0])).sum() >= 2)


def obstacles(scene: Scene, cloud: Cloud, target: Target, settings: TargetSettings) -> Obstacles:
    """In the slab that the tool could sweep. `target` is in the camera's frame."""
    reach = settings.jaw_length + settings.approach_length + settings.tool_radius + target.size.max()
    along = cloud.points @ target.axis.astype(np.float32) - np.float32(target.position @ target.axis)
    slab = max(settings.tool_radius, settings.jaw_thickness) + settings.clearance + 0.01
    near = np.flatnonzero(np.abs(along) < max(slab, (_ALONGSIDE_M + _STRETCH_M) * target.is_cut))
    # Beyond the slab, only what is near the cut matters.
    reaches = np.where(np.abs(along[near]) < slab + _BEHIND_M[-1], reach, _ALONGSIDE_M + 2 * _STRETCH_M)
    near = near[length(cloud.points.take(near, 0) - target.position) < reaches]
    points = cloud.points.take(near[~own_points(target, cloud, near)], 0)
    areas = np.tile((points[:, 2] * cloud.cell_px / scene.camera.fx) ** 2, len(_BEHIND_M))
    solid = Patches((points + _BEHIND_M[:, None, None] * unit(points)).reshape(-1, 3) - target.position, areas)
    if target.is_cut and _runs_on_behind(points - target.position, target):
        solid = Patches(np.zeros((1, 3)), np.array([LEAST_AREA_M2]))
    # A stereo camera has depth only for what its second lens sees too.
    inwards = _view(scene.camera)
    inside = inwards @ target.position - (inwards[0, 0] * settings.stereo_baseline, 0, 0, 0)
    return Obstacles(solid, _screened(scene, cloud, target, settings), inwards, inside)
