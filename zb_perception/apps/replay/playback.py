"""A bag's camera and TF, fed to the node's synchroniser on the bag's own clock."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

from zb_perception.bags.camera_topics import CameraTopics
from zb_perception.bags.reader import INFO_TYPE, TF_TOPICS, TF_TYPE
from zb_perception.bags.storage import Entry
from zb_perception.errors import ZbError
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.pipeline.settings import SyncSettings
from zb_perception.pipeline.synchronizer import SYNC_TIMEOUT_SECONDS, FrameSynchronizer

_MAX_WAITING_FRAMES, _TIMEOUT_NS = 24, int(SYNC_TIMEOUT_SECONDS * 1e9)


class Playback:
    """Holds each colour frame back, as the node does, until its depth and TF have come or the wait has timed out."""

    def __init__(self, settings: SyncSettings, camera: CameraTopics, planner: Collection[str] = ()) -> None:
        self._camera, self._planner, self.now_ns = camera, planner, 0
        self.waiting: deque[tuple[int, SerializedImage]] = deque()
        """The frames that are held back, each with its deadline."""
        self._released = 0
        self._answers: deque[tuple[int, Entry]] = deque()
        """The planner's messages, each with the number of frames that go before it."""
        self.on_answer: Callable[[Entry], None] = lambda entry: None
        """Given each message on the `planner` topics, once the frames before it have been dealt with."""
        self.synchronizer = FrameSynchronizer(settings, clock=lambda: self.now_ns / 1e9)

    def _receive(self, entry: Entry) -> None:
        image = SerializedImage(entry.serialised, entry.type_name, self.now_ns / 1e9, entry.ros1, entry.topic)
        with suppress(ZbError):  # A damaged calibration or transform is as one that was lost.
            if entry.topic == self._camera.image:
                self.synchronizer.expect(image.stamp_ns)
                self.waiting.append((self.now_ns + _TIMEOUT_NS, image))
            elif entry.topic == self._camera.depth:
                self.synchronizer.add_depth(image)
            elif entry.topic == self._camera.camera_info:
                self.synchronizer.add_info(image.message())
            elif entry.type_name == INFO_TYPE:
                self.synchronizer.add_depth_info(image.message())
            elif entry.topic in self._planner:
                self._answers.append((self._released + len(self.waiting), entry))
                self._pass_on_answers()
            elif entry.type_name == TF_TYPE:
                self.synchronizer.add_transforms(image.message(), static=entry.topic == "/tf_static")

    def _may_wait(self, image: SerializedImage) -> bool:
        try:
            return len(self.waiting) <= _MAX_WAITING_FRAMES and self.synchronizer.awaits(
                image.message().header, image.topic
            )
        except ZbError:
            return False

    def _pass_on_answers(self) -> None:
        while self._answers and self._answers[0][0] <= self._released:
            self.on_answer(self._answers.popleft()[1])

    def _release(self) -> Iterator[SerializedImage]:
        self._released += 1
        yield self.waiting.popleft()[1]
        self._pass_on_answers()

    def _timed_out(self, until_ns: float) -> Iterator[SerializedImage]:
        while self.waiting and self.waiting[0][0] <= until_ns:
            self.now_ns = max(self.now_ns, self.waiting[0][0])
            yield from self._release()

    def frames(self, entries: Iterable[Entry], before_each: Callable[[Entry], None]) -> Iterator[SerializedImage]:
        """Yield every colour frame, in order. `before_each` is given a message before the clock moves on to it."""
        topics = {*self._camera, *self._camera.depth_infos, *TF_TOPICS, *self._planner}
        for entry in entries:
            if entry.topic in topics:
                yield from self._timed_out(entry.recorded_ns)
                before_each(entry)
                self.now_ns = max(self.now_ns, entry.recorded_ns)
                self._receive(entry)
                while self.waiting and not self._may_wait(self.waiting[0][1]):
                    yield from self._release()
        yield from self._timed_out(float("inf"))
