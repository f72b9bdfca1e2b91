"""A coarse centre line of a branch's mask, which bridges its gaps and passes by its thorns."""

from functools import cached_property

import cv2
import numpy as np

from zb_perception.instances import MaskCrop
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels import tracing


class CentreLine:
    """From one end of the mask to the other. An arc is a distance along it, in pixels."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows = rows
        self.start, self.length = complex(*rows[0, :2].tolist()), float(rows[-1, tracing.ARC])

    @cached_property
    def widest(self) -> float:
        return max(self._rows[:, tracing.WIDTH].tolist())

    @cached_property
    def reversed(self) -> "CentreLine":
        rows = self._rows[::-1].copy()
        rows[:, tracing.ARC] = self.length - rows[:, tracing.ARC]
        return CentreLine(rows)

    def at(self, arc: float) -> complex:
        return tracing.point_at(self._rows, float(arc))

    def nearest(self, pixel: complex) -> tuple[float, float]:
        """How far `pixel` is from the line, and at which arc."""
        return tracing.nearest(self._rows, pixel)

    def width(self, first: float, last: float) -> float:
        """The usual width between two arcs."""
        return tracing.usual_width(self._rows, float(first), float(last))


def mask_pixels(crop: MaskCrop, most: int) -> tuple[np.ndarray, int]:
    """About `most` of a mask's pixels at the most: their places [N, 2] in a grid over the crop, and its step."""
    step = int((np.count_nonzero(crop.pixels) / most) ** 0.5) + 1
    found = cv2.findNonZero(np.ascontiguousarray(crop.pixels[::step, ::step]).view(np.uint8))
    return np.zeros((0, 2), np.int32) if found is None else found.reshape(-1, 2), step


def centre_line(crop: MaskCrop) -> CentreLine | None:
    """The centroids of slices across the mask's long axis. None for a mask too small to have one."""
    cells, step = mask_pixels(crop, 3000)
    if len(cells) < limits.MIN_MASK_PIXELS:
        return None
    rows = tracing.trace(cells, step, complex(crop.x, crop.y))
    return CentreLine(rows) if len(rows) else None
