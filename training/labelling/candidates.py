"""Photos and frames that may be worth labelling, and how unsure a model is about each."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zb_perception.bags.reader import bag_files
from zb_perception.instances import Instances
from zb_perception.io.images import PHOTO_SUFFIXES, UNREAD_SUFFIXES, read_photo, write_photo
from zb_perception.io.sources import VIDEO_SUFFIXES, find_media
from zb_training.data.unlabelled import bag_frames, distinct_frames
from zb_training.labelling.annotations import ImportLog

LOWEST_SCORE = 0.1
"""Detections from this score on show what a model is unsure of."""


class Candidate(NamedTuple):
    """A photo, or a frame of a video or a bag."""

    name: Path
    """Its path below the source. A frame is a JPEG file named by its time, or in a folder named after its video."""
    rgb: np.ndarray
    file: Path | None = None

    def save(self, path: Path) -> None:
        """Write it to `path`. A photo is copied as it is, since `zb data split` reads its EXIF time."""
        if self.file:
            shutil.copyfile(self.file, path)
        else:
            write_photo(path, self.rgb)


def candidates(source: Path, log: ImportLog, topic: str | None, seconds: float | None = None) -> Iterator[Candidate]:
    """Yield every photo in `source`, and the frames that differ. With `seconds`, a bag's frames are that far apart."""
    if source.exists() and bag_files(source):
        frames = distinct_frames(source, log, topic) if seconds is None else bag_frames(source, log, topic, seconds)
        yield from (Candidate(Path(f"{name}.jpg"), rgb) for name, rgb in frames)
        return
    for path, name in find_media([source], PHOTO_SUFFIXES | UNREAD_SUFFIXES | VIDEO_SUFFIXES).items():
        if name.suffix.lower() in VIDEO_SUFFIXES:
            yield from (Candidate(name.with_suffix("") / f"{own}.jpg", rgb) for own, rgb in distinct_frames(path, log))
        else:
            with log.skipping(path, "the photo"):
                yield Candidate(name, read_photo(path), path)


def doubt(instances: Instances) -> float:
    """Return how many detections a person can expect to add, remove or rename."""
    certainties = np.array([instances.trust(index).certainty for index in range(len(instances))])
    return float(np.minimum(instances.scores, 1 - instances.scores).sum() + instances.scores @ (1 - certainties))
