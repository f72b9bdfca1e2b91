"""Photos and their labels, in one form for every label format."""

from collections.abc import Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from zb_perception.errors import ZbError
from zb_perception.io.coco import MAX_LABELS, Rle
from zb_perception.io.coco_records import Coordinate
from zb_perception.io.file_names import readable

IGNORE = "__ignore__"
"""The class of a region that teaches nothing, whatever is in it."""
Points = Annotated[list[tuple[Coordinate, Coordinate]], Field(max_length=100_000)]
_TURN = np.linspace(0, 2 * np.pi, 48, endpoint=False)
CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])


@dataclass
class Shape:
    """One object. Coordinates are continuous: pixel i spans [i, i + 1)."""

    where: str
    """Its place in its file, for messages."""
    class_name: str
    polygons: list[np.ndarray] = field(default_factory=list)
    masks: list[Rle] = field(default_factory=list)
    corners: np.ndarray | None = None
    """Points [N, 2] that span its box, if that is all that is known."""
    crowd: bool = False
    extra: dict[str, Any] = field(default_factory=dict)
    """Keys that its COCO record keeps."""

    @property
    def is_box(self) -> bool:
        return not (self.polygons or self.masks)


@dataclass
class AnnotatedImage:
    """A photo and its labels."""

    source: Path
    """The file that holds the labels."""
    photo: Path
    name: Path
    """The photo's path as people know it, below the folder of its export."""
    size_hw: tuple[int, int]
    """Of the picture that the coordinates belong to."""
    shapes: list[Shape]
    extra: dict[str, Any] = field(default_factory=dict)
    original: Path | None = None
    """The user's file that the labels are for. `photo` may be a copy, or one that the label file embeds."""
    shown_upright: bool = False
    """Its tool is known to apply EXIF rotation before it shows a photo."""

    def check_not_emptied(self, drawn: object) -> Self:
        """Raise `ZbError` if shapes were `drawn` and none is left: the photo would teach that it is empty."""
        if drawn and not self.shapes:
            raise ZbError("none of its shapes is sound, so the photo is left out")
        return self


class ImportLog:
    """Lists what an import left out, and what it read in a way that the user should know of."""

    def __init__(self) -> None:
        self.skipped: list[dict[str, str]] = []
        self.notes: dict[str, dict[str, None]] = {}
        """Each remark, and the files that it is about."""
        self.shown_as: dict[Path, Path] = {}
        """Scratch folders, and the zip files that they stand for."""

    def _shown(self, text: object) -> str:
        for scratch, archive in self.shown_as.items():
            text = str(text).replace(str(scratch), str(archive))
        return readable(str(text))

    def skip(self, file: Path, what: str, reason: object) -> None:
        """Record that `what` of `file` was left out, and why."""
        self.skipped.append({"file": self._shown(file), "what": self._shown(what), "reason": self._shown(reason)})

    def first(self) -> str:
        """Describe the first thing that was left out, for an error message."""
        return ": ".join(self.skipped[0].values())

    def note(self, file: Path, text: str) -> None:
        """Record a remark on a file that was taken."""
        self.notes.setdefault(text, {})[self._shown(file)] = None

    @contextmanager
    def skipping(self, file: Path, what: str) -> Iterator[None]:
        """Record a `ZbError` in the block as the reason for leaving `what` out, and go on."""
        try:
            yield
        except ZbError as error:
            self.skip(file, what, str(error).removeprefix(f"{file}: "))


def check_count(shapes: Sized) -> None:
    """Raise `ZbError` if one photo has more shapes than the limit."""
    if len(shapes) > MAX_LABELS:
        raise ZbError(f"it has more than the limit of {MAX_LABELS} labels")


def outline(points: Any) -> np.ndarray:
    """Return a polygon's points as [N, 2]. Raise `ZbError` if there are fewer than three."""
    if len(points) < 3:
        raise ZbError("a polygon needs three points or more")
    return np.array(points, float).reshape(-1, 2)


def box_corners(x: float, y: float, width: float, height: float) -> np.ndarray:
    """Return the four corners [4, 2] of a box, in order round it."""
    return np.array([x, y]) + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (width, height)
