"""The messages of one MCAP, SQLite or ROS 1 file, from its start. None needs its index, which a power cut loses."""

import bz2
import io
import re
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import zstandard
from mcap.exceptions import McapError
from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk

_MAX_RECORD_BYTES, _USUAL_RECORD_BYTES, _PIECE_BYTES = 2**30, 2**26, 2**20
_SQLITE_MAGIC = b"SQLite format 3\0"
_ZSTD_MAGIC, _ROS1_MAGIC = b"\x28\xb5\x2f\xfd", b"#ROSBAG V2.0\n"
_ROS1_MESSAGE, _ROS1_HEADER, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x03", b"\x05", b"\x07"


class Entry(NamedTuple):
    """One message of a bag, still serialised."""

    topic: str
    type_name: str
    recorded_ns: int
    serialised: bytes
    ros1: bool = False


_OPENERS: dict[str, Callable[[Any], Any]] = {
    "zstd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
    "lz4": lz4.frame.open,
    "bz2": bz2.open,
}


def _check_size(size: int) -> None:
    if size > _MAX_RECORD_BYTES:
        raise ValueError("a message or chunk is past the limit of 1 GiB")


def _decompressed(data: bytes, compression: str) -> bytes:
    """Decompress a message or chunk. An unusually large one is measured before it is given memory."""
    pieces, size = [], 0
    with _OPENERS[compression](io.BytesIO(data)) as stream:
        while piece := stream.read(_PIECE_BYTES):
            _check_size(size := size + len(piece))
            pieces += [piece] * (size <= _USUAL_RECORD_BYTES)
    if size <= _USUAL_RECORD_BYTES:
        return b"".join(pieces)
    with _OPENERS[compression](io.BytesIO(data)) as stream:
        return bytes(stream.read(size))


def _unpacked(data: bytes) -> bytes:
    """Decompress a message that `--compression-mode message` packed. No CDR message starts with zstd's magic number."""
    return _decompressed(data, "zstd") if data.startswith(_ZSTD_MAGIC) else data


def _ros2_names(topic: str, type_name: str) -> tuple[str, str]:
    """Return a topic and its type as ROS 2 spells them. ROS 1, and scripts that write bags, leave parts out."""
    type_name = "tf2_msgs/TFMessage" if type_name == "tf/tfMessage" else type_name
    return f"/{topic.lstrip('/')}", re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", type_name)


def _chunk_records(chunk: Chunk) -> list[McapRecord]:
    """Return a chunk's records. The library alone would decompress a chunk of any size."""
    _check_size(chunk.uncompressed_size)
    data = _decompressed(chunk.data, chunk.compression) if chunk.compression else chunk.data
    return breakup_chunk(replace(chunk, compression="", data=data), validate_crc=True)


def _mcap_records(file: BinaryIO) -> Iterator[McapRecord]:
    """Yield the records, with those in chunks. A damaged chunk is passed over, and raises after the last record."""
    fault = None
    for record in StreamReader(file, emit_chunks=True, validate_crcs=True, record_size_limit=_MAX_RECORD_BYTES).records:
        try:
            records = _chunk_records(record) if isinstance(record, Chunk) else [record]
        except (ValueError, RuntimeError, EOFError, struct.error, zstandard.ZstdError, McapError) as error:
            records, fault = [], f"a chunk was passed over: {error}"
        yield from records
    if fault:
        raise ValueError(fault)


def _mcap(path: Path, opener: Callable[[Any], Any] = lambda file: file) -> Iterator[Entry]:
    types: dict[int, str] = {}
    channels = {}
    with path.open("rb") as file:
        for record in _mcap_records(opener(file)):
            if isinstance(record, Schema):
                types[record.id] = record.name
            elif isinstance(record, Channel):
                channels[record.id] = (
                    record.message_encoding,
                    _ros2_names(record.topic, types.get(record.schema_id, "")),
                )
            elif isinstance(record, Message) and record.channel_id in channels:
                encoding, names = channels[record.channel_id]
                if (ros1 := encoding == "ros1") or encoding == "cdr":
                    yield Entry(*names, record.log_time, record.data if ros1 else _unpacked(record.data), ros1)


def _rows(uri: str) -> Iterator[Entry]:
    with closing(sqlite3.connect(uri, uri=True)) as database:
        # Without this, SQLite refuses all of a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        topics = {row[0]: _ros2_names(*row[1:]) for row in database.execute("SELECT id, name, type FROM topics")}
        for topic, recorded_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            yield Entry(*topics[topic], recorded_ns, _unpacked(data))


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
        _check_size(size)
        if len(block := stream.read(size)) < size:
            raise EOFError
        yield block


def _ros1_fields(block: bytes) -> dict[bytes, bytes]:
    return dict(field.partition(b"=")[::2] for field in _ros1_blocks(io.BytesIO(block)))


def _ros1_records(stream: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    blocks = _ros1_blocks(stream)
    for header, data in zip(blocks, blocks, strict=True):
        fields = _ros1_fields(header)
        if fields[b"op"] == _ROS1_CHUNK:
            _check_size(struct.unpack("<I", fields[b"size"])[0])
            compression = fields[b"compression"].decode()
            yield from _ros1_records(io.BytesIO(data if compression == "none" else _decompressed(data, compression)))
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
                type_name = _ros1_fields(data)[b"type"].decode()
                connections[fields[b"conn"]] = _ros2_names(fields[b"topic"].decode(), type_name)
            elif fields[b"op"] == _ROS1_MESSAGE:
                names, (seconds, rest) = connections[fields[b"conn"]], struct.unpack("<II", fields[b"time"])
                yield Entry(*names, seconds * 10**9 + rest, data, ros1=True)
        if not 0 < index_at <= file.tell():
            raise EOFError


def _zstd(path: Path) -> Iterator[Entry]:
    """Read a file that `--compression-mode file` packed, as far as it can be unpacked."""
    if path.stem.lower().endswith(".mcap"):
        yield from _mcap(path, _OPENERS["zstd"])
        return
    with tempfile.TemporaryDirectory() as scratch, path.open("rb") as packed:
        stream, plain = _OPENERS["zstd"](packed), Path(scratch, "bag.db3")
        if stream.read(len(_SQLITE_MAGIC)) != _SQLITE_MAGIC:
            raise ValueError("neither .mcap.zstd nor .db3.zstd")
        with plain.open("wb") as file, suppress(zstandard.ZstdError):
            file.write(_SQLITE_MAGIC)
            shutil.copyfileobj(stream, file)
        yield from _sqlite(plain)


READERS: dict[str, Callable[[Path], Iterator[Entry]]] = {
    ".mcap": _mcap,
    ".db3": _sqlite,
    ".bag": _ros1,
    ".active": _ros1,
    ".zstd": _zstd,
}
