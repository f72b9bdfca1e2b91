"""The node's status on /diagnostics."""

import time
from collections import deque

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from zb_perception.pipeline.synchronizer import NoDepthError
from zb_perception.ros.camera_input import CameraInput
from zb_perception.ros.mask_thread import MaskThread
from zb_perception.ros.target_thread import TargetThread

_FIRST_FRAME_MS = 3000


class Monitor:
    """Reports on the node from one activation to the next deactivation."""

    def __init__(
        self, mask_thread: MaskThread, camera: CameraInput, target_thread: TargetThread, depth: CameraInput
    ) -> None:
        self._mask_thread, self._camera, self._target_thread, self._depth = mask_thread, camera, target_thread, depth
        self._counts = deque([(time.monotonic(), 0, 0, 0)], maxlen=10)

    def _verdict(self, now: float) -> tuple[bytes, str]:
        mask_thread, camera, target_thread = self._mask_thread, self._camera, self._target_thread
        if now - mask_thread.last_arrival > target_thread.watchdog.timeout:
            if not camera.publishers:
                return DiagnosticStatus.STALE, f"No output: nothing publishes images on {camera.candidates}."
            return DiagnosticStatus.STALE, f"No output: {camera.topic} has a publisher, but no frame arrives."
        usual_seconds = target_thread.timings.medians().get("segment_ms", _FIRST_FRAME_MS) / 1000
        if (busy := now - (mask_thread.busy_since or now)) > max(target_thread.watchdog.timeout, 3 * usual_seconds):
            return DiagnosticStatus.ERROR, f"No output: the back end has been on one frame for {busy:.1f} s."
        if mask_thread.backend_error:
            return DiagnosticStatus.ERROR, f"No output: {mask_thread.backend_error}."
        if mask_thread.decode_error:
            level = DiagnosticStatus.ERROR if target_thread.watchdog.expired else DiagnosticStatus.WARN
            return level, f"Skipping frames: {mask_thread.decode_error}."
        if isinstance(target_thread.stage.problem, NoDepthError):
            level = DiagnosticStatus.WARN if self._depth.publishers else DiagnosticStatus.OK
            return level, f"Segmenting. No 3D target: no depth has arrived on {self._depth.topic}."
        trouble = target_thread.stage.trouble()
        return (DiagnosticStatus.WARN, trouble) if trouble else (DiagnosticStatus.OK, "Finding targets.")

    def fill(self, status: DiagnosticStatus) -> None:
        """Set the level and message of `status`, and add the rates, timings and counts."""
        mask_thread, target_thread, now = self._mask_thread, self._target_thread, time.monotonic()
        (then, *earlier), targets = self._counts[0], target_thread.stage.targets
        counts = mask_thread.mailbox.received, mask_thread.processed, target_thread.stage.frames_located
        self._counts.append((now, *counts))
        status.level, status.message = self._verdict(now)
        if mask_thread.overflow and not target_thread.watchdog.expired:
            status.level = max(status.level, DiagnosticStatus.WARN)
            status.message += " The frame holds more objects than the model has slots for."
        rates = zip(("input_hz", "output_hz", "target_hz"), counts, earlier, strict=True)
        values = {
            **{name: f"{(count - before) / (now - then):.1f}" for name, count, before in rates},
            "latency_ms": 0.0,
            **target_thread.timings.medians(),
            "frames_received": mask_thread.mailbox.received,
            "frames_processed": mask_thread.processed,
            "frames_dropped": mask_thread.mailbox.overtaken,
            "frames_dropped_before_targets": target_thread.mailbox.overtaken,
            "frames_undecodable": mask_thread.undecodable,
            "frames_failed": mask_thread.failed,
            "frames_located": target_thread.stage.frames_located,
            "targets_offered": sum(not target.refusal for target in targets),
            "targets_withheld": sum(bool(target.refusal) for target in targets),
            "hand_eye": target_thread.stage.context.pipeline.hand_eye.noticed or "no error noticed",
        }
        status.values.extend(KeyValue(key=key, value=str(value)) for key, value in values.items())
