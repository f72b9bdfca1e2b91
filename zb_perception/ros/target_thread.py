"""The thread that turns the newest segmented frame into targets. It may wait for depth and TF, which masks must not."""

import threading
import time
from typing import Any

from zb_perception.pipeline.stages import Segmented, TargetStage, withdraw_if_expired
from zb_perception.pipeline.synchronizer import SYNC_TIMEOUT_SECONDS
from zb_perception.ros.mailbox import Mailbox

IDLE_SECONDS, WARN_EVERY_SECONDS = 0.05, 5


class TargetThread:
    """Runs the target stage. It withdraws stale targets itself, so a back end that hangs cannot leave them standing."""

    def __init__(self, stage: TargetStage, logger: Any) -> None:
        self.stage, self._logger = stage, logger
        self.watchdog, self.timings = stage.context.watchdog, stage.context.timings
        self.mailbox: Mailbox[Segmented] = Mailbox()
        self._thread = threading.Thread(target=self._run, name="zb_targets", daemon=True)
        self._thread.start()

    def offer(self, job: Segmented) -> None:
        """Queue a segmented frame, in place of any that is still waiting."""
        self.timings.add("latency", time.monotonic() - job.arrived)
        self.mailbox.put(job)

    def stop(self) -> None:
        """Finish the current frame, withdraw the targets and end the thread."""
        self.mailbox.close()
        self._thread.join()

    def _run(self) -> None:
        while not self.mailbox.closed:
            job = self.mailbox.take(IDLE_SECONDS)
            try:
                if job and not self.watchdog.expired and self.stage(job, SYNC_TIMEOUT_SECONDS):
                    self.timings.add("target_latency", time.monotonic() - job.arrived)
            except Exception as error:  # Whatever one frame does, the thread must live to take the next.
                self.stage.problem = RuntimeError(repr(error))
                self.stage.withdraw()
                self._logger.error(f"finding targets failed: {error!r}", throttle_duration_sec=WARN_EVERY_SECONDS)
            withdraw_if_expired(self.stage)
        self.stage.withdraw()
