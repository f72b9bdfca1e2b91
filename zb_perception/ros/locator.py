"""The thread that turns the newest segmented frame into targets. It may wait for depth and TF, which masks must not."""

import threading
import time
from typing import Any

from zb_perception.placement import PATIENCE_SECONDS
from zb_perception.ros.mailbox import Mailbox
from zb_perception.stages import Segmented, TargetStage
from zb_perception.timings import Timings

IDLE_SECONDS, WARN_EVERY_SECONDS = 0.05, 5


class Locator:
    """It withdraws the targets by itself, so that a back end that hangs cannot leave them standing."""

    def __init__(self, stage: TargetStage, timings: Timings, logger: Any, input_timeout: float) -> None:
        self.stage, self.timings, self._logger, self.input_timeout = stage, timings, logger, input_timeout
        self.mailbox: Mailbox[Segmented] = Mailbox()
        self._last_offer = -float("inf")
        self._thread = threading.Thread(target=self._run, name="zb_locator", daemon=True)
        self._thread.start()

    @property
    def fresh(self) -> bool:
        return time.monotonic() - self._last_offer < self.input_timeout

    def offer(self, job: Segmented) -> None:
        self._last_offer = time.monotonic()
        self.timings.add("latency", self._last_offer - job.arrived)
        self.mailbox.put(job)

    def withdraw(self) -> None:
        self._last_offer = -float("inf")

    def stop(self) -> None:
        self.mailbox.close()
        self._thread.join()

    def _run(self) -> None:
        while not self.mailbox.closed:
            job = self.mailbox.take(IDLE_SECONDS)
            try:
                if job and self.fresh and self.stage(job, PATIENCE_SECONDS):
                    self.timings.add("target_latency", time.monotonic() - job.arrived)
            except Exception as error:  # Whatever one frame does, the thread must live to take the next.
                self.stage.problem = RuntimeError(repr(error))
                self.stage.withdraw()
                self._logger.error(f"finding targets failed: {error!r}", throttle_duration_sec=WARN_EVERY_SECONDS)
            if not self.fresh:
                self.stage.withdraw()
        self.stage.withdraw()
