"""The node's hand-eye and timing check on a bag, and its estimate in words."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from zb_perception.apps.doctor.findings import Finding
from zb_perception.errors import ZbError
from zb_perception.instances import Instances
from zb_perception.loop.hand_eye import AHEAD, HandEyeCheck, allowed_m
from zb_perception.loop.hand_eye_wood import measure_wood
from zb_perception.messages.cdr import stamp_ns
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.pipeline.settings import Settings
from zb_perception.pipeline.synchronizer import FrameSynchronizer
from zb_perception.targets.measure.scene import Scene

_TO_PRINTED_UNITS = np.repeat([1000, np.degrees(1), 1000], [3, 3, 1])
# A value is told if its 95% interval is narrow enough to show an error of 10 mm, 1 degree or 30 ms.
_MAX_MARGINS = np.repeat([10, 1, 30], [3, 3, 1])
_CALM = "in calm air and with the same bare wood in view"
_TURNS = (("pans", "rolls"), ("tilts", "rolls"), ("pans", "tilts"))
"""The turns that show a shift along each optical axis."""
_SLIDES = (("up and down",), ("sideways",), ("sideways",))
"""The slides that show a turn about each."""


def _three_axes(check: str, found: str, values: np.ndarray, margins: np.ndarray, told: np.ndarray, fix: str) -> Finding:
    axes = zip("xyz", values, margins, told, strict=True)
    parts = ", ".join(f"{axis} {value:+.2f} ± {margin:.2f}" for axis, value, margin, known in axes if known)
    untold = ", ".join(axis for axis, known in zip("xyz", told, strict=True) if not known)
    sentences = [found.format(parts)] * bool(parts) + [f"the motion was too poor to tell {untold}"] * bool(untold)
    return Finding(check, "warn" if untold else "ok", "; ".join(sentences), fix * bool(untold))


def _needed(motions: tuple[tuple[str, ...], ...], told: np.ndarray) -> str:
    """Join the motions that would tell the axes that are not told."""
    return " and ".join(dict.fromkeys(word for axis in np.flatnonzero(~told) for word in motions[axis]))


class HandEyeExamination:
    """Runs the check on the frames of a bag. `segment` is called only for those that it measures."""

    def __init__(
        self, settings: Settings, segment: Callable[[np.ndarray], Instances], self_mask: np.ndarray | None = None
    ) -> None:
        self._settings, self._segment, self._self_mask = settings, segment, self_mask
        self._check, self._frames = HandEyeCheck(), 0

    def add(self, image: SerializedImage, synchronizer: FrameSynchronizer) -> None:
        """Take the next colour frame. One that the node would not place in space is passed over."""
        with suppress(ZbError):
            header, wood = image.message().header, None
            pose, _ = synchronizer.poses_for(header)
            if self._check.wants(stamp_ns(header), pose):
                view, rgb = synchronizer.synchronize(header, image.topic)[0], image.decode()[1]
                scene = Scene(self._segment(rgb), view.camera, self._settings, view.depth_m, rgb, self._self_mask)
                wood, self._frames = measure_wood(scene, self._settings.max_range), self._frames + 1
            self._check.add(stamp_ns(header), pose, wood)

    def _verdict(self, all_told: bool) -> Finding:
        if (error := self._check.noticed) is None:
            found = f"no error shows in the wood of {self._frames} views"
            return Finding("hand-eye", "ok", found + ", as far as their motion tells" * (not all_told))
        passing = [self._settings.max_speed * sign * way for way in np.eye(6)[:2] for sign in (-1, 1)]
        too_large = max(error.size_m(AHEAD, velocity) for velocity in passing) > allowed_m(self._settings)
        found = f"{error}, so the node would {'withhold targets' if too_large else 'widen its covariances'}"
        fix = "calibrate the camera's mount again, and stamp images and joint states at capture and on one clock"
        return Finding("hand-eye", "fail" if too_large else "warn", found, fix)

    def findings(self) -> Iterator[Finding]:
        """Yield a verdict, and the likely shift, turn and delay with their 95% intervals."""
        if not self._frames:
            return
        values, covariance = self._check.estimate()
        values, margins = values * _TO_PRINTED_UNITS, 2 * np.sqrt(covariance.diagonal()) * _TO_PRINTED_UNITS
        told = margins < _MAX_MARGINS
        yield self._verdict(bool(told.all()))
        found = "the camera is off its place in TF by {} mm, along its optical axes"
        fix = f"record a pass in which the camera {_needed(_TURNS, told[:3])} by 20 degrees each way, {_CALM}"
        yield _three_axes("mount shift", found, values[:3], margins[:3], told[:3], fix)
        found = "it is turned by {} degrees, about those axes"
        fix = f"record a pass in which the camera slides {_needed(_SLIDES, told[3:6])} by 0.3 m, and rolls, {_CALM}"
        yield _three_axes("mount turn", found, values[3:6], margins[3:6], told[3:6], fix)
        if told[6]:
            found = f"poses are {values[6]:+.0f} ± {margins[6]:.0f} ms late, against the images' stamps"
            yield Finding("timing", "ok", found)
        else:
            fix = f"record a pass in which the camera pans to and fro, at 10 degrees a second or more, {_CALM}"
            yield Finding("timing", "warn", "the motion was too poor to tell whether poses are late", fix)
