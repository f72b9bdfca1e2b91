"""A coarse centre line of a branch's mask, which bridges its gaps and passes by its thorns."""

import statistics
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.instances import MaskCrop
from zb_perception.vectors import distance_to_line, length, spaced, unit

_POINTS, _LEAST_PIXELS = 3000, 12


class CentreLine(NamedTuple):
    points: np.ndarray
    """[N, 2] pixels, from one end of the mask to the other."""
    arc: np.ndarray
    widths: np.ndarray

    def reversed(self) -> "CentreLine":
        return CentreLine(self.points[::-1], self.arc[-1] - self.arc[::-1], self.widths[::-1])

    def at(self, arc: np.ndarray) -> np.ndarray:
        return np.array([np.interp(arc, self.arc, self.points[:, 0]), np.interp(arc, self.arc, self.points[:, 1])]).T

    def nearest(self, pixel: np.ndarray) -> tuple[float, float]:
        """How far `pixel` is from the line, and at which arc."""
        distance, place = distance_to_line(pixel[None], self.points)
        return float(distance[0]), float(np.interp(place[0], np.arange(len(self.arc)), self.arc))

    def width(self, first: float, last: float) -> float:
        """The usual width between two arcs."""
        widths = np.sort(np.interp(first + (last - first) * spaced(0, 1, 7), self.arc, self.widths))
        return float(widths[4])


def mask_pixels(crop: MaskCrop, most: int) -> tuple[np.ndarray, int]:
    """About `most` of a mask's pixels [N, 2] at the most, on a grid, and that grid's step."""
    step = int((np.count_nonzero(crop.pixels) / most) ** 0.5) + 1
    found = cv2.findNonZero(np.ascontiguousarray(crop.pixels[::step, ::step]).view(np.uint8))
    return np.zeros((0, 2)) if found is None else found.reshape(-1, 2) * float(step) + (crop.x, crop.y), step


def centre_line(crop: MaskCrop) -> CentreLine | None:
    """The centroids of slices across the mask's long axis. None for a mask too small to have one."""
    pixels, step = mask_pixels(crop, _POINTS)
    if len(pixels) < _LEAST_PIXELS:
        return None
    offsets = pixels - np.ones(len(pixels)) @ pixels / len(pixels)
    axis = np.linalg.eigh(offsets.T @ offsets)[1][:, 1]
    along = offsets @ axis
    along -= along.min()
    extent = along.max() + step
    count = int(min(max(extent / max(len(pixels) * step**2 / extent, 8), 2), 80))
    slices = ((along + step / 2) * (count / extent)).astype(int)
    sizes = np.bincount(slices, minlength=count)
    kept = sizes > 0.3 * statistics.median(sizes[sizes > 0].tolist())
    if kept.sum() < 2:
        return None
    centres = np.column_stack([np.bincount(slices, values, count)[kept] for values in pixels.T]) / sizes[kept, None]
    ways = unit(np.gradient(centres, axis=0))
    widths = sizes[kept] * step**2 * count / extent * np.maximum(np.abs(ways @ axis), 0.5)
    reach = extent / count / 2
    points = np.vstack([centres[0] - reach * ways[0], centres, centres[-1] + reach * ways[-1]])
    arc = np.concatenate([[0], length(np.diff(points, axis=0)).cumsum()])
    return CentreLine(points, arc, np.concatenate([widths[:1], widths, widths[-1:]]))
