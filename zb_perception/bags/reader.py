"""Reading bags with no ROS installed: whole or cut short, in one file or several."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from zb_perception.bags.storage import READERS, Entry
from zb_perception.errors import ZbError
from zb_perception.messages.cdr import deserialise

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE, TF_TYPE = "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"
TF_TOPICS = ("/tf", "/tf_static")


class Topic(NamedTuple):
    """What a bag holds on one topic."""

    type_name: str
    messages: int
    sample: Any
    """The first readable message of a camera's topic, without its pixels."""

    @property
    def frame_id(self) -> str:
        """The frame of its first readable message, or an empty string."""
        return str(self.sample.header.frame_id.lstrip("/")) if self.sample else ""

    @property
    def form(self) -> str:
        """An image's encoding or format."""
        return str(getattr(self.sample, "encoding", None) or getattr(self.sample, "format", "")).lower()


def bag_files(path: Path) -> list[Path]:
    """Return a bag's files in the order of recording. metadata.yaml is ignored, since a power cut may lose it."""
    files = [file for file in (path.iterdir() if path.is_dir() else [path]) if file.suffix.lower() in READERS]
    # A recorder that is stopped while it compresses a file leaves both.
    files = [file for file in files if file.is_file() and file.name[0] != "." and file.with_suffix("") not in files]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file.name))


class Bag:
    """A bag's folder or file. Iterating it yields its messages in the order of the files."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise ZbError(f"{path}: no such file or folder")
        self.path, self._files = path, bag_files(path)
        if not self._files:
            raise ZbError(f"{path} is not a bag: expected .mcap, .db3 or .bag, or a folder that holds such files")
        self.damage: dict[str, str] = {}
        """For each file that could not be read to its end, a sentence that says so."""
        numbers = [int(found[1]) for file in self._files if (found := re.search(r"_(\d{1,4})\.\D", file.name))]
        if numbers and (gaps := sorted(set(range(min(numbers), max(numbers))) - set(numbers))):
            self.damage[path.name] = f"part {gaps[0]} of {path.name} is missing"

    def __iter__(self) -> Iterator[Entry]:
        for file in self._files:
            count = 0
            try:
                for entry in READERS[file.suffix.lower()](file):
                    count += 1
                    yield entry
            except MemoryError:
                raise ZbError(f"{file} has a message or chunk for which there is not enough memory") from None
            except Exception as error:  # Each library has errors of its own for damaged input.
                if isinstance(error, OSError) and error.errno:
                    raise
                cause = f" ({error})" * bool(str(error))
                self.damage[file.name] = f"{file.name} is cut short or damaged after {count} messages{cause}"

    @cached_property
    def topics(self) -> dict[str, Topic]:
        """The bag's topics by name. The first use reads the whole bag."""
        types, samples, counts = {}, {}, Counter[str]()
        for entry in self:
            types[entry.topic] = entry.type_name
            counts[entry.topic] += 1
            if entry.type_name in (*IMAGE_TYPES, INFO_TYPE) and entry.topic not in samples:
                try:
                    samples[entry.topic] = sample = deserialise(entry.serialised, entry.type_name, ros1=entry.ros1)
                except ZbError:
                    continue
                if entry.type_name in IMAGE_TYPES:
                    sample.data = sample.data[:32].copy()
        if not counts:
            raise ZbError("; ".join([f"{self.path} holds no readable message", *self.damage.values()]))
        return {name: Topic(types[name], counts[name], samples.get(name)) for name in sorted(types)}
