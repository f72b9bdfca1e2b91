"""From a frame's instances to tracked targets."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from zb_perception.camera import Camera
from zb_perception.errors import ZbError
from zb_perception.geometry.poses import is_rigid
from zb_perception.instances import Instances
from zb_perception.pipeline.frame_order import FrameOrder
from zb_perception.pipeline.frames import DepthView, Frame, Located
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.one_frame import direction, required
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Target
from zb_perception.targets.tracking.ids import Ids
from zb_perception.targets.tracking.tracker import Tracker


class Pipeline:
    """Tracks cuts and picks over the frames of one camera, with no ROS.

    `options` are the settings of `find_targets` and the tracker's (`confirm_frames`, `max_age`, `max_speed`), and
    change those in `settings`. `self_mask` [H, W] is true where the camera sees the robot's own tool. Two pipelines
    share no id, unless they are given the same `id_prefix`.

    `update` is `identify` and then `locate`. The node calls those two in threads of their own, so that masks never wait
    for depth. `done`, `skip` and `reset` may be called from any thread.
    """

    def __init__(
        self,
        settings: TargetSettings | None = None,
        self_mask: np.ndarray | None = None,
        *,
        id_prefix: str | None = None,
        **options: Any,
    ) -> None:
        given = settings.model_dump(include=set(TargetSettings.model_fields)) if settings else {}
        self.settings = TargetSettings.parse(given | options, source="Pipeline")
        self._self_mask = self_mask
        self._ids, self._lock = Ids(id_prefix), threading.RLock()
        self._tracker = Tracker(self._ids)
        self._order = FrameOrder()

    def update(
        self,
        instances: Instances,
        depth_m: np.ndarray,
        camera: Camera,
        *,
        stamp: float,
        world_from_camera: np.ndarray | None,
        up: Sequence[float] | np.ndarray | None,
        rgb: np.ndarray | None = None,
    ) -> list[Target]:
        """Take the next frame. Return the offered targets in work order, then the withheld ones, each with an `id`.

        Targets are in metres, in this frame's optical frame. `stamp` is the time of capture in seconds.
        `world_from_camera` is the 4x4 pose of the optical frame in a frame that stands still, or None for a camera that
        never moves. The other arguments are those of `find_targets`. Raise `ZbError` for a repeated or late stamp.
        """
        pose = np.eye(4) if world_from_camera is None else np.array(world_from_camera, float)
        if not is_rigid(pose):
            raise ZbError(f"expected world_from_camera as a 4x4 rotation and translation, got {pose.tolist()}")
        if not math.isfinite(stamp):
            raise ZbError(f"expected the stamp in seconds, got {stamp}")
        view = DepthView(required(depth_m), camera, pose, None if up is None else direction(up))
        return self.locate(self.identify(round(stamp * 1e9), rgb, instances), view).targets

    def done(self, target_id: str) -> bool:
        """Record that the planner has cut or picked a target, and withhold it. Return whether the id is known."""
        with self._lock:
            return self._tracker.close(target_id, "done")

    def skip(self, target_id: str) -> bool:
        """Record that the planner gives up on a target, and withhold it. Return whether the id is known."""
        with self._lock:
            return self._tracker.close(target_id, "skipped")

    def reset(self) -> None:
        """Forget all tracks, also those that are done or skipped. No id is given again."""
        with self._lock:
            self._tracker.reset()
            self._ids.reset()

    def identify(self, stamp_ns: int, rgb: np.ndarray | None, instances: Instances) -> Frame:
        """Give each instance an id, from the image alone."""
        return Frame(stamp_ns, rgb, instances, self._ids.assign(instances))

    def locate(self, frame: Frame, view: DepthView) -> Located:
        """Measure a frame's targets in space, and judge them with their tracks. Reset if a bag has started again."""
        settings = self.settings
        scene = Scene(frame.instances, view.camera, settings, view.depth_m, frame.rgb, self._self_mask)
        with self._lock:
            if self._order.advance(frame.stamp_ns):
                self.reset()
            targets, evidence = self._tracker.update(
                scene, frame.stamp_ns, view.world_from_camera, view.up, frame.ids, settings
            )
        camera_from_world = np.linalg.inv(view.world_from_camera)
        return Located([target.transformed(camera_from_world) for target in targets], evidence)
