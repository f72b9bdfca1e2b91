"""A set's labels kept in a file, so that training takes the same memory for any number of photos."""

import pickle
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zb_perception.io.coco import Photo


class PhotosOnDisk(Sequence[Photo]):
    """A sequence of photos that is pickled to `path`. That must be a private scratch file, since it is unpickled."""

    def __init__(self, photos: Iterable[Photo], path: Path) -> None:
        with path.open("wb") as file:
            self._starts = np.cumsum([0, *(file.write(pickle.dumps(photo)) for photo in photos)])[:-1]
        self._path = path

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        with self._path.open("rb") as file:
            file.seek(self._starts[index])
            return pickle.load(file)
