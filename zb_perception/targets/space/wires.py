"""Thin structure that shows in colour: wires, hoses and twigs that no model found.

A stereo matcher reads the background across such a thing, and cannot place one that runs along its baseline at all.
"""

from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels import hough, lines
from zb_perception.targets.sensor import DepthSensor
from zb_perception.targets.space.grids import box, opened

_HOSE_SCALE, _MAX_PEAKS = 3, 200
# Shading leaves the ratios of red, green and blue alone, so hue is taken from their logarithms.
_LOGARITHM = (255 * np.log1p(np.arange(256) / 24) / np.log1p(255 / 24)).round().astype(np.uint8)
OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3, 0], [1, 0, -1, 128], [-1, 2, -1, 128]], np.float32)
"""From RGB to brightness and two hues, which count double: a wire differs from leaves most reliably in hue."""


class _Layers(NamedTuple):
    """The grids in which lines are sought. All but the first hold 0 or 1."""

    colours: np.ndarray
    far: np.ndarray
    """Something thin has been measured here, out of range."""
    beyond: np.ndarray
    """The reading is out of range."""
    hidden: np.ndarray
    """Masked wood, behind which a line runs on."""
    slits: np.ndarray


def _ridges(colours: np.ndarray) -> np.ndarray:
    """Return the cells on ridges that run down the image."""
    texture = cv2.blur(cv2.absdiff(colours, np.roll(colours, 2, 1)), (limits.LINE_CELLS,) * 2)
    return lines.ridges(colours, texture)


def _runs(ridges: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Return the cells of lines that run down the image. A line goes on behind what is `hidden`."""
    return lines.lines(np.maximum(hidden * np.uint8(lines.HIDDEN), ridges))


def _draw_trellis(found: np.ndarray, ridges: np.ndarray, hidden: np.ndarray, scale: int, share: float) -> None:
    """Draw the long, straight lines of `ridges` that run down the image, from border to border.

    A wire runs on where it does not show: along the horizon, or along a limb. Wood has ridges of its own, so a line
    must also show where it is not `hidden`.
    """
    density = np.count_nonzero(ridges) / ridges.size
    votes = round(density * len(ridges) + max(share * len(ridges), limits.LINE_CELLS))
    for image, covered in ((ridges, hidden), (cv2.flip(ridges, 1), cv2.flip(hidden, 1))):
        peaks = hough.peaks(image, votes)
        # One wire gives a fan of peaks, of which the strongest comes first.
        for _, column, slope in peaks[np.argsort(-peaks[:, 0], kind="stable")[:_MAX_PEAKS]].tolist():
            exposed, new, *rows = hough.count_along(image, found, covered, column, slope)
            if new > density * exposed + max(share * exposed, limits.LINE_CELLS / 2):
                ends = [(column + round(slope * y / (len(image) - 1)), y) for y in rows]
                cv2.line(found, *(((np.array(ends) + 0.5) * scale).astype(int).tolist()), 1, 2 * scale)
        cv2.flip(found, 1, found)


def _lines(layers: _Layers, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells of thin runs that go down the image, and those of long, straight lines that are not `far`.

    On wood, a ridge may be light on the bark, unless it lies in one of the masks' `slits`.
    """
    colours, far, beyond, hidden, slits = layers
    ridges = _ridges(colours)
    runs, trellis = _runs(ridges, hidden), np.zeros_like(ridges)
    if min(ridges.shape) >= limits.LINE_CELLS:
        _draw_trellis(trellis, ridges & ~far, (hidden > (slits & ridges)).view(np.uint8), 1, share)
        size_wh = [side // _HOSE_SCALE for side in ridges.shape[::-1]]
        colours, far, beyond, hidden = (cv2.resize(grid, size_wh, interpolation=cv2.INTER_AREA) for grid in layers[:4])
        ridges = _ridges(colours) & ~far
        # A matcher seldom reads the background across a hose, as it does across the stripes of the ground.
        _draw_trellis(trellis, ridges & ~beyond, hidden, _HOSE_SCALE, share)
        _draw_trellis(trellis, ridges, hidden, _HOSE_SCALE, _HOSE_SCALE * limits.TRELLIS_SHARE)
    return runs, trellis


def _steep_and_level(layers: _Layers) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells of the lines that run down the image, and of those that run across it."""
    runs, trellis = map(cv2.transpose, _lines(_Layers(*map(cv2.transpose, layers)), limits.TRELLIS_SHARE))
    # Far trunks line up by chance, and depth shows a steep wire too, so that takes twice the evidence.
    return np.bitwise_or(*_lines(layers, 2 * limits.TRELLIS_SHARE)), (runs > layers.far) | trellis


def thin_structure(
    rgb: np.ndarray,
    readings_m: np.ndarray,
    depth_m: np.ndarray,
    wood: np.ndarray,
    slits: np.ndarray,
    sensor: DepthSensor,
    farthest_m: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the cells of steep and of level lines that have no mask, and of all thin things that are not placed.

    A reading places a steep line or a thin mask if it stands out from its surroundings, and then fills the gaps beside
    it in `depth_m`. `wood` marks the masks of branches, and `slits` the narrow gaps in them.
    """
    inverse, reach, beside = 1 / np.maximum(readings_m, np.float32(1e-3)), box(7), cv2.dilate(wood, box(3))
    noise = limits.SIGMAS * limits.DISPARITY_NOISE_PX / sensor.focal_baseline
    stands_out = cv2.morphologyEx(inverse, cv2.MORPH_TOPHAT, reach) > 2 * noise
    placed, thick = cv2.dilate(inverse * stands_out, reach), opened(wood, 5).view(np.uint8)
    far = cv2.dilate((stands_out & (readings_m > farthest_m)).view(np.uint8), box(3))
    beyond = ((readings_m > farthest_m) & (readings_m < np.inf)).view(np.uint8)
    colours = cv2.transform(cv2.LUT(rgb, _LOGARITHM), OPPONENT)
    steep, level = _steep_and_level(_Layers(colours, far, beyond, beside, slits))
    unplaced, about = level.astype(bool), box(limits.LINE_CELLS)
    for thin in (wood > thick, steep > beside):
        # A matcher that loses a thin thing reads what is behind it, so a near reading outweighs the far ones about it.
        near = cv2.dilate((thin & (readings_m < farthest_m)).view(np.uint8), about)
        settled = thin & (placed > near / farthest_m)
        np.divide(1, placed, out=depth_m, where=settled & (placed >= inverse))
        unplaced |= thin & ~settled
    # Where a steep line meets wood, it passes behind if it is far on either side.
    distant = settled & (placed < 1 / farthest_m)
    behind = cv2.dilate(distant.view(np.uint8), about) > cv2.dilate((thin & ~distant).view(np.uint8), about)
    steep[behind & beside.view(bool)] = 0
    return steep.view(bool), level.view(bool), unplaced | (steep & beside).view(bool)
