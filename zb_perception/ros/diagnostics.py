"""The node's status on /diagnostics."""

import statistics
import time
from collections import deque

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from zb_perception.placement import NoDepthError
from zb_perception.ros.camera_input import CameraInput
from zb_perception.ros.locator import Locator
from zb_perception.ros.worker import Worker

_NO_CUTS = {
    "no_gravity": "set world_frame, or camera_up for a fixed camera",
    "model_lacks_retained": "no loaded model knows the class retained",
    "synthetic_model": "the model has seen only generated scenes, and allow_synthetic_model is not set",
}


def _target_verdict(locator: Locator, depth: CameraInput) -> tuple[bytes, str]:
    if isinstance(problem := locator.problem, NoDepthError):
        level = DiagnosticStatus.WARN if depth.publishers else DiagnosticStatus.OK
        return level, f"Segmenting. No 3D target: no depth has arrived on {depth.topic}."
    if problem:
        return DiagnosticStatus.WARN, f"No 3D target: {problem}."
    if cause := next((_NO_CUTS[target.refusal] for target in locator.targets if target.refusal in _NO_CUTS), None):
        return DiagnosticStatus.WARN, f"No cut is offered: {cause}."
    return DiagnosticStatus.OK, "Finding targets."


def _verdict(worker: Worker, camera: CameraInput) -> tuple[bytes, str] | None:
    if time.monotonic() - worker.last_arrival > worker.input_timeout:
        if not camera.publishers:
            return DiagnosticStatus.STALE, f"No output: nothing publishes images on {camera.topic}."
        return DiagnosticStatus.STALE, f"No output: {camera.topic} has a publisher, but no frame arrives."
    if worker.backend_error:
        return DiagnosticStatus.ERROR, f"No output: {worker.backend_error}."
    if worker.decode_error:
        level = DiagnosticStatus.WARN if worker.fresh else DiagnosticStatus.ERROR
        return level, f"Skipping frames: {worker.decode_error}."
    return None


class Monitor:
    """Reports on one spell of activity."""

    def __init__(self, worker: Worker, camera: CameraInput, locator: Locator, depth: CameraInput) -> None:
        self._worker, self._camera, self._locator, self._depth = worker, camera, locator, depth
        self._counts = deque([(time.monotonic(), 0, 0)], maxlen=8)

    def fill(self, status: DiagnosticStatus) -> None:
        worker, (then, received, processed), now = self._worker, self._counts[0], time.monotonic()
        self._counts.append((now, worker.mailbox.received, worker.processed))
        status.level, status.message = _verdict(worker, self._camera) or _target_verdict(self._locator, self._depth)
        if worker.overflow and worker.fresh:
            status.level = max(status.level, DiagnosticStatus.WARN)
            status.message += " The frame holds more objects than the model has slots for."
        targets = self._locator.targets
        values = {
            "input_hz": f"{(worker.mailbox.received - received) / (now - then):.1f}",
            "output_hz": f"{(worker.processed - processed) / (now - then):.1f}",
            "latency_ms": f"{statistics.median(worker.latencies_ms.copy() or [0]):.1f}",
            "frames_received": worker.mailbox.received,
            "frames_processed": worker.processed,
            "frames_dropped": worker.mailbox.overtaken,
            "frames_undecodable": worker.undecodable,
            "frames_failed": worker.failed,
            "frames_located": self._locator.located,
            "targets_offered": sum(not target.refusal for target in targets),
            "targets_withheld": sum(bool(target.refusal) for target in targets),
        }
        status.values.extend(KeyValue(key=key, value=str(value)) for key, value in values.items())
