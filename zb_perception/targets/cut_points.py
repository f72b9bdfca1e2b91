"""Cuts from the image alone."""

from collections.abc import Container
from contextlib import suppress

import numpy as np

from zb_perception.camera import Camera
from zb_perception.classes import INTERFERING
from zb_perception.instances import Instances
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.vec3 import degrees_between
from zb_perception.targets.measure.forks import Fork
from zb_perception.targets.measure.graph import BranchGraph
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.rules.cuts import is_on_removed_wood, locate_cut
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import CutPoint, RefusedError

_SETTINGS = TargetSettings()


def _plausible(scene: Scene, index: int, fork: Fork) -> bool:
    """Among real trees, most ends that touch other wood only pass before it. Up is the image's, as for the network."""
    name, axis = scene.instances.class_names[index], fork.branch.axis
    hangs = name == "upright" and axis[1] > 0
    alongside = degrees_between(axis, fork.parents[0].cylinder.axis) < limits.MIN_VIEW_DEGREES
    return not (hangs or (alongside and name != "competitive") or is_on_removed_wood(scene, index, fork))


def _far_camera(height: int, width: int) -> Camera:
    return Camera(10 * max(height, width), 10 * max(height, width), width / 2, height / 2, width, height)


def flat_cut_points(scene: Scene, skip: Container[int] = ()) -> list[CutPoint]:
    """Return `find_cut_points` for a scene, whose depth and camera play no part."""
    graph, points = BranchGraph(scene := scene.flattened(_far_camera(*scene.instances.size_hw))), []
    for index, name in enumerate(scene.instances.class_names):
        if name in INTERFERING and index not in skip:
            with suppress(RefusedError):
                fork, stub_length = locate_cut(graph, index, _SETTINGS)
                if _plausible(scene, index, fork):
                    points.append(
                        CutPoint.of(index, fork.branch._replace(point=fork.branch.at(stub_length)), scene.camera)
                    )
    return points


def find_cut_points(instances: Instances, rgb: np.ndarray | None = None, skip: Container[int] = ()) -> list[CutPoint]:
    """Return a cut in pixels for each interfering branch whose fork shows, 1.5 widths from the parent's bark.

    It needs no depth. An image cannot tell a fork from a crossing, so these never authorise a cut.
    """
    return flat_cut_points(Scene(instances, _far_camera(*instances.size_hw), _SETTINGS, rgb=rgb), skip)
