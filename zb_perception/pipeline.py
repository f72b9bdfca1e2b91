"""From a frame's instances to tracked targets, with no ROS. The node is a shell around this."""

import threading
from typing import NamedTuple

import numpy as np

from zb_perception.camera import Camera
from zb_perception.instances import Instances
from zb_perception.io.stamps import FrameOrder
from zb_perception.targets.cloud import Cloud
from zb_perception.targets.cut_points import find_cut_points, flat_cut_points
from zb_perception.targets.ids import Ids
from zb_perception.targets.one_frame import CLOUD_BEYOND_RANGE_M
from zb_perception.targets.own_points import own_points
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import CutPoint, Refusal, Target
from zb_perception.targets.tracker import Tracker, Viewpoint
from zb_perception.vectors import across, length

_JAWS_REACH_M = 0.03


class Frame(NamedTuple):
    stamp_ns: int
    rgb: np.ndarray
    instances: Instances
    ids: tuple[str, ...]


class Geometry(NamedTuple):
    """What places a frame in space. Tracks are fused in the fixed frame."""

    depth_m: np.ndarray
    camera: Camera
    fixed_from_camera: np.ndarray
    up: np.ndarray | None
    """In the camera's frame."""


class Located(NamedTuple):
    targets: list[Target]
    """In the camera's frame: what is offered, in work order, then what is withheld."""
    scene: Scene
    cloud: Cloud
    max_range: float

    def obstacles(self) -> np.ndarray:
        """All points in range but the offered clusters, and the offered branches where the jaws close."""
        points, kept = self.cloud.points, np.zeros(len(self.cloud.points), bool)
        kept[self.cloud.within((0.0, 0.0, 0.0), self.max_range)] = True
        for target in self.targets:
            if not target.refusal:
                near = self.cloud.within(target.rod.point, _JAWS_REACH_M if target.is_cut else target.size.max())
                near = near[own_points(target, self.cloud, near)]
                for point, axis, radius, _ in target.parents:
                    near = near[length(across(points[near] - point, np.array(axis))) > radius + target.diameter / 2]
                kept[near] = False
        return points.compress(kept, 0)


def cut_points(frame: Frame, located: Located | None) -> list[CutPoint]:
    """Where the frame's cuts are in space, or else where the image alone puts them."""
    if located is None:
        return find_cut_points(frame.instances, frame.rgb)
    cuts = {
        cut.instance: CutPoint.of(cut.instance, cut.rod, located.scene.camera)
        for cut in located.targets
        if cut.is_cut and cut.located and cut.instance is not None
    }
    return [*cuts.values(), *flat_cut_points(located.scene, skip=cuts)]


class Pipeline:
    """`identify` and `locate` may each run in a thread of its own, and the rest may be called from a third."""

    def __init__(self, settings: TargetSettings, self_mask: np.ndarray | None = None) -> None:
        self.settings, self._self_mask = settings, self_mask
        self._ids, self._lock = Ids(), threading.RLock()
        self._tracker = Tracker(self._ids)
        self._order = FrameOrder()

    def reset(self) -> None:
        with self._lock:
            self._tracker.reset()
            self._ids.reset()
            self._order = FrameOrder()

    def close(self, track_id: str, reason: Refusal) -> bool:
        """The planner is `done` with a track, or has `skipped` it. False if there is none such."""
        with self._lock:
            return self._tracker.close(track_id, reason)

    def identify(self, stamp_ns: int, rgb: np.ndarray, instances: Instances) -> Frame:
        return Frame(stamp_ns, rgb, instances, self._ids.assign(instances))

    def locate(self, frame: Frame, geometry: Geometry) -> Located:
        settings = self.settings
        scene = Scene(frame.instances, geometry.camera, geometry.depth_m, frame.rgb, self._self_mask)
        cloud = Cloud.of(scene, settings.max_range + CLOUD_BEYOND_RANGE_M)
        view = Viewpoint(frame.stamp_ns, geometry.fixed_from_camera, geometry.up)
        with self._lock:
            if self._order.advance(frame.stamp_ns):
                self.reset()
                self._order.advance(frame.stamp_ns)
            targets = self._tracker.update(scene, cloud, view, frame.ids, settings)
        camera_from_fixed = np.linalg.inv(geometry.fixed_from_camera)
        return Located([target.moved(camera_from_fixed) for target in targets], scene, cloud, settings.max_range)
