"""Photos and their labels on the way from one file to another."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from zb_perception.errors import ZbError
from zb_perception.io.coco import Coordinate, Rle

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
class Sheet:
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

    def unless_emptied(self, drawn: object) -> Self:
        """A photo that lost all its shapes would teach that there is nothing in it."""
        if drawn and not self.shapes:
            raise ZbError("none of its shapes is sound, so the photo is left out")
        return self


class Ledger:
    """What was left out, and what was taken in a way that its owner should know of."""

    def __init__(self) -> None:
        self.skipped: list[dict[str, str]] = []
        self.notes: dict[str, list[str]] = {}
        self.shown_as: dict[Path, Path] = {}
        """Scratch folders, and the zip files that they stand for."""

    def _shown(self, text: object) -> str:
        for scratch, archive in self.shown_as.items():
            text = str(text).replace(str(scratch), str(archive))
        return str(text)

    def skip(self, file: Path, what: str, reason: object) -> None:
        self.skipped.append({"file": self._shown(file), "what": what, "reason": self._shown(reason)})

    def first(self) -> str:
        """The first thing that was left out, for an error."""
        return ": ".join(self.skipped[0].values())

    def note(self, file: Path, text: str) -> None:
        self.notes.setdefault(text, []).append(self._shown(file))

    @contextmanager
    def skipping(self, file: Path, what: str) -> Iterator[None]:
        try:
            yield
        except ZbError as error:
            self.skip(file, what, str(error).removeprefix(f"{file}: "))


def outline(points: Any) -> np.ndarray:
    if len(points) < 3:
        raise ZbError("a polygon needs three points or more")
    return np.array(points, float).reshape(-1, 2)


def box_corners(x: float, y: float, width: float, height: float) -> np.ndarray:
    return np.array([x, y]) + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (width, height)
