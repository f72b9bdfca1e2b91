"""How often a camera's messages come."""

from collections.abc import Iterator
from dataclasses import dataclass

from zb_perception.apps.doctor.findings import Finding
from zb_perception.bags.camera_topics import CameraTopics
from zb_perception.bags.storage import Entry
from zb_perception.pipeline.synchronizer import SYNC_TIMEOUT_SECONDS

# Drivers publish one camera_info with each image. It is small, so it arrives even where the image is lost.
_MIN_DELIVERED_SHARE = 0.7


def check_delays(delays: dict[str, float]) -> Iterator[Finding]:
    """Warn of each topic whose delay behind colour, in seconds, a replay makes up for but the node would not."""
    for topic, seconds in delays.items():
        if seconds > SYNC_TIMEOUT_SECONDS:
            found = f"{topic} was recorded {seconds:.2f} s behind colour, and the node waits {SYNC_TIMEOUT_SECONDS} s"
            yield Finding("rates", "warn", found, "check its publisher's load, network and clock")


@dataclass
class _Stream:
    first_ns: int = 0
    last_ns: int = 0
    count: int = 0
    longest_gap_ns: int = 0

    @property
    def hz(self) -> float:
        return 1e9 * (self.count - 1) / (self.last_ns - self.first_ns) if self.last_ns > self.first_ns else 0


class Rates:
    """Counts the messages on a camera's topics."""

    def __init__(self, camera: CameraTopics) -> None:
        self._camera = camera
        self._streams = {topic: _Stream() for topic in camera}

    def add(self, entry: Entry) -> None:
        """Count a message, if it is the camera's."""
        if (stream := self._streams.get(entry.topic)) is None:
            return
        if not stream.count:
            stream.first_ns = stream.last_ns = entry.recorded_ns
        stream.longest_gap_ns = max(stream.longest_gap_ns, entry.recorded_ns - stream.last_ns)
        stream.last_ns, stream.count = entry.recorded_ns, stream.count + 1

    def count(self, topic: str | None) -> int:
        """Return the number of messages seen on one of the camera's topics."""
        return self._streams[topic].count

    def findings(self, input_timeout: float) -> Iterator[Finding]:
        """Yield a finding for colour and one for depth. A gap longer than `input_timeout` seconds is a warning."""
        info_hz = self._streams[self._camera.camera_info].hz
        for name, topic in (("image", self._camera.image), ("depth", self._camera.depth)):
            stream = self._streams[topic]
            found = f"{topic} comes at {stream.hz:.1f} Hz"
            if not stream.count:
                found = f"no message came on {topic}" if topic else f"there is no {name} topic"
                fix = f"start or record the driver's {name} stream, and name it with --{name} or camera_preset"
                yield Finding("rates", "fail", found, fix)
            elif stream.longest_gap_ns > input_timeout * 1e9:
                found += f", with a gap of {stream.longest_gap_ns / 1e9:.1f} s in which targets are withdrawn"
                yield Finding("rates", "warn", found, "check the camera's cable and the computer's load")
            elif name == "image" and stream.hz < _MIN_DELIVERED_SHARE * info_hz:
                found += f" and its camera_info at {info_hz:.1f} Hz, so frames are being lost"
                yield Finding("rates", "warn", found, "start the driver with the profile from `zb dds-profile`")
            else:
                yield Finding("rates", "ok", found)
