"""The photos and videos that a command line names."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from zb_perception.errors import ZbError
from zb_perception.io.file_names import ascii_alias, folded, utf8_path
from zb_perception.io.file_tree import FileTree
from zb_perception.io.images import PHOTO_SUFFIXES, read_photo

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"})


def find_media(paths: Sequence[Path], suffixes: frozenset[str] = PHOTO_SUFFIXES | VIDEO_SUFFIXES) -> dict[Path, Path]:
    """Find the files that `paths` name or hold, without hidden ones. Map each to its name below its folder."""
    found: dict[Path, Path] = {}
    for path in paths:
        if path.is_dir():
            names = sorted(file.relative_to(path) for file in FileTree(path).files if file.suffix.lower() in suffixes)
            if not names:
                raise ZbError(f"{path} holds no file that ends in {', '.join(sorted(suffixes))}")
            found |= {(path / name).resolve(): name for name in names}
        elif not path.is_file():
            raise ZbError(f"{path}: no such file or folder")
        elif path.suffix.lower() not in suffixes:
            raise ZbError(f"{path}: expected a folder, or a file that ends in {', '.join(sorted(suffixes))}")
        else:
            found[path.resolve()] = Path(path.name)
    return found


def sample_photos(paths: Sequence[Path], most: int = 16) -> list[np.ndarray]:
    """Read up to `most` photos, spread evenly over those that `paths` name."""
    files = list(find_media(paths, PHOTO_SUFFIXES))
    return [read_photo(file) for file in files[:: max(math.ceil(len(files) / most), 1)]]


class OutputNames:
    """Gives each source a name of its own, even a.png beside A.JPG on a file system that ignores case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._copies: dict[str, int] = {}

    def claim(self, name: Path, suffix: str) -> Path:
        """Return `name` in UTF-8 with `suffix`, numbered if that name is already taken."""
        name = utf8_path(str(name))
        path = name.with_suffix(suffix)
        wanted = folded(str(path))
        while folded(str(path)) in self._taken:
            self._copies[wanted] = self._copies.get(wanted, 1) + 1
            path = name.with_name(f"{name.stem}-{self._copies[wanted]}{suffix}")
        self._taken.add(folded(str(path)))
        return path


class Video:
    """A video file, read frame by frame."""

    def __init__(self, path: Path) -> None:
        with ascii_alias(path) as alias:
            self.path, self._capture = path, cv2.VideoCapture(alias, cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise ZbError(f"{path}: damaged, or not a video that OpenCV reads")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self.frame_rate: float = self._capture.get(cv2.CAP_PROP_FPS) or 30

    def frames(self) -> Iterator[np.ndarray]:
        """Yield RGB frames. Raise `ZbError` after the last readable one if the file is cut short."""
        stated, count = int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0
        while (frame := self._capture.read())[0]:
            count += 1
            yield cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB)
        self._capture.release()
        # Some containers only estimate their length.
        if not count or count < 0.9 * stated - 2:
            raise ZbError(f"{self.path}: only {count} of its {stated} frames can be read")
