"""Targets from a single frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zb_perception.camera import Camera
from zb_perception.classes import CLUSTER, INTERFERING
from zb_perception.errors import ZbError
from zb_perception.geometry.vectors import length, unit
from zb_perception.instances import Instances
from zb_perception.targets.approach import with_approach
from zb_perception.targets.cloud import Cloud
from zb_perception.targets.conflicts import settle_conflicts
from zb_perception.targets.cuts import measure_cut
from zb_perception.targets.obstacles import obstacles
from zb_perception.targets.picks import measure_pick
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Target
from zb_perception.targets.triples import vec

CLOUD_BEYOND_RANGE_M = 0.25


def measure(scene: Scene, up: np.ndarray | None, settings: TargetSettings) -> list[Target]:
    """A target for each cluster and interfering branch, before its approach and its rivals are looked at."""
    return [
        (measure_pick if name == CLUSTER else measure_cut)(scene, index, None if up is None else vec(up), settings)
        for index, name in enumerate(scene.instances.class_names)
        if name == CLUSTER or name in INTERFERING
    ]


def with_pose_error(target: Target, settings: TargetSettings) -> Target:
    error = settings.pose_error
    return target.but(covariance=target.covariance + error**2 * np.eye(3)) if error else target


def direction(up: Sequence[float] | np.ndarray) -> np.ndarray:
    vector = np.asarray(up, float)
    if vector.shape != (3,) or not 0 < length(vector) < np.inf:
        raise ZbError(f"expected `up` as a direction (x, y, z), got {up}")
    return unit(vector)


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
    """A target for each cluster and interfering branch, in the camera's optical frame and the instances' order.

    `depth_m` is registered to the image, at any resolution, with 0 or NaN for no reading. `up` points against gravity;
    with None, no cut is offered. `rgb` sharpens the edges of a network's masks. `self_mask` is true on the robot's own
    tool. `settings` are those of `TargetSettings`, such as `stub_length` and `max_diameter`.
    """
    if depth_m is None:
        raise ZbError("targets need depth; find_cut_points works without it")
    chosen = TargetSettings.parse(settings, source="find_targets")
    scene = Scene(instances, camera, np.asarray(depth_m), rgb, self_mask)
    cloud, targets = Cloud.of(scene, chosen.max_range + CLOUD_BEYOND_RANGE_M), []
    for target in measure(scene, None if up is None else direction(up), chosen):
        if target.instance is not None and instances.trust(target.instance).certainty < chosen.min_certainty:
            target = target.refused("class_unsure")
        if not target.refusal:
            target = with_approach(target, [obstacles(scene, cloud, target, np.eye(3), chosen)], (0, 0, 0), chosen)
        targets.append(with_pose_error(target, chosen))
    return settle_conflicts(targets, [])
