"""The node's stages on the clock of a bag."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from zb_perception.apps.replay.playback import Playback
from zb_perception.bags.camera_topics import CameraTopics
from zb_perception.bags.reader import TF_TOPICS, TF_TYPE
from zb_perception.bags.storage import Entry
from zb_perception.common.timings import Timings
from zb_perception.errors import ZbError
from zb_perception.inference.ensemble import Ensemble
from zb_perception.messages import cdr
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.pipeline import Pipeline
from zb_perception.pipeline.frames import Frame, Located
from zb_perception.pipeline.planner import RecordedPlanner
from zb_perception.pipeline.settings import Settings
from zb_perception.pipeline.stages import MaskStage, StageContext, TargetStage, UndecodableError, withdraw_if_expired
from zb_perception.pipeline.watchdog import Watchdog
from zb_perception.targets.target import Target

_NODE = "/zb_perception"


class Result(NamedTuple):
    """What one colour frame gave. `targets` are in `frame_id`."""

    stamp_ns: int
    frame_id: str = ""
    frame: Frame | None = None
    """None if it could not be decoded."""
    located: Located | None = None
    targets: tuple[Target, ...] = ()
    trouble: str = ""
    claimed: Target | None = None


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
        planner: Collection[str] = (),
    ) -> None:
        """`write` takes a topic, a time and a message. The messages on the `planner` topics are obeyed."""
        self._settings, self._write, self._overlay = settings, write, overlay
        self._trouble, self._playback = "-", Playback(settings, camera, planner)
        self._pipeline, self._planner = pipeline, RecordedPlanner(pipeline, self._playback.synchronizer)
        self._playback.on_answer = self._obey
        self._watchdog = Watchdog(settings.input_timeout, self.now_ns)
        context = StageContext(pipeline, self._playback.synchronizer, self._watchdog, self, timings)
        self._masks, self._targets = MaskStage(models, context), TargetStage(settings.target_frame, context)

    def send(self, topic: str, build: Callable[[], Any]) -> None:
        if topic != "overlay" or self._overlay:
            self._write(f"{_NODE}/{topic}", self.now_ns(), build())

    def now_ns(self) -> int:
        return self._playback.now_ns

    def _obey(self, entry: Entry) -> None:
        with suppress(ZbError):  # A damaged message is as one that was lost.
            self._planner.take(entry.topic, cdr.deserialise(entry.serialised, entry.type_name, ros1=entry.ros1))

    def _process(self, image: SerializedImage) -> Result:
        try:
            job = self._masks(image)
        except UndecodableError as error:
            return Result(image.stamp_ns, trouble=f"Skipping frames: {error}.")
        located = self._targets(job)
        if (trouble := self._targets.trouble()) != self._trouble:
            self._trouble, fields = trouble, {"level": int(bool(trouble)), "message": trouble or "Finding targets."}
            status = cdr.message("diagnostic_msgs/msg/DiagnosticStatus", name=_NODE, **fields)
            parts = {"header": cdr.header(self.now_ns(), ""), "status": [status]}
            self._write("/diagnostics", self.now_ns(), cdr.message("diagnostic_msgs/msg/DiagnosticArray", **parts))
        targets = tuple(self._targets.targets) if located else ()
        frame_id = self._settings.target_frame or job.header.frame_id
        return Result(job.frame.stamp_ns, frame_id, job.frame, located, targets, trouble, self._pipeline.claimed)

    def _withdraw_if_idle(self, until_ns: float) -> None:
        """Move the clock on to the input timeout, if that comes before `until_ns`."""
        if not self._playback.waiting and self._watchdog.deadline_ns < until_ns:
            self._playback.now_ns = max(self.now_ns(), self._watchdog.deadline_ns)
            withdraw_if_expired(self._masks)
            withdraw_if_expired(self._targets)

    def _before_message(self, entry: Entry) -> None:
        self._withdraw_if_idle(entry.recorded_ns)
        if entry.topic in TF_TOPICS and entry.type_name == TF_TYPE:
            with suppress(ZbError):
                content = cdr.deserialise(entry.serialised, entry.type_name, ros1=entry.ros1)
                self._write(entry.topic, max(self.now_ns(), entry.recorded_ns), content)

    def frames(self, entries: Iterable[Entry]) -> Iterator[Result]:
        """Yield a result for each colour frame, in order."""
        yield from map(self._process, self._playback.frames(entries, self._before_message))
        # Whoever plays the results must not be left holding the last cut.
        self._withdraw_if_idle(float("inf"))
