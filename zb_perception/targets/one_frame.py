"""Branches and targets from a single frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zb_perception.camera import Camera
from zb_perception.classes import CLUSTER, INTERFERING
from zb_perception.errors import ZbError
from zb_perception.geometry.vectors import length, unit
from zb_perception.instances import Instances
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.vec3 import vec3
from zb_perception.targets.measure.graph import Branch, BranchGraph
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.rules.conflicts import settle_conflicts
from zb_perception.targets.rules.cuts import measure_cut
from zb_perception.targets.rules.picks import measure_pick
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.approach import with_approach
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.space.sweep import TargetView
from zb_perception.targets.target import Target


def measure(scene: Scene, up: np.ndarray | None, settings: TargetSettings) -> list[tuple[Target, list[int]]]:
    """Return a target for each cluster and interfering branch, before its approach and its rivals are looked at.

    With each come the instances that the tool may touch.
    """
    graph = BranchGraph(scene)
    return [
        (measure_pick if name == CLUSTER else measure_cut)(graph, index, None if up is None else vec3(up), settings)
        for index, name in enumerate(scene.instances.class_names)
        if name == CLUSTER or name in INTERFERING
    ]


def farthest_m(settings: TargetSettings) -> float:
    """Return the depth beyond which nothing can be in the tool's way."""
    return settings.max_range + 2 * limits.THICKNESS_M


def with_pose_error(target: Target, settings: TargetSettings) -> Target:
    """Return a target with the hand-eye calibration's error added to its covariance."""
    error = settings.pose_error
    return target.replace(covariance=target.covariance + error**2 * np.eye(3)) if error else target


def direction(up: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return `up` as a unit vector. Raise `ZbError` if it is no direction."""
    vector = np.asarray(up, float)
    if vector.shape != (3,) or not 0 < length(vector) < np.inf:
        raise ZbError(f"expected `up` as a direction (x, y, z), got {up}")
    return unit(vector)


def required(depth_m: np.ndarray | None) -> np.ndarray:
    """Return `depth_m` as an array. Raise `ZbError` if it is None."""
    if depth_m is None:
        raise ZbError("this needs depth; find_cut_points works without it")
    return np.asarray(depth_m)


def find_branches(
    instances: Instances, depth_m: np.ndarray, camera: Camera, *, rgb: np.ndarray | None = None
) -> list[Branch]:
    """Return all wood that can be measured, retained too, in metres in the optical frame and in the instances' order.

    The arguments are those of `find_targets`.
    """
    graph = BranchGraph(scene := Scene(instances, camera, TargetSettings(), required(depth_m), rgb))
    return list(filter(None, map(graph.branch, scene.wood)))


def find_targets(
    instances: Instances,
    depth_m: np.ndarray,
    camera: Camera,
    *,
    up: Sequence[float] | np.ndarray | None,
    rgb: np.ndarray | None = None,
    self_mask: np.ndarray | None = None,
    **settings: Any,
) -> list[Target]:
    """Return a target for each cluster and interfering branch, in the optical frame and in the instances' order.

    `depth_m` is registered to the image, at any resolution, with 0 or NaN for no reading and minus infinity for too
    near. `up` points against gravity; with None, no cut is offered. `rgb` shows the wires that depth misses, and clears
    sky and stereo shadows. `self_mask` is true on the robot's own tool. `settings` are those of `TargetSettings`.
    """
    chosen, upwards = TargetSettings.parse(settings, source="find_targets"), None if up is None else direction(up)
    scene = Scene(instances, camera, chosen, required(depth_m), rgb, self_mask)
    evidence, targets = Evidence(scene, farthest_m(chosen), upwards, np.eye(4)), []
    for target, own in measure(scene, upwards, chosen):
        if target.instance is not None and instances.trust(target.instance).certainty < chosen.min_certainty:
            target = target.refused("class_unsure")
        if not target.refusal:
            target = with_approach(target, [TargetView(evidence, target, own)], chosen)
        targets.append(with_pose_error(target, chosen))
    return settle_conflicts(targets)
