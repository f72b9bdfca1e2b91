"""Exact pictures of cylinders and balls. They share no code with the orchard generator."""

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


def picture(*solids, camera=CAMERA, wall=2.0, pose=None):
    """Instances, one for each named solid, and depth. `pose` is the camera's, in the solids' frame."""
    rays = camera.rays(np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), -1))
    if pose is not None:
        solids = [solid._replace(**{solid._fields[1]: solid[1] - pose[:3, 3]}) for solid in solids]
        rays = rays @ pose[:3, :3].T
    depths = np.array([np.full(rays.shape[:2], wall), *(solid.depth(rays) for solid in solids)])
    named = np.array([False, *(solid.name is not None for solid in solids)])
    labels = (named.cumsum() * named)[depths.argmin(0)]
    return Instances.from_label_image(labels, [solid.name for solid in solids if solid.name]), depths.min(0)


def degrees(a, b):
    return np.degrees(np.arccos(np.clip(a @ b / np.linalg.norm(a) / np.linalg.norm(b), -1, 1)))


def millimetres(a, b):
    return 1000 * np.linalg.norm(np.asarray(a) - b)
