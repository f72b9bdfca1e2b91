"""The node's own checks of each frame, counted over a bag or a few seconds of live topics."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from zb_perception.apps.doctor.findings import Finding
from zb_perception.apps.doctor.hand_eye import HandEyeExamination
from zb_perception.apps.doctor.rates import Rates
from zb_perception.apps.replay.playback import Playback
from zb_perception.bags.camera_topics import CameraTopics
from zb_perception.bags.storage import Entry
from zb_perception.errors import ZbError
from zb_perception.messages.cdr import stamp_ns
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.pipeline.frame_order import FrameOrder
from zb_perception.pipeline.plausibility import check_depth_units
from zb_perception.pipeline.settings import Settings
from zb_perception.pipeline.stages import exposure_fault
from zb_perception.pipeline.synchronizer import Depth
from zb_perception.targets.measure.scene import check_sizes

_DECODE_EVERY_FRAMES = 10
# Streams set in and end at slightly different times, which costs a few frames and is no fault.
_TOLERATED_FRAMES, _TOLERATED_SHARE = 2, 0.02
_FIXES = {
    "image": "check the driver's colour format and exposure, and the lens cap",
    "stamps": "have the driver stamp colour and depth at capture and together (RealSense: enable_sync:=true)",
    "calibration": "give the camera_info of this colour stream, at its resolution (camera_calibration makes one)",
    "registration": "use depth that is aligned to colour (RealSense: align_depth.enable:=true)",
    "depth units": "have the driver publish 16UC1 in millimetres or 32FC1 in metres, and face something in range",
    "TF": "publish each link down to the camera's optical frame once, in metres and on the camera's clock",
}


class CameraCheck:
    """Checks one camera's frames, depth, calibration and TF."""

    def __init__(self, settings: Settings, camera: CameraTopics) -> None:
        self._settings, self._camera = settings, camera
        self._playback, self._order, self._rates = Playback(settings, camera), FrameOrder(), Rates(camera)
        self._synchronizer = self._playback.synchronizer
        self._passed, self._failed = Counter[str](), Counter[str]()
        self._faults: dict[str, str] = {}
        self._found: dict[str, str] = defaultdict(str)
        self._frames = self._with_depth = 0
        self._frame_id, self._skew_fault = "", ""
        self._size_hw: tuple[int, int] | None = None

    @contextmanager
    def _checking(self, check: str) -> Iterator[None]:
        """Count a `ZbError` in the block as this check's fault."""
        try:
            yield
        except ZbError as error:
            self._failed[check] += 1
            self._faults[check] = str(error)
        else:
            self._passed[check] += 1

    def _check_pixels(self, image: SerializedImage, depth: Depth | None) -> None:
        rgb = None
        with self._checking("image"):
            header, rgb = image.decode()
            if fault := exposure_fault(rgb):
                raise ZbError(fault)
            self._found["image"] = f"{image.topic} is {rgb.shape[1]}x{rgb.shape[0]}"
        if rgb is not None:
            self._size_hw = rgb.shape[0], rgb.shape[1]
            if depth is not None:
                self._check_depth(header, self._size_hw, depth)

    def _check_calibration(self, header: Any, topic: str, size_hw: tuple[int, int]) -> None:
        with self._checking("calibration"):
            camera = self._synchronizer.camera_for(header, topic)
            check_sizes(size_hw, camera, {})
            lens = "a fisheye lens" if camera.fisheye else "distortion" if camera.distortion else "no distortion"
            baseline = camera.stereo_baseline if self._settings.stereo_baseline < 0 else self._settings.stereo_baseline
            self._found["calibration"] = f"fx {camera.fx:.1f}, {lens}, and a stereo baseline of {1000 * baseline:g} mm"

    def _check_depth(self, header: Any, size_hw: tuple[int, int], depth: Depth) -> None:
        depth_m = None
        with self._checking("depth units"):
            depth_m = depth.image.decode_depth()
            check_depth_units(depth_m, self._settings.min_range, self._settings.max_range)
            readings = depth_m[(depth_m > 0) & (depth_m < np.inf)]
            share = len(readings) / depth_m.size
            self._found["depth units"] = f"{share:.0%} of pixels have a reading, of median {np.median(readings):.2f} m"
        with self._checking("registration"):
            self._synchronizer.check_registration(header, depth)
            check_sizes(size_hw, None, {"depth": depth_m})
            self._found["registration"] = f"depth is in the colour image's frame, {depth.frame_id}, and has its shape"

    def _check_frame(self, image: SerializedImage) -> None:
        header, depth, self._frames = None, None, self._frames + 1
        with suppress(ZbError):  # A damaged message is counted when it is decoded.
            header = image.message().header
            self._frame_id = header.frame_id
            with self._checking("stamps"):
                if not stamp_ns(header):
                    raise ZbError("the image's stamp is zero")
                self._order.advance(stamp_ns(header))
            with self._checking("TF"):
                self._synchronizer.poses_for(header)
            try:
                depth = self._synchronizer.depth_for(header)
                self._with_depth += 1
            except ZbError as error:
                self._skew_fault = str(error)
        if (self._with_depth if depth else self._frames) % _DECODE_EVERY_FRAMES == 1:
            self._check_pixels(image, depth)
        if header and self._size_hw:
            self._check_calibration(header, image.topic, self._size_hw)

    def _verdict(self, check: str, fault: str, failed: int, total: int) -> Finding:
        """A check fails if it does in most frames. The node withholds targets in the others by itself."""
        # Of the checks that look at pixels, each sample stands for many frames.
        tolerated = max(_TOLERATED_FRAMES, _TOLERATED_SHARE * total) if check in ("stamps", "TF", "calibration") else 0
        if 2 * failed <= total and failed <= tolerated:
            return Finding(check, "ok", self._found[check])
        found = f"{fault} ({failed} of {total} frames checked)"
        return Finding(check, "fail" if 2 * failed > total else "warn", found, _FIXES[check])

    def _counted(self, check: str) -> Iterator[Finding]:
        if total := self._passed[check] + self._failed[check]:
            yield self._verdict(check, self._faults.get(check, ""), self._failed[check], total)

    def _stamps(self) -> Iterator[Finding]:
        # Depth may come at a lower rate than colour, so only the slower stream must find a partner.
        pairs = min(self._frames, self._rates.count(self._camera.depth))
        self._found["stamps"] = "they advance" + ", and depth is stamped within max_skew of colour" * bool(pairs)
        findings = [*self._counted("stamps")]
        if pairs:
            findings.append(self._verdict("stamps", self._skew_fault, max(pairs - self._with_depth, 0), pairs))
        if self._order.jumps:
            found = f"the clock goes back {self._order.jumps} times, and each time all targets must be confirmed again"
            findings.append(Finding("stamps", "warn", found, _FIXES["stamps"]))
        yield from [finding for finding in findings if finding.level != "ok"] or findings[:1]

    def _tf(self) -> Iterator[Finding]:
        settings = self._settings
        frames = " and ".join(dict.fromkeys(filter(None, (settings.world_frame, settings.target_frame))))
        self._found["TF"] = f"{self._frame_id} is connected with {frames} at the frames' stamps"
        yield from (finding for finding in self._counted("TF") if frames or finding.level != "ok")
        if any(settings.camera_up):
            yield Finding("TF", "ok", "camera_up is set, so the camera is taken as fixed")
        elif not settings.world_frame:
            parents = ", ".join(self._synchronizer.parent_frames(self._frame_id)) or "no other frame"
            found = f"no cut is offered, since world_frame is not set. TF connects {self._frame_id} with {parents}"
            yield Finding("TF", "warn", found, "set world_frame to a frame that stands still, or camera_up")

    def run(self, entries: Iterable[Entry], hand_eye: HandEyeExamination | None = None) -> Iterator[Finding]:
        """Play `entries` as a replay would, and yield what was found. Only `hand_eye` needs a model."""
        for image in self._playback.frames(entries, self._rates.add):
            self._check_frame(image)
            if hand_eye:
                hand_eye.add(image, self._synchronizer)
        yield from self._rates.findings(self._settings.input_timeout)
        if self._frames:
            yield from self._counted("image")
            yield from self._stamps()
            for check in ("depth units", "registration", "calibration"):
                yield from self._counted(check)
            yield from self._tf()
            yield from hand_eye.findings() if hand_eye else ()
