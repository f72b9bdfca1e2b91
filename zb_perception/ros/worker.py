"""The thread that turns the newest frame into masks, and hands them on."""

import threading
import time
from typing import Any

from zb_perception.io.arrival import Arrival
from zb_perception.ros.locator import IDLE_SECONDS, WARN_EVERY_SECONDS, Locator
from zb_perception.ros.mailbox import Mailbox
from zb_perception.stages import MaskStage, UndecodableError


class Worker:
    """Runs beside the executor, which so stays free to receive: a frame waits for one other at most."""

    def __init__(self, stage: MaskStage, locator: Locator, logger: Any) -> None:
        self._stage, self._locator, self._logger = stage, locator, logger
        self.mailbox: Mailbox[Arrival] = Mailbox()
        self.processed = self.undecodable = self.failed = 0
        self.decode_error = self.backend_error = ""
        """Why the latest frame failed, if it did."""
        self.overflow = False
        self.last_arrival = -float("inf")
        self.busy_since: float | None = None
        self._thread = threading.Thread(target=self._run, name="zb_worker", daemon=True)
        self._thread.start()

    def offer(self, arrival: Arrival) -> None:
        self.last_arrival = arrival.seconds
        self.mailbox.put(arrival)

    def stop(self) -> None:
        self.mailbox.close()
        self._thread.join()

    def _run(self) -> None:
        while not self.mailbox.closed:
            if arrival := self.mailbox.take(IDLE_SECONDS):
                self.busy_since = time.monotonic()
                self._process(arrival)
                self.busy_since = None
            if not self._locator.fresh:
                self._stage.outputs.withdraw()
        self._stage.outputs.withdraw()

    def _process(self, arrival: Arrival) -> None:
        try:
            job = self._stage(arrival)
        except UndecodableError as error:
            self.undecodable += 1
            self.decode_error = str(error)
            self._logger.warning(f"skipped a frame: {error}", throttle_duration_sec=WARN_EVERY_SECONDS)
        except Exception as error:  # Whatever one frame does, the thread must live to take the next.
            self.failed += 1
            self.decode_error, self.backend_error = "", str(error) or repr(error)
            self._logger.error(f"segmentation failed: {error}", throttle_duration_sec=WARN_EVERY_SECONDS)
            self._locator.withdraw()
        else:
            self._locator.offer(job)
            self.decode_error, self.backend_error, self.overflow = "", "", job.frame.instances.overflow
            self.processed += 1
