"""The node's status on /diagnostics."""

import time
from collections import deque

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from zb_perception.placement import NoDepthError
from zb_perception.ros.camera_input import CameraInput
from zb_perception.ros.locator import Locator
from zb_perception.ros.worker import Worker

_FIRST_FRAME_MS = 3000


class Monitor:
    """Reports on one spell of activity."""

    def __init__(self, worker: Worker, camera: CameraInput, locator: Locator, depth: CameraInput) -> None:
        self._worker, self._camera, self._locator, self._depth = worker, camera, locator, depth
        self._counts = deque([(time.monotonic(), 0, 0, 0)], maxlen=10)

    def _verdict(self, now: float) -> tuple[bytes, str]:
        worker, camera, locator = self._worker, self._camera, self._locator
        if now - worker.last_arrival > locator.input_timeout:
            if not camera.publishers:
                return DiagnosticStatus.STALE, f"No output: nothing publishes images on {camera.candidates}."
            return DiagnosticStatus.STALE, f"No output: {camera.topic} has a publisher, but no frame arrives."
        usual_seconds = locator.timings.medians().get("segment_ms", _FIRST_FRAME_MS) / 1000
        if (busy := now - (worker.busy_since or now)) > max(locator.input_timeout, 3 * usual_seconds):
            return DiagnosticStatus.ERROR, f"No output: the back end has been on one frame for {busy:.1f} s."
        if worker.backend_error:
            return DiagnosticStatus.ERROR, f"No output: {worker.backend_error}."
        if worker.decode_error:
            level = DiagnosticStatus.WARN if locator.fresh else DiagnosticStatus.ERROR
            return level, f"Skipping frames: {worker.decode_error}."
        if isinstance(locator.stage.problem, NoDepthError):
            level = DiagnosticStatus.WARN if self._depth.publishers else DiagnosticStatus.OK
            return level, f"Segmenting. No 3D target: no depth has arrived on {self._depth.topic}."
        trouble = locator.stage.trouble()
        return (DiagnosticStatus.WARN, trouble) if trouble else (DiagnosticStatus.OK, "Finding targets.")

    def fill(self, status: DiagnosticStatus) -> None:
        worker, locator, now = self._worker, self._locator, time.monotonic()
        (then, *earlier), targets = self._counts[0], locator.stage.targets
        counts = worker.mailbox.received, worker.processed, locator.stage.frames_located
        self._counts.append((now, *counts))
        status.level, status.message = self._verdict(now)
        if worker.overflow and locator.fresh:
            status.level = max(status.level, DiagnosticStatus.WARN)
            status.message += " The frame holds more objects than the model has slots for."
        rates = zip(("input_hz", "output_hz", "target_hz"), counts, earlier, strict=True)
        values = {
            **{name: f"{(count - before) / (now - then):.1f}" for name, count, before in rates},
            "latency_ms": 0.0,
            **locator.timings.medians(),
            "frames_received": worker.mailbox.received,
            "frames_processed": worker.processed,
            "frames_dropped": worker.mailbox.overtaken,
            "frames_dropped_before_targets": locator.mailbox.overtaken,
            "frames_undecodable": worker.undecodable,
            "frames_failed": worker.failed,
            "frames_located": locator.stage.frames_located,
            "targets_offered": sum(not target.refusal for target in targets),
            "targets_withheld": sum(bool(target.refusal) for target in targets),
        }
        status.values.extend(KeyValue(key=key, value=str(value)) for key, value in values.items())
