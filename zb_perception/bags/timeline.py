"""A bag's camera and TF, in the order of their stamps."""

import sqlite3
import struct
import zlib
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from zb_perception.bags.camera_topics import CameraTopics, find_tf
from zb_perception.bags.reader import IMAGE_TYPES, INFO_TYPE, TF_TYPE, Bag
from zb_perception.bags.schedule import Index, schedule
from zb_perception.bags.storage import Entry
from zb_perception.errors import ZbError

_CHECKSUM_BYTES, _LATEST_NS = 2**16, 2**62


def _stamp_ns(entry: Entry) -> int:
    """Return the stamp of a message's first header, or 0, without deserialising it."""
    order = ">" if not entry.ros1 and entry.serialised[1:2] == b"\0" else "<"
    # Before it lie four bytes of encapsulation or, in ROS 1, of sequence number; and the count of any transforms.
    offset = 8 if entry.type_name == TF_TYPE else 4
    if len(entry.serialised) < offset + 8:
        return 0
    seconds, nanoseconds = struct.unpack_from(f"{order}iI", entry.serialised, offset)
    return int(seconds * 10**9 + nanoseconds)


@contextmanager
def _scratch_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise ZbError(f"cannot put the bag's messages in order in the temporary folder (TMPDIR): {error}") from error


class Timeline:
    """The messages that the node would take from a bag. Iterating it yields them as if none had been delayed.

    Each has the time at which it is played as its `recorded_ns`, and TF is on `/tf` and `/tf_static`. Messages that the
    files hold before their turn wait on disk, so memory grows only with an index of them. Close it after use.
    """

    def __init__(
        self, bag: Bag, camera: CameraTopics, namespace: str | None = None, planner: Iterable[str] = ()
    ) -> None:
        """`planner` are further topics, which are played in the order of recording, whatever their stamps."""
        self._bag, self._camera = bag, camera
        names = {name: name for name in planner}
        self._answers = len(names)
        names |= find_tf(bag.topics, camera.image, namespace)
        infos = [name for name in camera.depth_infos if name in bag.topics and bag.topics[name].type_name == INFO_TYPE]
        for name in filter(None, (*infos, camera.camera_info, camera.depth, camera.image)):
            names[name] = names.pop(name, name)
        self._numbers = {name: number for number, name in enumerate(names)}
        self._topics = [(played_as, bag.topics[name].type_name) for name, played_as in names.items()]
        self.types = dict(self._topics)
        """The type of each topic that is played."""
        # SQLite keeps a database with no name in a temporary file, beyond a small cache.
        self._waiting = sqlite3.connect("")
        self._waiting.execute("CREATE TABLE messages (position INTEGER PRIMARY KEY, ros1, data)")
        with _scratch_errors():
            self._index = self._read_index()
        self._order, self._played_ns = schedule(self._index, self._timeless(), self._answers)

    def _entries(self) -> Iterator[tuple[int, Entry]]:
        return enumerate(entry for entry in self._bag if entry.topic in self._numbers)

    def _is_image(self, number: int) -> bool:
        return self._topics[number][1] in IMAGE_TYPES

    def _hold(self, position: int, entry: Entry) -> None:
        self._waiting.execute("REPLACE INTO messages VALUES (?, ?, ?)", (position, entry.ros1, entry.serialised))

    def _read_index(self) -> Index:
        """Read the bag once. All but the images are held from now on, so that no image waits for one of them."""
        rows = array("q")
        for position, entry in self._entries():
            number, checksum = self._numbers[entry.topic], zlib.crc32(entry.serialised[:_CHECKSUM_BYTES])
            rows.extend((number, _stamp_ns(entry), min(max(entry.recorded_ns, 0), _LATEST_NS), checksum))
            if not self._is_image(number):
                self._hold(position, entry)
        return Index(*np.frombuffer(rows, np.int64).reshape(-1, 4).T)

    def _timeless(self) -> np.ndarray:
        """Mark what holds from the start: all static transforms, and the first calibration of each image."""
        streams, stamps_ns, *_ = self._index
        marked = np.zeros(len(streams), bool)
        for number, (name, type_name) in enumerate(self._topics):
            own = np.flatnonzero(streams == number)
            if type_name == INFO_TYPE:
                marked[own[np.lexsort((self._index.checksums[own], stamps_ns[own]))[0]]] = True
            marked[own] |= name == "/tf_static"
        return marked

    def delays(self) -> dict[str, float]:
        """Return by how many seconds depth and `/tf` reached the recorder later than the colour image of their time."""
        streams, stamps_ns, recorded_ns, _ = self._index
        ages = {
            name: float(np.median((recorded_ns - stamps_ns)[streams == number])) / 1e9
            for number, (name, _) in enumerate(self._topics)
        }
        return {name: ages[name] - ages[self._camera.image] for name in ages if name in (self._camera.depth, "/tf")}

    def _read_on(self, wanted: int, entries: Iterator[tuple[int, Entry]]) -> tuple[bool, bytes]:
        """Read the bag up to the image at a position, and hold the images before it."""
        for position, entry in entries:
            if position == wanted:
                return entry.ros1, entry.serialised
            if entry.type_name in IMAGE_TYPES:
                self._hold(position, entry)
        raise ZbError(f"{self._bag.path} has changed while it was read")

    def __iter__(self) -> Iterator[Entry]:
        entries, unread = self._entries(), 0
        with _scratch_errors():
            for position, played_ns in zip(map(int, self._order), map(int, self._played_ns), strict=True):
                number, at = int(self._index.streams[position]), (position,)
                if self._is_image(number) and position >= unread:
                    (ros1, data), unread = self._read_on(position, entries), position + 1
                else:
                    ros1, data = self._waiting.execute(
                        "SELECT ros1, data FROM messages WHERE position=?", at
                    ).fetchone()
                    if self._is_image(number):
                        self._waiting.execute("DELETE FROM messages WHERE position=?", at)
                yield Entry(*self._topics[number], played_ns, data, bool(ros1))

    def close(self) -> None:
        """Delete the messages that are held."""
        self._waiting.close()
