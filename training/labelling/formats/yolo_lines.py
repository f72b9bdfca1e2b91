"""The lines of YOLO's text files: a class, a box or a polygon, and then perhaps a score and a track id."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.io.coco_masks import MAX_OUTLINE_PX

_OVERHANG, _RIGHT_ANGLE_COSINE, _TILT = 0.5, 0.03, 0.01


class Line(NamedTuple):
    """One line's class number and the numbers after it."""

    number: int
    values: np.ndarray
    ends_in_integer: bool
    """The last is written as a whole number from 1, as a track id is."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if len(words := text.split(maxsplit=MAX_OUTLINE_PX)) > MAX_OUTLINE_PX:
            raise ZbError("it has more than the limit of a million points")
        try:
            number, *values = map(float, words)
        except ValueError:
            raise ZbError("it is not numbers with spaces between") from None
        if len(values) < 4 or not (number >= 0 and number.is_integer()):
            raise ZbError("expected a class number, then a box or a polygon")
        return cls(int(number), np.array(values), words[-1].isdecimal() and values[-1] >= 1)

    @property
    def tracked(self) -> bool | None:
        """Whether its last two numbers are a score and a track id. None if `x 1` could as well be a vertex."""
        if len(self.values) % 2 or len(self.values) < 6 or not self.ends_in_integer or not 0 < self.values[-2] <= 1:
            return False
        return True if self.values[-1] > 1 else None

    def points(self, tracked: bool | None) -> np.ndarray:
        """Return its pairs of shares [N, 2]. `tracked` says how the lines around it end, if they show it."""
        if self.tracked is None and tracked is None and (len(self.values) == 6 or 1 not in self.values[1:-2:2]):
            raise ZbError("it ends in a score and the track id 1, or in a vertex; write a vertex's 1 as 1.0")
        tail = 2 if self.tracked or (self.tracked is None and tracked) else len(self.values) % 2
        points = self.values[: len(self.values) - tail].reshape(-1, 2)
        if not (np.abs(points - 0.5) <= 0.5 + _OVERHANG).all():
            raise ZbError("its coordinates are not shares of the photo, from 0 to 1")
        if tail == 1 and not (0 <= self.values[-1] <= 1 or self.ends_in_integer):
            raise ZbError("its last number is neither a score nor a track id")
        if tail == 1 and len(points) == 2 and points[0, 0] in (0, 1):
            raise ZbError("it seems to have a track id before its box, which is not read")
        return points


def are_tracked(lines: Iterable[Line]) -> bool | None:
    """Return whether lines end in a score and a track id, or None if they do not show it, or show both."""
    shown = {line.tracked for line in lines if len(line.values) % 2 == 0} - {None}
    return shown.pop() if len(shown) == 1 else None


def is_rectangle(corners: np.ndarray) -> bool:
    """Return whether a polygon in pixels has four right angles."""
    sides = corners - np.roll(corners, 1, 0)
    lengths = np.linalg.norm(sides, axis=1)
    products = np.abs((sides * np.roll(sides, 1, 0)).sum(1))
    return len(corners) == 4 and bool((products < _RIGHT_ANGLE_COSINE * lengths * np.roll(lengths, 1)).all())


def is_tilted(corners: np.ndarray) -> bool:
    """Return whether a rectangle's sides leave the photo's axes."""
    side = np.abs(corners[1] - corners[0])
    return bool(side.min() > _TILT * side.max())
