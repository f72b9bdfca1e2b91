"""The last seconds of the node's input, saved as a bag when something has gone wrong."""

import re
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from zb_perception.bags.writer import recording
from zb_perception.errors import ZbError
from zb_perception.messages.cdr import Serialised

# Ten seconds of raw 720p colour and depth at 10 Hz. A save in progress may hold as much again.
MAX_MEMORY_BYTES = 500 * 10**6
_MAX_MESSAGES, _MAX_STATIC = 200_000, 1000
# What follows a failure belongs in its bag: the frame's own results, and TF beyond its stamp.
_AFTER_SECONDS = 0.3
_OWN_NAME = re.compile(r"failure_\d{8}T\d{6}\.\d{6}Z_[a-z_]+\.mcap")


class _Message(NamedTuple):
    arrived_ns: int
    topic: str
    content: Serialised


class FailureRecorder:
    """A ring buffer of messages. Its own thread writes the bags, so no frame waits for the disk.

    `report` is given a sentence on each bag, and whether it was saved.
    """

    def __init__(self, folder: Path, seconds: float, disk_bytes: float, report: Callable[[str, bool], object]) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ZbError(f"cannot make failure_folder {folder}: {error.strerror}") from error
        self._folder, self._span_ns, self._disk_bytes, self._report = folder, seconds * 1e9, disk_bytes, report
        self._messages, self._bytes = deque[_Message](), 0
        self._static: dict[bytes, _Message] = {}
        """/tf_static is sent once, and every bag needs it."""
        # The system's clock may be set while the node runs.
        self._epoch_ns = time.time_ns() - time.monotonic_ns()
        self._changed, self._closed = threading.Condition(), False
        self._wanted: Path | None = None
        self._thread = threading.Thread(target=self._run, name="zb_failures", daemon=True)
        self._thread.start()

    def add(self, topic: str, content: Serialised) -> None:
        """Hold a message, and drop those that are too old or too many."""
        with self._changed:
            message = _Message(self._epoch_ns + time.monotonic_ns(), topic, content)
            if topic == "/tf_static":
                self._static.pop(content.data, None)
                self._static = dict([*self._static.items(), (content.data, message)][-_MAX_STATIC:])
                return
            self._messages.append(message)
            self._bytes += len(content.data)
            while self._messages and (
                self._bytes > min(MAX_MEMORY_BYTES, self._disk_bytes / 2)
                or len(self._messages) > _MAX_MESSAGES
                or message.arrived_ns - self._messages[0].arrived_ns > self._span_ns
            ):
                self._bytes -= len(self._messages.popleft().content.data)

    def save(self, reason: str) -> Path:
        """Ask for a bag, and return the path that it will have. Failures that come together share one."""
        with self._changed:
            if self._wanted is None:
                self._wanted = self._folder / f"failure_{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%f}Z_{reason}.mcap"
                self._changed.notify()
            return self._wanted

    def close(self, timeout: float | None = None) -> None:
        """End the thread, after waiting up to `timeout` seconds for a bag that has been asked for."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(timeout)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted or self._closed)
                self._changed.wait_for(lambda: self._closed, _AFTER_SECONDS)
                path, self._wanted = self._wanted, None
                static, messages = list(self._static.values()), list(self._messages)
            if path is None:
                return
            try:
                self._write(path, static, messages)
            except Exception as error:  # A full disk must not end the thread.
                self._report(f"{path} is not saved: {error}", False)
            else:
                self._report(f"saved {path}", True)
            del static, messages

    def _write(self, path: Path, static: list[_Message], messages: list[_Message]) -> None:
        if not messages:
            raise ZbError("no input has arrived that fits failure_disk_mb")
        with recording(path) as bag:
            for _, topic, content in static:
                bag.write(topic, messages[0].arrived_ns, content)
            for arrived_ns, topic, content in messages:
                bag.write(topic, arrived_ns, content)
        # Only now are older bags deleted, so that a save which fails costs none. Other files are left alone.
        room = self._disk_bytes
        older = sorted(file for file in self._folder.iterdir() if _OWN_NAME.fullmatch(file.name) and file != path)
        for file in [path, *reversed(older)]:
            if (room := room - file.stat().st_size) < 0:
                file.unlink()
        if not path.exists():
            raise ZbError("it is larger than failure_disk_mb")
