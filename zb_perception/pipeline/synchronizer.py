"""Finding the depth, the calibration and the pose that belong to a colour frame. It needs no ROS."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from zb_perception.camera import Camera
from zb_perception.errors import ZbError
from zb_perception.io.camera_presets import camera_preset
from zb_perception.messages.camera_info import camera_from_info, is_rectified
from zb_perception.messages.cdr import stamp_ns
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.pipeline import plausibility
from zb_perception.pipeline.frames import DepthView
from zb_perception.pipeline.settings import SyncSettings
from zb_perception.pipeline.tf_buffer import GeometryError, TfBuffer
from zb_perception.pipeline.tf_links import NotYetError
from zb_perception.targets.one_frame import direction

SYNC_TIMEOUT_SECONDS = 0.2
"""How long a frame may wait for its depth and TF."""
_RECENT_DEPTHS, _AWAITED_FRAMES = 8, 32
_SILENT_SECONDS, _START_SECONDS, _DOUBT_SECONDS = 1, 0.5, 3
# Streams that are merely not triggered together are stamped closer than this.
_FRAME_SECONDS = 0.1
# A lens that focuses changes its intrinsics by less than this share from frame to frame.
_SAME_INTRINSICS_SHARE, _MAX_RECALIBRATIONS = 0.01, 3


class NoDepthError(ZbError):
    """There is no depth stream, which is no fault."""


class Depth(NamedTuple):
    """A depth message with its stamp and frame. It is decoded only if a colour frame needs it."""

    stamp_ns: int
    frame_id: str
    image: SerializedImage


_Inputs = tuple[Depth, Camera, np.ndarray, np.ndarray]


class Synchronized(NamedTuple):
    """What belongs to one colour frame: its depth view, and the 4x4 transform into `target_frame`."""

    view: DepthView
    target_from_camera: np.ndarray


class FrameSynchronizer:
    """Matches depth, calibration and TF with colour frames by stamp.

    One thread adds the inputs, and `synchronize` waits for them in another. `clock` gives seconds.
    """

    def __init__(self, settings: SyncSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings, self.clock, self.world_frame = settings, clock, settings.world_frame
        self._preset = camera_preset(settings.camera_preset)
        self._changed, self._transforms = threading.Condition(), TfBuffer()
        self._info: Any = None
        self._depth_info: Any = None
        self._recalibrated = deque([-np.inf] * _MAX_RECALIBRATIONS, maxlen=_MAX_RECALIBRATIONS)
        """When the intrinsics last changed, which they keep doing if two publishers take turns."""
        self._depths: deque[Depth] = deque(maxlen=_RECENT_DEPTHS)
        self._partners: dict[int, Depth | None] = {}
        self._depth_arrived = -np.inf
        self._first_frame: float | None = None

    def add_info(self, info: Any) -> None:
        """Take the colour camera's latest sensor_msgs/CameraInfo."""
        with self._changed:
            if self._info and not np.allclose(info.k, self._info.k, rtol=_SAME_INTRINSICS_SHARE):
                self._recalibrated.append(self.clock())
            self._info = info
            self._changed.notify()

    def add_depth_info(self, info: Any) -> None:
        """Take the sensor_msgs/CameraInfo that is published beside the depth image."""
        self._depth_info = info

    def add_transforms(self, message: Any, *, static: bool) -> None:
        """Take a tf2_msgs/TFMessage."""
        with self._changed:
            for stamped in message.transforms:
                self._transforms.add(stamped, static=static)
            self._changed.notify()

    def add_depth(self, image: SerializedImage) -> None:
        """Take a depth image. A damaged one is dropped."""
        try:
            header = image.message().header
        except ZbError:  # A damaged message is as one that was lost.
            return
        with self._changed:
            self._depths.append(Depth(stamp_ns(header), header.frame_id, image))
            self._depth_arrived = self.clock()
            self._partners = {when_ns: self._nearest(when_ns) for when_ns in self._partners}
            self._changed.notify()

    def _nearest(self, when_ns: int) -> Depth | None:
        candidates = filter(None, (*reversed(self._depths), self._partners.get(when_ns)))
        return min(candidates, key=lambda depth: abs(depth.stamp_ns - when_ns), default=None)

    def expect(self, when_ns: int) -> None:
        """Keep the depth that is nearest to the colour stamp `when_ns`, however long segmentation takes."""
        with self._changed:
            self._first_frame = self.clock() if self._first_frame is None else self._first_frame
            self._partners[when_ns] = self._nearest(when_ns)
            self._partners = dict(list(self._partners.items())[-_AWAITED_FRAMES:])

    def depth_for(self, header: Any) -> Depth:
        """Return the depth image within `max_skew` of a colour frame's stamp. Raise `ZbError` if there is none."""
        if not (when_ns := stamp_ns(header)):
            raise ZbError("the image's stamp is zero, so no depth or pose can be matched to it")
        if (depth := self._nearest(when_ns)) is None:
            raise NoDepthError("no depth has arrived")
        if (skew := abs(depth.stamp_ns - when_ns) / 1e9) <= self._settings.max_skew:
            return depth
        if self.clock() - self._depth_arrived > _SILENT_SECONDS:
            raise ZbError("depth has stopped")
        error = NotYetError if self._depths[-1].stamp_ns < when_ns else ZbError
        cause = ": depth or colour is lost, comes late, or is on another clock" * (skew > _FRAME_SECONDS)
        raise error(
            f"the nearest depth is stamped {1000 * skew:.0f} ms from the image, which is beyond max_skew{cause}"
        )

    def camera_for(self, header: Any, image_topic: str) -> Camera:
        """Return the intrinsics of a colour frame. Raise `ZbError` if the calibration is missing or another's."""
        if (info := self._info) is None:
            raise ZbError("no camera_info has arrived")
        if info.header.frame_id.lstrip("/") not in (frame := header.frame_id.lstrip("/"), ""):
            raise GeometryError(f"camera_info is for the frame {info.header.frame_id!r}, but the image is in {frame!r}")
        if self.clock() - self._recalibrated[0] < _DOUBT_SECONDS:
            raise GeometryError("camera_info alternates between two calibrations, so it likely has two publishers")
        lens = self._settings.lens
        if lens == "auto" and (stream := self._preset.stream(image_topic)):
            lens = stream.lens
        rectified = is_rectified(info, image_topic) if lens == "auto" else lens == "rectified"
        camera = camera_from_info(info, rectified=rectified)
        plausibility.check_intrinsics(info)
        return replace(camera, **self._preset.depth_sensor(image_topic))

    def check_registration(self, header: Any, depth: Depth) -> None:
        """Raise `ZbError` unless `depth` is in a colour frame's frame, and any calibration of its own is the same."""
        if depth.frame_id.lstrip("/") != (frame := header.frame_id.lstrip("/")):
            raise GeometryError(f"depth is in the frame {depth.frame_id!r}, so it is not registered to {frame!r}")
        # Registered depth may share its namespace with the calibration of the depth sensor's own frame.
        if self._info and self._depth_info and self._depth_info.header.frame_id.lstrip("/") in (frame, ""):
            plausibility.check_registration(self._info, self._depth_info)

    def poses_for(self, header: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return world_from_camera and target_from_camera, 4x4, at a frame's stamp. Raise `ZbError` if TF has none."""
        settings, tree, frame, when_ns = self._settings, self._transforms, header.frame_id.lstrip("/"), stamp_ns(header)
        plausibility.check_world_frame(settings.world_frame, frame)
        world, target = (
            tree.look_up(name, frame, when_ns) if name else np.eye(4)
            for name in (settings.world_frame, settings.target_frame)
        )
        up = world[2, :3] if settings.world_frame else None
        if settings.world_frame or settings.target_frame:
            plausibility.check_mount(tree, frame)
            # By REP 105, the root of a robot's tree has Z up.
            if up is None and (root := tree.ancestry(frame)[-1]) != frame:
                with suppress(ZbError):
                    up = tree.look_up(root, frame, when_ns)[2, :3]
        plausibility.check_optical_frame(tree, frame, when_ns, up)
        return world, target

    def world_from(self, frame: str, when_ns: int) -> np.ndarray:
        """Return the 4x4 pose of any frame in the one that tracks are kept in. Raise `ZbError` if TF has none."""
        with self._changed:
            world = self.world_frame or (self._depths[-1].frame_id if self._depths else frame)
            same = world.lstrip("/") == frame.lstrip("/")
            return np.eye(4) if same else self._transforms.look_up(world.lstrip("/"), frame.lstrip("/"), when_ns)

    def parent_frames(self, frame: str) -> list[str]:
        """Return the frames above `frame` in the TF tree, nearest first."""
        return self._transforms.ancestry(frame)[1:]

    def _gather(self, header: Any, image_topic: str) -> _Inputs | ZbError:
        """Return a frame's inputs, or the error that names the one that is missing."""
        try:
            depth, camera = self.depth_for(header), self.camera_for(header, image_topic)
            self.check_registration(header, depth)
            return depth, camera, *self.poses_for(header)
        except ZbError as error:
            return error.with_traceback(None)

    def _may_come(self, found: _Inputs | ZbError) -> bool:
        starting = self._first_frame is not None and self.clock() - self._first_frame < _START_SECONDS
        return isinstance(found, ZbError if starting else NotYetError)

    def awaits(self, header: Any, image_topic: str) -> bool:
        """Return whether this frame lacks an input that may yet come. In the first half second, any may."""
        with self._changed:
            return self._may_come(self._gather(header, image_topic))

    def synchronize(self, header: Any, image_topic: str, timeout: float = 0) -> Synchronized:
        """Return a colour frame's depth in metres, its intrinsics and its poses, waiting up to `timeout` seconds.

        Raise `ZbError` naming the input that is missing.
        """
        settings, deadline = self._settings, time.monotonic() + timeout
        with self._changed:
            while self._may_come(found := self._gather(header, image_topic)) and time.monotonic() < deadline:
                self._changed.wait(deadline - time.monotonic())
            if stamp_ns(header) in (stamps := list(self._partners)):
                self._partners = {when: self._partners[when] for when in stamps[stamps.index(stamp_ns(header)) + 1 :]}
        if isinstance(found, ZbError):
            raise found
        depth, camera, world_from_camera, target_from_camera = found
        up = direction(settings.camera_up) if any(settings.camera_up) else None
        up = world_from_camera[2, :3] if settings.world_frame else up
        return Synchronized(DepthView(depth.image.decode_depth(), camera, world_from_camera, up), target_from_camera)
