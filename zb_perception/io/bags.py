"""ROS 2 bags, with no ROS installed."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rosbags import interfaces as qos
from rosbags.interfaces import Connection, Nodetype
from rosbags.rosbag2 import Reader, ReaderError, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from zb_perception.errors import ZbError
from zb_perception.io import atomic
from zb_perception.io.message_layouts import LAYOUTS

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


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in LAYOUTS["vision_msgs"].items():
        store.register(get_types_from_msg("\n".join(fields), f"vision_msgs/msg/{name}"))
    return store


def _default(kind: Nodetype, detail: Any) -> Any:
    if kind == Nodetype.NAME:
        return message(detail)
    if kind == Nodetype.BASE:
        return {"string": "", "bool": False}.get(detail[0], 0)
    (inner, element), count = detail
    numeric = inner == Nodetype.BASE and element[0] != "string"
    return np.zeros(count * (kind == Nodetype.ARRAY), element[0]) if numeric else []


def message(type_name: str, **fields: Any) -> Any:
    """A message for a bag. As in rclpy, fields that are not given are zero or empty."""
    store = typestore()
    rest = {name: _default(*kind) for name, kind in store.fielddefs[type_name][1] if name not in fields}
    return store.types[type_name](**fields, **rest)


def header(stamp_ns: int, frame_id: str) -> Any:
    stamp = message("builtin_interfaces/msg/Time", sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)
    return message("std_msgs/msg/Header", stamp=stamp, frame_id=frame_id)


class Recorder:
    def __init__(self, writer: Writer, folder: Path) -> None:
        self._writer, self.folder = writer, folder
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, stamp_ns: int, content: Any) -> None:
        store, type_name = typestore(), content.__msgtype__
        if topic not in self._connections:
            profiles = [_LATCHED] if topic == "/tf_static" else []
            self._connections[topic] = self._writer.add_connection(
                topic, type_name, typestore=store, offered_qos_profiles=profiles
            )
        self._writer.write(self._connections[topic], stamp_ns, store.serialize_cdr(content, type_name))


@contextmanager
def recording(out: Path) -> Iterator[Recorder]:
    """An MCAP bag, which takes the name `out` only once it is whole."""
    atomic.refuse_to_overwrite(out)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=atomic.PARTIAL_PREFIX, dir=out.parent) as scratch:
        folder = Path(scratch, out.name)
        # Humble cannot read the metadata of version 9.
        with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            yield Recorder(writer, folder)
        folder.replace(out)


class Entry(NamedTuple):
    topic: str
    type_name: str
    recorded_ns: int
    serialised: bytes


def read_bag(path: Path) -> Iterator[Entry]:
    """The messages of a bag's folder, or of one of its files, in the order of their recording."""
    try:
        with Reader(path) as reader:
            for connection, recorded_ns, serialised in reader.messages():
                yield Entry(connection.topic, connection.msgtype, recorded_ns, bytes(serialised))
    except ReaderError as error:
        raise ZbError(f"{path} is not a readable ROS 2 bag: {error}") from error
