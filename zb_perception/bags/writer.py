"""Writing ROS 2 bags, with no ROS installed."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags import interfaces as qos
from rosbags.interfaces import Connection
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from zb_perception.io import atomic
from zb_perception.messages.cdr import serialise, typestore

_NEVER = qos.QosTime(0, 0)
_LATCHED = qos.Qos(
    history=qos.QosHistory.KEEP_LAST,
    depth=1,
    reliability=qos.QosReliability.RELIABLE,
    durability=qos.QosDurability.TRANSIENT_LOCAL,
    deadline=_NEVER,
    lifespan=_NEVER,
    liveliness=qos.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_NEVER,
    avoid_ros_namespace_conventions=False,
)


class Recorder:
    """Writes messages into a bag, and adds each topic on first use."""

    def __init__(self, writer: Writer, folder: Path) -> None:
        self._writer, self.folder = writer, folder
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, stamp_ns: int, content: Any) -> None:
        """Record the message `content` on `topic`, at the time `stamp_ns`."""
        if topic not in self._connections:
            profiles = [_LATCHED] if topic == "/tf_static" else []
            self._connections[topic] = self._writer.add_connection(
                topic, content.__msgtype__, typestore=typestore(), offered_qos_profiles=profiles
            )
        self._writer.write(self._connections[topic], stamp_ns, serialise(content))


@contextmanager
def recording(out: Path) -> Iterator[Recorder]:
    """Record a bag into the folder `out`, or into one compressed file if `out` ends in .mcap.

    The bag takes its name only once it is whole.
    """
    atomic.refuse_to_overwrite(out)
    out, single = out.resolve(), out.suffix == ".mcap"
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=atomic.PARTIAL_PREFIX, dir=out.parent) as scratch:
        folder = Path(scratch, out.name)
        # Humble cannot read the metadata of version 9.
        writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
        if single:
            writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        with writer:
            yield Recorder(writer, folder)
        (next(folder.glob("*.mcap")) if single else folder).replace(out)
