"""The thread that turns the newest frame into masks, and hands them on."""

import threading
import time
from typing import Any

from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.pipeline.stages import MaskStage, UndecodableError, withdraw_if_expired
from zb_perception.ros.mailbox import Mailbox
from zb_perception.ros.target_thread import IDLE_SECONDS, WARN_EVERY_SECONDS, TargetThread


class MaskThread:
    """Runs the mask stage beside the executor, which stays free to receive. A frame waits for one other at most."""

    def __init__(self, stage: MaskStage, target_thread: TargetThread, logger: Any) -> None:
        self._stage, self._target_thread, self._logger = stage, target_thread, logger
        self.mailbox: Mailbox[SerializedImage] = Mailbox()
        self.processed = self.undecodable = self.failed = 0
        self.decode_error = self.backend_error = ""
        """Why the latest frame failed, if it did."""
        self.overflow = False
        self.last_arrival = -float("inf")
        self.busy_since: float | None = None
        self._thread = threading.Thread(target=self._run, name="zb_masks", daemon=True)
        self._thread.start()

    def offer(self, image: SerializedImage) -> None:
        """Queue a colour frame, in place of any that is still waiting."""
        self.last_arrival = image.seconds
        self.mailbox.put(image)

    def stop(self) -> None:
        """Finish the current frame, withdraw the results and end the thread."""
        self.mailbox.close()
        self._thread.join()

    def _run(self) -> None:
        while not self.mailbox.closed:
            if image := self.mailbox.take(IDLE_SECONDS):
                self.busy_since = time.monotonic()
                self._process(image)
                self.busy_since = None
            withdraw_if_expired(self._stage)
        self._stage.withdraw()

    def _process(self, image: SerializedImage) -> None:
        try:
            job = self._stage(image)
        except UndecodableError as error:
            self.undecodable += 1
            self.decode_error = str(error)
            self._logger.warning(f"skipped a frame: {error}", throttle_duration_sec=WARN_EVERY_SECONDS)
        except Exception as error:  # Whatever one frame does, the thread must live to take the next.
            self.failed += 1
            self.decode_error, self.backend_error = "", str(error) or repr(error)
            self._logger.error(f"segmentation failed: {error}", throttle_duration_sec=WARN_EVERY_SECONDS)
            self._stage.context.watchdog.expire()
        else:
            self._target_thread.offer(job)
            self.decode_error, self.backend_error, self.overflow = "", "", job.frame.instances.overflow
            self.processed += 1
