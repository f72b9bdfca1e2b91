"""The frames of unlabelled photos, videos and bags, thinned to those that differ."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from zb_perception.bags.camera_topics import find_colour
from zb_perception.bags.reader import Bag, bag_files
from zb_perception.inference.letterbox import shrink
from zb_perception.io.images import read_photo
from zb_perception.io.sources import VIDEO_SUFFIXES, Video, find_media
from zb_perception.messages.serialized_image import SerializedImage
from zb_training.labelling.annotations import ImportLog

type Frames = Iterator[tuple[str, np.ndarray]]
"""RGB frames, each with a name that a file may have."""

_SECONDS_APART = 0.25
# Thumbnails this small correlate above the limit until the view has moved by about a twentieth of its width.
_THUMBNAIL_HW, _MAX_CORRELATION, _REMEMBERED = (18, 32), 0.8, 256


def bag_frames(source: Path, log: ImportLog, topic: str | None = None, seconds: float = _SECONDS_APART) -> Frames:
    """Yield a bag's frames, `seconds` apart. Each is named by its time, so `zb data split` keeps a pass together."""
    bag, last_ns = Bag(source), -np.inf
    topic = find_colour(bag.topics, topic)
    for entry in bag:
        if entry.topic == topic and abs(entry.recorded_ns - last_ns) >= seconds * 1e9:
            with log.skipping(source, f"the frame at {entry.recorded_ns} ns"):
                rgb = SerializedImage(entry.serialised, entry.type_name, ros1=entry.ros1).decode()[1]
                last_ns, when = entry.recorded_ns, str(np.datetime64(entry.recorded_ns // 10**6, "ms"))
                yield when.translate(str.maketrans("T.", "__", "-:")), rgb
    for sentence in bag.damage.values():
        log.skip(source, "part of the bag", sentence)


def _video_frames(path: Path, name: str) -> Frames:
    video = Video(path)
    for number, rgb in islice(enumerate(video.frames()), 0, None, max(round(video.frame_rate * _SECONDS_APART), 1)):
        yield f"{name}_{number:06d}", rgb


def thinned(frames: Iterable[tuple[str, np.ndarray]]) -> Frames:
    """Drop each frame that looks like one of the last few hundred that were kept, whatever its exposure."""
    kept = deque[np.ndarray](maxlen=_REMEMBERED)
    for name, rgb in frames:
        grey = cv2.cvtColor(shrink(rgb, _THUMBNAIL_HW), cv2.COLOR_RGB2GRAY).astype(np.float32)
        # The sky above and the ground below would make all views alike. The constant makes blank frames so.
        pattern = np.append(grey - cv2.GaussianBlur(grey, (0, 0), 6), 20)
        pattern /= np.linalg.norm(pattern)
        if not kept or (np.stack(kept) @ pattern).max() < _MAX_CORRELATION:
            kept.append(pattern)
            yield name, rgb


def distinct_frames(source: Path, log: ImportLog, topic: str | None = None) -> Frames:
    """Yield every photo in `source`, and the frames of its videos or its bag that differ. `log` lists what failed."""
    if source.exists() and bag_files(source):
        yield from thinned(bag_frames(source, log, topic))
        return
    for path, relative in find_media([source]).items():
        name = "_".join(relative.with_suffix("").parts)[-70:]
        with log.skipping(path, "the file"):
            if path.suffix.lower() in VIDEO_SUFFIXES:
                yield from thinned(_video_frames(path, name))
            else:
                yield name, read_photo(path)
