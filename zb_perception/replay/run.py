"""The node's stages on the clock of a bag."""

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
from zb_perception.replay.playback import Playback
from zb_perception.settings import Settings
from zb_perception.stages import MaskStage, TargetStage, UndecodableError
from zb_perception.targets.target import Target
from zb_perception.timings import Timings

_NODE = "/zb_perception"


class Result(NamedTuple):
    stamp_ns: int
    frame_id: str = ""
    frame: Frame | None = None
    """None if it could not be decoded."""
    located: Located | None = None
    targets: tuple[Target, ...] = ()
    trouble: str = ""


class Run:
    """Runs the two stages on each frame of a bag, and writes what the node would publish."""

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
        self._settings, self._write, self._overlay = settings, write, overlay
        self._last_frame_ns, self._trouble = 0, "-"
        self._playback = Playback(settings, camera)
        self._masks = MaskStage(models, pipeline, self._playback.placement, self, timings)
        self._targets = TargetStage(pipeline, self._playback.placement, self, settings.target_frame, timings)

    def send(self, topic: str, build: Callable[[], Any]) -> None:
        if topic != "overlay" or self._overlay:
            self._write(f"{_NODE}/{topic}", self.now_ns(), build())

    def now_ns(self) -> int:
        return self._playback.now_ns

    def _process(self, arrival: Arrival) -> Result:
        try:
            job = self._masks(arrival)
        except UndecodableError as error:
            return Result(arrival.stamp_ns, trouble=f"Skipping frames: {error}.")
        located, self._last_frame_ns = self._targets(job), self.now_ns()
        if (trouble := self._targets.trouble()) != self._trouble:
            self._trouble, fields = trouble, {"level": int(bool(trouble)), "message": trouble or "Finding targets."}
            status = messages.message("diagnostic_msgs/msg/DiagnosticStatus", name=_NODE, **fields)
            parts = {"header": messages.header(self.now_ns(), ""), "status": [status]}
            self._write("/diagnostics", self.now_ns(), messages.message("diagnostic_msgs/msg/DiagnosticArray", **parts))
        targets = tuple(self._targets.targets) if located else ()
        frame_id = self._settings.target_frame or job.header.frame_id
        return Result(job.frame.stamp_ns, frame_id, job.frame, located, targets, trouble)

    def _withdraw_if_idle(self, until_ns: float) -> None:
        timeout_ns = self._last_frame_ns + int(self._settings.input_timeout * 1e9)
        if not self._playback.waiting and timeout_ns < until_ns:
            self._playback.now_ns = max(self.now_ns(), timeout_ns)
            self._masks.outputs.withdraw()
            self._targets.withdraw()

    def _before_message(self, entry: Entry) -> None:
        self._withdraw_if_idle(entry.recorded_ns)
        if entry.topic in TF_TOPICS and entry.type_name == TF_TYPE:
            with suppress(ZbError):
                content = messages.deserialise(entry.serialised, entry.type_name, ros1=entry.ros1)
                self._write(entry.topic, max(self.now_ns(), entry.recorded_ns), content)

    def frames(self, entries: Iterable[Entry]) -> Iterator[Result]:
        """Yield a result for each colour frame, in order."""
        yield from map(self._process, self._playback.frames(entries, self._before_message))
        # Whoever plays the results must not be left holding the last cut.
        self._withdraw_if_idle(float("inf"))
