"""Cuts from the image alone."""

from collections.abc import Container

import numpy as np

from zb_perception.camera import Camera
from zb_perception.classes import INTERFERING
from zb_perception.instances import Instances
from zb_perception.targets.cuts import is_on_removed_wood
from zb_perception.targets.forks import Fork, find_fork
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import CutPoint, RefusedError
from zb_perception.targets.triples import degrees_between

_SETTINGS = TargetSettings()


def _plausible(scene: Scene, index: int, fork: Fork) -> bool:
    """Among real trees, most ends that touch other wood only pass before it. Up is the image's, as for the network."""
    name, axis = scene.instances.class_names[index], fork.rod.axis
    hangs = name == "upright" and axis[1] > 0
    alongside = name != "competitive" and degrees_between(axis, fork.parents[0][1].axis) < 25
    return not (hangs or alongside or is_on_removed_wood(scene, index, fork))


def _far_camera(height: int, width: int) -> Camera:
    return Camera(10 * max(height, width), 10 * max(height, width), width / 2, height / 2, width, height)


def flat_cut_points(scene: Scene, skip: Container[int] = ()) -> list[CutPoint]:
    """`find_cut_points` for a scene, whose depth and camera play no part."""
    scene, points = scene.flattened(_far_camera(*scene.instances.size_hw)), []
    for index, name in enumerate(scene.instances.class_names):
        if name in INTERFERING and index not in skip:
            try:
                fork = find_fork(scene, index, _SETTINGS)
            except RefusedError:
                continue
            if _plausible(scene, index, fork):
                points.append(CutPoint.of(index, fork.rod, scene.camera))
    return points


def find_cut_points(instances: Instances, rgb: np.ndarray | None = None, skip: Container[int] = ()) -> list[CutPoint]:
    """With no depth: a cut for each interfering branch whose fork shows, one and a half widths from the parent's bark.

    An image cannot tell a fork from a branch that ends before another, so these never authorise a cut.
    """
    return flat_cut_points(Scene(instances, _far_camera(*instances.size_hw), rgb=rgb), skip)
