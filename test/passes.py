"""The shipped demo pass as messages, and bags of it in each format."""

import sqlite3
from functools import cache

import numpy as np
import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from zb_perception.bags.reader import Bag
from zb_perception.messages.cdr import deserialise, message, serialise, typestore
from zb_perception.messages.images import compressed_to_rgb
from zb_perception.shipped import DEMO_BAG

IMAGE, INFO = "/camera/color/image_raw/compressed", "/camera/color/camera_info"
DEPTH = "/camera/depth/image_raw/compressedDepth"
IN_THE_WORLD = {"world_frame": "world", "target_frame": "world", "allow_synthetic_model": True, "precision": "fp32"}


@cache
def entries(frames=10):
    every = list(Bag(DEMO_BAG))
    return tuple(every[: [i for i, entry in enumerate(every) if entry.topic == IMAGE][frames - 1] + 1])


def messages_on(topic):
    return [deserialise(entry.serialised, entry.type_name) for entry in entries() if entry.topic == topic]


def changed(entry, content):
    return entry._replace(type_name=content.__msgtype__, serialised=bytes(serialise(content)))


def raw(header, pixels, encoding, padding=0, **fields):
    """A sensor_msgs/Image whose rows are those of `pixels`."""
    rows = np.pad(np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
    values = {"height": pixels.shape[0], "width": pixels.shape[1], "step": rows.shape[1], "data": rows.ravel()}
    return message("sensor_msgs/msg/Image", header=header, encoding=encoding, **values | fields)


def write_ros2(folder, content, storage="MCAP", compression=None):
    writer, connections = rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin[storage]), {}
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for entry in content:
            if entry.topic not in connections:
                connections[entry.topic] = writer.add_connection(entry.topic, entry.type_name, typestore=typestore())
            writer.write(connections[entry.topic], entry.recorded_ns, entry.serialised)
    return folder


def write_ros1(path, content, compression=None):
    store, writer, connections = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(path), {}
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        writer.chunk_threshold = 2**17
        for entry in content:
            if entry.topic not in connections:
                connections[entry.topic] = writer.add_connection(entry.topic, entry.type_name, typestore=store)
            data = typestore().cdr_to_ros1(entry.serialised, entry.type_name)
            writer.write(connections[entry.topic], entry.recorded_ns, data)
    return path


def write_split(folder, content, parts=12):
    """As a recorder leaves it on a power cut: with no metadata.yaml. One file is compressed already."""
    folder.mkdir()
    for number, places in enumerate(np.array_split(range(len(content)), parts)):
        part = write_ros2(folder.with_name(f"part{number}"), [content[place] for place in places])
        data, name = next(part.glob("*.mcap")).read_bytes(), f"pass_{number}.mcap"
        (folder / (name if number else f"{name}.zstd")).write_bytes(data if number else zstandard.compress(data))
    return folder


def write_with_journal(folder, content):
    """A db3 whose messages are all still in its write-ahead log."""
    path = next(write_ros2(folder.with_name("scratch"), content, "SQLITE3").glob("*.db3"))
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript(
        "CREATE TABLE kept AS SELECT * FROM messages; DELETE FROM messages; PRAGMA journal_mode=WAL;"
    )
    database.executescript("PRAGMA wal_autocheckpoint=0; INSERT INTO messages SELECT * FROM kept;")
    folder.mkdir()
    for file in path.parent.glob("*.db3*"):
        (folder / file.name).write_bytes(file.read_bytes())
    database.close()
    return folder


WRITERS = {
    "mcap": write_ros2,
    "mcap with zstd chunks": lambda path, content: write_ros2(path, content, "MCAP", "STORAGE"),
    "db3": lambda path, content: write_ros2(path, content, "SQLITE3"),
    "db3 with zstd messages": lambda path, content: write_ros2(path, content, "SQLITE3", "MESSAGE"),
    "db3 as a zstd file": lambda path, content: write_ros2(path, content, "SQLITE3", "FILE"),
    "ROS 1": lambda path, content: write_ros1(path.with_suffix(".bag"), content),
    "ROS 1 with lz4": lambda path, content: write_ros1(path.with_suffix(".bag"), content, "LZ4"),
    "ROS 1 with bz2": lambda path, content: write_ros1(path.with_suffix(".bag"), content, "BZ2"),
}


@cache
def photos():
    """Three RGB frames, 640x416, in each of which the starter finds clusters and branches."""
    return [compressed_to_rgb(content) for content in messages_on(IMAGE)[1::4]]
