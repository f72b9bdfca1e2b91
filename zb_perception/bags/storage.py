"""The messages of one MCAP, SQLite or ROS 1 file, from its start. None needs its index, which a power cut loses."""

import bz2
import io
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lz4.frame
import zstandard
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader

_MAX_RECORD_BYTES = 2**30
_ZSTD_MAGIC, _ROS1_MAGIC = b"\x28\xb5\x2f\xfd", b"#ROSBAG V2.0\n"
_ROS1_MESSAGE, _ROS1_HEADER, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x03", b"\x05", b"\x07"


class Entry(NamedTuple):
    """One message of a bag, still serialised."""

    topic: str
    type_name: str
    recorded_ns: int
    serialised: bytes
    ros1: bool = False


def _unpacked(data: bytes) -> bytes:
    """Decompress a message that `--compression-mode message` packed. No CDR message starts with zstd's magic number."""
    if not data.startswith(_ZSTD_MAGIC):
        return data
    return zstandard.ZstdDecompressor().stream_reader(data).read(_MAX_RECORD_BYTES)


def _ros2_name(ros1_name: str) -> str:
    return "tf2_msgs/msg/TFMessage" if ros1_name == "tf/tfMessage" else ros1_name.replace("/", "/msg/")


def _mcap(path: Path) -> Iterator[Entry]:
    types, channels = {0: ""}, {}
    with path.open("rb") as file:
        for record in StreamReader(file, validate_crcs=True, record_size_limit=_MAX_RECORD_BYTES).records:
            if isinstance(record, Schema):
                types[record.id] = _ros2_name(record.name) if record.encoding == "ros1msg" else record.name
            elif isinstance(record, Channel):
                channels[record.id] = record
            elif isinstance(record, Message):
                channel = channels[record.channel_id]
                if (ros1 := channel.message_encoding == "ros1") or channel.message_encoding == "cdr":
                    data = record.data if ros1 else _unpacked(record.data)
                    yield Entry(channel.topic, types[channel.schema_id], record.log_time, data, ros1)


def _rows(uri: str) -> Iterator[Entry]:
    with closing(sqlite3.connect(uri, uri=True)) as database:
        # Without this, SQLite refuses all of a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        for topic, recorded_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            yield Entry(topics[topic][0], topics[topic][1], recorded_ns, _unpacked(data))


def _sqlite(path: Path) -> Iterator[Entry]:
    journal = path.with_name(f"{path.name}-wal")
    if not (journal.exists() and journal.stat().st_size):
        yield from _rows(f"{path.resolve().as_uri()}?immutable=1")
        return
    # SQLite would write the journal into the user's file.
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(journal, scratch)
        yield from _rows(Path(shutil.copy(path, scratch)).as_uri())


def _ros1_blocks(stream: BinaryIO) -> Iterator[bytes]:
    while prefix := stream.read(4):
        (size,) = struct.unpack("<I", prefix)
        if size > _MAX_RECORD_BYTES or len(block := stream.read(size)) < size:
            raise EOFError
        yield block


def _ros1_fields(block: bytes) -> dict[bytes, bytes]:
    return dict(field.partition(b"=")[::2] for field in _ros1_blocks(io.BytesIO(block)))


def _ros1_records(stream: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    blocks = _ros1_blocks(stream)
    for header, data in zip(blocks, blocks, strict=True):
        fields = _ros1_fields(header)
        if fields[b"op"] == _ROS1_CHUNK:
            opener = {b"none": lambda file: file, b"bz2": bz2.open, b"lz4": lz4.frame.open}[fields[b"compression"]]
            yield from _ros1_records(opener(io.BytesIO(data)))
        else:
            yield fields, data


def _ros1(path: Path) -> Iterator[Entry]:
    """Read a ROS 1 bag from its start. rosbags cannot, since it needs the index."""
    connections, index_at = {}, 0
    with path.open("rb") as file:
        if file.read(len(_ROS1_MAGIC)) != _ROS1_MAGIC:
            raise ValueError("not a ROS 1 bag of version 2.0")
        for fields, data in _ros1_records(file):
            if fields[b"op"] == _ROS1_HEADER:
                (index_at,) = struct.unpack("<Q", fields[b"index_pos"])
            elif fields[b"op"] == _ROS1_CONNECTION:
                connections[fields[b"conn"]] = fields[b"topic"].decode(), _ros1_fields(data)[b"type"].decode()
            elif fields[b"op"] == _ROS1_MESSAGE:
                (topic, name), (seconds, rest) = connections[fields[b"conn"]], struct.unpack("<II", fields[b"time"])
                yield Entry(f"/{topic.lstrip('/')}", _ros2_name(name), seconds * 10**9 + rest, data, ros1=True)
        if not 0 < index_at <= file.tell():
            raise EOFError


def _zstd(path: Path) -> Iterator[Entry]:
    """Read a file that `--compression-mode file` packed, as far as it can be unpacked."""
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch, path.stem)
        with path.open("rb") as packed, plain.open("wb") as file, suppress(zstandard.ZstdError):
            zstandard.ZstdDecompressor().copy_stream(packed, file)
        yield from READERS[plain.suffix.lower()](plain)


READERS = {".mcap": _mcap, ".db3": _sqlite, ".bag": _ros1, ".active": _ros1, ".zstd": _zstd}
