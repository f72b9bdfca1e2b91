"""Exact pictures of cylinders and balls. They share no code with the orchard generator."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from zb_perception import Camera, Instances

CAMERA = Camera(fx=900, fy=900, cx=319.5, cy=239.5, width=640, height=480)
UP = np.array([0, -1.0, 0])


def way(degrees_from_up, towards_camera=0):
    """A direction that leans to the right in the picture, and out of it."""
    lean, out = np.radians([degrees_from_up, towards_camera])
    return np.array([np.sin(lean) * np.cos(out), -np.cos(lean) * np.cos(out), -np.sin(out)])


class Cylinder(NamedTuple):
    name: str | None
    """None for what no model finds, such as a wire."""
    start: np.ndarray
    axis: np.ndarray
    length: float
    radius: float

    def at(self, along):
        return np.asarray(self.start) + along * self.axis

    def depth(self, rays):
        flat_rays, flat_start = (v - (v @ self.axis)[..., None] * self.axis for v in (rays, np.asarray(self.start)))
        depth = _nearest_root(flat_rays, flat_start, self.radius)
        along = depth * (rays @ self.axis) - self.start @ self.axis
        return np.where((along >= 0) & (along <= self.length), depth, np.inf)


class Ball(NamedTuple):
    name: str | None
    centre: np.ndarray
    radius: float

    def depth(self, rays):
        return np.nan_to_num(_nearest_root(rays, np.asarray(self.centre), self.radius), nan=np.inf)


def _nearest_root(rays, centre, radius):
    a, b = (rays * rays).sum(-1), rays @ centre
    with np.errstate(invalid="ignore"):
        return (b - np.sqrt(b * b - a * (centre @ centre - radius**2))) / a


def through(name, point, axis, radius, length=0.8):
    return Cylinder(name, point - length / 2 * axis, axis, length, radius)


FORK = np.array([0, 0.06, 0.5])
LIMB = through("retained", FORK, way(90), 0.012)
SHOOT = Cylinder("upright", FORK, UP, 0.25, 0.005)
CUT = FORK + 0.027 * UP


BARK, BERRY, STEEL, SKIN, GRASS, SKY = (
    (110, 75, 50), (170, 40, 40), (200, 200, 205), (215, 160, 130), (70, 120, 60), (190, 210, 240),
)  # fmt: skip


class Shot(NamedTuple):
    instances: Instances
    depth: np.ndarray
    rgb: np.ndarray
    shown: np.ndarray
    """For each pixel, the index of its solid, or -1."""


@lru_cache(maxsize=4)
def _rays(camera):
    return camera.rays(np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), -1))


def _colour(solid):
    if solid.name:
        return BERRY if solid.name == "cluster" else BARK
    return SKIN if isinstance(solid, Ball) else STEEL


def render(*solids, camera=CAMERA, wall=2.0, pose=None):
    """One instance for each named solid, before a green wall or, if that is at infinity, the sky.

    `pose` is the camera's, in the solids' frame.
    """
    rays = _rays(camera)
    if pose is not None:
        solids = [solid._replace(**{solid._fields[1]: solid[1] - pose[:3, 3]}) for solid in solids]
        rays = rays @ pose[:3, :3].T
    depths = np.array([np.full(rays.shape[:2], wall), *(solid.depth(rays) for solid in solids)])
    named, shown = np.array([False, *(solid.name is not None for solid in solids)]), depths.argmin(0)
    rgb = np.array([SKY if np.isinf(wall) else GRASS, *map(_colour, solids)], np.uint8)[shown]
    rows, columns = np.indices(shown.shape)
    rgb[(rgb == BERRY).all(-1) & ((rows // 5 + columns // 5) % 2 == 0)] //= 2
    names = [solid.name for solid in solids if solid.name]
    return Shot(Instances.from_label_image((named.cumsum() * named)[shown], names), depths.min(0), rgb, shown - 1)


def picture(*solids, **options):
    """The instances and the depth of `render`."""
    return render(*solids, **options)[:2]


def degrees(a, b):
    return np.degrees(np.arccos(np.clip(a @ b / np.linalg.norm(a) / np.linalg.norm(b), -1, 1)))


def millimetres(a, b):
    return 1000 * np.linalg.norm(np.asarray(a) - b)
