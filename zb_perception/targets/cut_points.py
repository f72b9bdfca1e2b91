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
from zb_perception.vectors import degrees_between

_SETTINGS = TargetSettings()


def _plausible(scene: Scene, index: int, fork: Fork) -> bool:
    """Among real trees, most ends that touch other wood only pass before it. Up is the image's, as for the network."""
    name, axis = scene.instances.class_names[index], fork.rod.axis
    hangs = name == "upright" and axis[1] > 0
    alongside = name != "competitive" and degrees_between(axis, fork.parents[0][1].axis) < 25
    return not (hangs or alongside or is_on_removed_wood(scene, index, fork))


def find_cut_points(instances: Instances, rgb: np.ndarray | None = None, skip: Container[int] = ()) -> list[CutPoint]:
    """With no depth: a cut for each interfering branch whose fork shows, one and a half widths from the parent's bark.

    An image cannot tell a fork from a branch that ends before another, so these never authorise a cut.
    """
    height, width = instances.size_hw
    camera = Camera(10 * max(height, width), 10 * max(height, width), width / 2, height / 2, width, height)
    scene, points = Scene(instances, camera, rgb=rgb), []
    for index, name in enumerate(instances.class_names):
        if name in INTERFERING and index not in skip:
            try:
                fork = find_fork(scene, index, _SETTINGS)
            except RefusedError:
                continue
            if _plausible(scene, index, fork):
                points.append(CutPoint.of(index, fork.rod.point, fork.rod.axis, 2 * fork.rod.radius, camera))
    return points
