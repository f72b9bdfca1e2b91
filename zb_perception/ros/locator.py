"""The thread that turns the newest segmented frame into targets. It may wait for depth and TF, which masks must not."""

import threading
import time
from typing import Any

from zb_perception.errors import ZbError
from zb_perception.pipeline import Frame, Pipeline
from zb_perception.placement import NoDepthError, Placement
from zb_perception.ros.mailbox import Mailbox
from zb_perception.ros.target_publishers import TargetPublishers
from zb_perception.targets.target import Target

_PATIENCE_SECONDS, _IDLE_SECONDS, _WARN_EVERY_SECONDS = 0.2, 0.05, 5
# Depth may come at a lower rate than colour. Frames between do not make the targets flicker.
_BRIDGE_SECONDS = 0.25


class Locator:
    def __init__(self, pipeline: Pipeline, placement: Placement, publishers: TargetPublishers, logger: Any) -> None:
        self.pipeline, self.placement, self._publishers, self._logger = pipeline, placement, publishers, logger
        self._mailbox: Mailbox[tuple[Any, Frame] | tuple[()]] = Mailbox()
        self.problem: Exception | None = NoDepthError("no depth has arrived")
        """Why the latest frame gave no targets."""
        self.targets: list[Target] = []
        self.located = 0
        self._last_located = -float("inf")
        self._thread = threading.Thread(target=self._run, name="zb_locator", daemon=True)
        self._thread.start()

    def offer(self, header: Any, frame: Frame) -> None:
        self._mailbox.put((header, frame))

    def withdraw(self) -> None:
        self._mailbox.put(())

    def stop(self) -> None:
        self._mailbox.close()
        self._thread.join()

    def _run(self) -> None:
        while not self._mailbox.closed:
            job = self._mailbox.take(_IDLE_SECONDS)
            # Whatever one frame does, the thread must live to take the next.
            try:
                if job:
                    self._process(*job)
            except Exception as error:
                self.problem, job = error, ()
                self._logger.error(f"finding targets failed: {error!r}", throttle_duration_sec=_WARN_EVERY_SECONDS)
            if job == ():
                self.targets = []
                self._publishers.withdraw()
        self._publishers.withdraw()

    def _process(self, header: Any, frame: Frame) -> None:
        try:
            placed = self.placement.place(header, _PATIENCE_SECONDS)
            located = self.pipeline.locate(frame, placed.geometry)
        except ZbError as error:
            if time.monotonic() - self._last_located > _BRIDGE_SECONDS:
                self.problem, self.targets = error, []
                self._publishers.publish_no_targets(header)
            self._publishers.publish_in_image(header, frame, None)
            return
        self.problem, self.targets, self._last_located = None, located.targets, time.monotonic()
        self.located += 1
        self._publishers.publish_targets(header, located, placed.target_from_camera)
        self._publishers.publish_in_image(header, frame, located)
