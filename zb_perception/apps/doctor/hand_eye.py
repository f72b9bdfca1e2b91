"""The node's hand-eye and timing check on a bag, and its estimate in words."""

from collections.abc import Callable, Iterable, Iterator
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
_TOO_POOR = "the motion was too poor to tell"
# Each check's values, its sentence, and the motions that would tell each optical axis.
_MOUNT = (
    (
        "mount shift",
        slice(0, 3),
        "the camera is off its place in TF by {} mm, along its optical axes",
        "{} by 20 degrees each way",
        (("pans", "rolls"), ("tilts", "rolls"), ("pans", "tilts")),
    ),
    (
        "mount turn",
        slice(3, 6),
        "the camera is turned by {} degrees, about its optical axes",
        "moves {} by 0.3 m",
        (("vertically",), ("sideways",), ("sideways",)),
    ),
)


def _listed(words: Iterable[str]) -> str:
    *rest, last = dict.fromkeys(words)
    return f"{', '.join(rest)} and {last}" if rest else last


def _three_axes(found: str, values: np.ndarray, margins: np.ndarray, told: np.ndarray) -> str:
    """Put the axes that are told into the sentence `found`, and name the others."""
    parts = [f"{'xyz'[axis]} {values[axis]:+.2f} ± {margins[axis]:.2f}" for axis in np.flatnonzero(told)]
    sentences = [found.format(", ".join(parts))] if parts else []
    if not told.all():
        sentences.append(f"{_TOO_POOR} {_listed('xyz'[axis] for axis in np.flatnonzero(~told))}")
    return "; ".join(sentences)


def _needed(sentence: str, motions: tuple[tuple[str, ...], ...], told: np.ndarray) -> str:
    """Put the motions that would tell the other axes into `sentence`. Return an empty string if all are told."""
    words = [word for axis in np.flatnonzero(~told) for word in motions[axis]]
    return sentence.format(_listed(words)) if words else ""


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

    def _verdict(self, told: np.ndarray) -> Finding:
        if (error := self._check.noticed) is None:
            if not told.any():
                return Finding("hand-eye", "warn", f"the wood of {self._frames} views tells nothing of the calibration")
            found = f"no error shows in the wood of {self._frames} views"
            return Finding("hand-eye", "ok", found + ", as far as their motion tells" * (not told.all()))
        passing = [self._settings.max_speed * sign * way for way in np.eye(6)[:2] for sign in (-1, 1)]
        too_large = max(error.size_m(AHEAD, velocity) for velocity in passing) > allowed_m(self._settings)
        found = f"{error}, so the node would {'withhold targets' if too_large else 'widen its covariances'}"
        fix = "calibrate the camera's mount again, or stamp images and joint states at capture and on one clock"
        return Finding("hand-eye", "fail" if too_large else "warn", found, fix)

    def findings(self) -> Iterator[Finding]:
        """Yield a verdict, and the likely shift, turn and delay with their 95% intervals."""
        if not self._frames:
            return
        values, covariance = self._check.estimate()
        values, margins = values * _TO_PRINTED_UNITS, 2 * np.sqrt(covariance.diagonal()) * _TO_PRINTED_UNITS
        wrong = (np.abs(values) > margins) & (self._check.noticed is not None)
        told = wrong | (margins < _MAX_MARGINS)

        def finding(check: str, part: slice, found: str, motion: str) -> Finding:
            fix = motion and f"record a pass in which the camera {motion}, in calm air and with the same wood in view"
            return Finding(check, "warn" if motion or wrong[part].any() else "ok", found, fix)

        yield self._verdict(told)
        for check, part, found, motion, motions in _MOUNT:
            found = _three_axes(found, values[part], margins[part], told[part])
            yield finding(check, part, found, _needed(motion, motions, told[part]))
        found = f"poses are {abs(values[6]):.0f} ± {margins[6]:.0f} ms {'late' if values[6] > 0 else 'early'}"
        motion = "pans to and fro at 10 degrees a second or more" * (not told[6])
        yield finding("timing", slice(6, 7), found if told[6] else f"{_TOO_POOR} whether poses are late", motion)
