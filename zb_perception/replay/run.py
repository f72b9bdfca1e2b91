"""The node's stages on the clock of a bag."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from zb_perception.errors import ZbError
from zb_perception.inference.ensemble import Ensemble
from zb_perception.io import messages
from zb_perception.io.arrival import Arrival
from zb_perception.io.bag_files import Entry
from zb_perception.io.bag_reading import TF_TOPICS, TF_TYPE
from zb_perception.io.camera_topics import CameraTopics
from zb_perception.pipeline import Frame, Located, Pipeline
from zb_perception.placement import PATIENCE_SECONDS, Placement
from zb_perception.settings import Settings
from zb_perception.stages import MaskStage, TargetStage, UndecodableError
from zb_perception.targets.target import Target
from zb_perception.timings import Timings

_NODE, _MOST_WAITING = "/zb_perception", 24


class Result(NamedTuple):
    stamp_ns: int
    frame_id: str = ""
    frame: Frame | None = None
    """None if it could not be decoded."""
    located: Located | None = None
    targets: tuple[Target, ...] = ()
    trouble: str = ""


class Run:
    """A frame waits, as in the node, until the bag has brought its depth and TF or has gone on for too long."""

    def __init__(
        self,
        settings: Settings,
        models: Ensemble,
        pipeline: Pipeline,
        camera: CameraTopics,
        write: Callable[[str, int, Any], object],
        timings: Timings,
        *,
        overlay: bool = False,
    ) -> None:
        """`write` takes a topic, a time and a message."""
        self._settings, self._camera, self._write, self._overlay = settings, camera, write, overlay
        self._now_ns, self._last_frame_ns, self._trouble = 0, 0, "-"
        self._waiting: deque[tuple[int, Arrival]] = deque()
        self._placement = Placement(settings, camera.image, clock=lambda: self._now_ns / 1e9)
        self._masks = MaskStage(models, pipeline, self._placement, self, timings)
        self._targets = TargetStage(pipeline, self._placement, self, settings.target_frame, timings)

    def send(self, topic: str, build: Callable[[], Any]) -> None:
        if topic != "overlay" or self._overlay:
            self._write(f"{_NODE}/{topic}", self._now_ns, build())

    def now_ns(self) -> int:
        return self._now_ns

    def _take(self, entry: Entry) -> None:
        arrival = Arrival(entry.serialised, entry.type_name, ros1=entry.ros1)
        if entry.topic == self._camera.image:
            self._placement.expect(arrival.stamp_ns)
            self._waiting.append((self._now_ns, arrival))
        elif entry.topic == self._camera.depth:
            self._placement.add_depth(arrival)
        elif entry.topic == self._camera.camera_info:
            with suppress(ZbError):  # A damaged message is as one that was lost.
                self._placement.add_info(arrival.message())
        elif entry.topic in TF_TOPICS and entry.type_name == TF_TYPE:
            with suppress(ZbError):
                self._placement.add_transforms(content := arrival.message(), static=entry.topic == "/tf_static")
                self._write(entry.topic, self._now_ns, content)

    def _may_wait(self, came_ns: int, arrival: Arrival) -> bool:
        if self._now_ns - came_ns >= PATIENCE_SECONDS * 1e9 or len(self._waiting) > _MOST_WAITING:
            return False
        try:
            return self._placement.awaits(arrival.message().header)
        except ZbError:
            return False

    def _process(self, arrival: Arrival) -> Result:
        try:
            job = self._masks(arrival)
        except UndecodableError as error:
            return Result(arrival.stamp_ns, trouble=f"Skipping frames: {error}.")
        located, self._last_frame_ns = self._targets(job), self._now_ns
        if (trouble := self._targets.trouble()) != self._trouble:
            self._trouble, fields = trouble, {"level": int(bool(trouble)), "message": trouble or "Finding targets."}
            status = messages.message("diagnostic_msgs/msg/DiagnosticStatus", name=_NODE, **fields)
            parts = {"header": messages.header(self._now_ns, ""), "status": [status]}
            self._write("/diagnostics", self._now_ns, messages.message("diagnostic_msgs/msg/DiagnosticArray", **parts))
        targets = tuple(self._targets.targets) if located else ()
        frame_id = self._settings.target_frame or job.header.frame_id
        return Result(job.frame.stamp_ns, frame_id, job.frame, located, targets, trouble)

    def _ripe(self) -> Iterator[Result]:
        while self._waiting and not self._may_wait(*self._waiting[0]):
            yield self._process(self._waiting.popleft()[1])

    def _advance(self, until_ns: int) -> Iterator[Result]:
        """What the node would have done by then."""
        while self._waiting and (deadline_ns := self._waiting[0][0] + int(PATIENCE_SECONDS * 1e9)) <= until_ns:
            self._now_ns = max(self._now_ns, deadline_ns)
            yield self._process(self._waiting.popleft()[1])
        if (
            not self._waiting
            and (timeout_ns := self._last_frame_ns + int(self._settings.input_timeout * 1e9)) < until_ns
        ):
            self._now_ns = max(self._now_ns, timeout_ns)
            self._masks.outputs.withdraw()
            self._targets.withdraw()
        self._now_ns = max(self._now_ns, until_ns)

    def frames(self, entries: Iterable[Entry]) -> Iterator[Result]:
        """One for each colour frame, in order."""
        for entry in entries:
            if entry.topic in (*self._camera, *TF_TOPICS):
                yield from self._advance(entry.recorded_ns)
                self._take(entry)
                yield from self._ripe()
        # Whoever plays the results must not be left holding the last cut.
        yield from self._advance(self._now_ns + int((PATIENCE_SECONDS + self._settings.input_timeout) * 1e9) + 10**6)
