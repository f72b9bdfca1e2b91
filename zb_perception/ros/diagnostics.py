"""The node's status on /diagnostics."""

import statistics
import time
from collections import deque

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from zb_perception.ros.camera_input import CameraInput
from zb_perception.ros.worker import Worker


def _verdict(worker: Worker, camera: CameraInput) -> tuple[bytes, str]:
    if time.monotonic() - worker.last_arrival > worker.input_timeout:
        if not camera.publishers:
            return DiagnosticStatus.STALE, f"No output: nothing publishes images on {camera.topic}."
        return DiagnosticStatus.STALE, f"No output: {camera.topic} has a publisher, but no frame arrives."
    if worker.backend_error:
        return DiagnosticStatus.ERROR, f"No output: {worker.backend_error}."
    if worker.decode_error:
        level = DiagnosticStatus.WARN if worker.fresh else DiagnosticStatus.ERROR
        return level, f"Skipping frames: {worker.decode_error}."
    if worker.overflow:
        return DiagnosticStatus.WARN, "The frame holds more objects than the model has slots for."
    return DiagnosticStatus.OK, "Segmenting."


class Monitor:
    """Reports on one spell of activity."""

    def __init__(self, worker: Worker, camera: CameraInput) -> None:
        self._worker, self._camera = worker, camera
        self._counts = deque([(time.monotonic(), 0, 0)], maxlen=8)

    def fill(self, status: DiagnosticStatus) -> None:
        worker, (then, received, processed), now = self._worker, self._counts[0], time.monotonic()
        self._counts.append((now, worker.mailbox.received, worker.processed))
        status.level, status.message = _verdict(worker, self._camera)
        values = {
            "input_hz": f"{(worker.mailbox.received - received) / (now - then):.1f}",
            "output_hz": f"{(worker.processed - processed) / (now - then):.1f}",
            "latency_ms": f"{statistics.median(worker.latencies_ms.copy() or [0]):.1f}",
            "frames_received": worker.mailbox.received,
            "frames_processed": worker.processed,
            "frames_dropped": worker.mailbox.overtaken,
            "frames_undecodable": worker.undecodable,
            "frames_failed": worker.failed,
        }
        status.values.extend(KeyValue(key=key, value=str(value)) for key, value in values.items())
