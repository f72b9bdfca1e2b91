"""The thread that turns the newest frame into masks, and hands them on."""

import threading
import time
from collections import deque
from typing import Any

from zb_perception.inference.ensemble import Ensemble
from zb_perception.ros.camera_input import Arrival
from zb_perception.ros.locator import Locator
from zb_perception.ros.mailbox import Mailbox
from zb_perception.ros.publishers import Publishers

_IDLE_SECONDS = 0.05
_WARN_EVERY_SECONDS = 5


class Worker:
    """Runs beside the executor, which so stays free to receive: a frame waits for one other at most."""

    def __init__(
        self, models: Ensemble, publishers: Publishers, locator: Locator, logger: Any, input_timeout: float
    ) -> None:
        self._models, self._publishers, self._locator, self._logger = models, publishers, locator, logger
        self.input_timeout = input_timeout
        self.mailbox: Mailbox[Arrival] = Mailbox()
        self.processed = self.undecodable = self.failed = 0
        self.decode_error = self.backend_error = ""
        """Why the latest frame failed, if it did."""
        self.overflow = False
        self.latencies_ms: deque[float] = deque(maxlen=30)
        self.last_arrival = self._last_result = -float("inf")
        self._thread = threading.Thread(target=self._run, name="zb_worker", daemon=True)
        self._thread.start()

    @property
    def fresh(self) -> bool:
        return time.monotonic() - self._last_result < self.input_timeout

    def offer(self, arrival: Arrival) -> None:
        self.last_arrival = arrival.monotonic_seconds
        self.mailbox.put(arrival)

    def stop(self) -> None:
        self.mailbox.close()
        self._thread.join()

    def _run(self) -> None:
        while not self.mailbox.closed:
            if arrival := self.mailbox.take(_IDLE_SECONDS):
                self._process(arrival)
            if not self.fresh:
                self._withdraw()
        self._withdraw()

    def _withdraw(self) -> None:
        self._publishers.withdraw()
        self._locator.withdraw()

    def _process(self, arrival: Arrival) -> None:
        # Whatever one frame does, the thread must live to take the next.
        try:
            header, rgb = arrival.decode()
        except Exception as error:
            self.undecodable += 1
            self.decode_error = str(error) or repr(error)
            self._logger.warning(f"skipped a frame: {error}", throttle_duration_sec=_WARN_EVERY_SECONDS)
            return
        self.decode_error = ""
        try:
            self._locator.placement.expect(arrival.stamp_ns)
            instances = self._models(rgb)
            frame = self._locator.pipeline.identify(arrival.stamp_ns, rgb, instances)
            self._publishers.publish(header, instances, frame.ids)
            self._locator.offer(header, frame)
        except Exception as error:
            self.failed += 1
            self.backend_error = str(error) or repr(error)
            self._logger.error(f"segmentation failed: {error}", throttle_duration_sec=_WARN_EVERY_SECONDS)
            self._withdraw()
            return
        self._last_result, self.backend_error, self.overflow = time.monotonic(), "", instances.overflow
        self.processed += 1
        self.latencies_ms.append(1000 * (self._last_result - arrival.monotonic_seconds))
