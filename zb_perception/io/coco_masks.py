"""COCO's masks: polygons and run-length encoding, checked before pycocotools sees them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as rle

from zb_perception.errors import ZbError
from zb_perception.instances import MaskCrop
from zb_perception.io.coco_records import Shape

Rle = dict[str, Any]
MAX_OUTLINE_PX, MAX_POLYGONS = 2 * 10**6, 10_000
_MAX_REACH = 10


def _covered_pixels(counts: str) -> int:
    """Return the sum of the runs in a compressed RLE, or -1 if it is malformed. pycocotools does not check them."""
    codes = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - 48
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        return -1
    ends = np.flatnonzero(codes & 32 == 0)
    starts = np.r_[0, ends[:-1] + 1]
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, ends - starts + 1))
    runs = np.add.reduceat((codes & 31) << shifts, starts) - ((codes[ends] & 16) << (shifts[ends] + 1))
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return int(runs.sum()) if runs.min() >= 0 else -1


def draw_polygons(polygons: Sequence[Any], height: int, width: int) -> Rle:
    """Return the union of polygons as a mask. Each is x, y pairs in pixels, nested or flat."""
    if len(polygons) > MAX_POLYGONS:
        raise ZbError(f"has more than the limit of {MAX_POLYGONS} polygons")
    points = [np.reshape(polygon, (-1, 2)).astype(float) for polygon in polygons]
    if sum(np.abs(corners - np.roll(corners, 1, 0)).sum() for corners in points) > MAX_OUTLINE_PX:
        raise ZbError("has an outline past the limit of two million pixels")
    if max(np.abs(corners).max() for corners in points) > _MAX_REACH * max(height, width):
        raise ZbError(f"has a point far outside the photo of {width}x{height}")
    parts = rle.frPyObjects([corners.ravel().tolist() for corners in points], height, width)
    # pycocotools merges one after another, in a time that grows with the square of their number.
    while len(parts) > 1:
        parts = [rle.merge(parts[start : start + 8]) for start in range(0, len(parts), 8)]
    return parts[0]


def to_rle(shape: Shape | None, height: int, width: int) -> Rle:
    """Convert a COCO `segmentation` to compressed RLE. Raise `ZbError` if it is absent or damaged."""
    if not shape:
        raise ZbError("has no mask (a box alone cannot train or score masks; `zb data label` gives it one)")
    if isinstance(shape, list):
        polygons = [polygon for polygon in shape if len(polygon) >= 6]
        if not polygons or any(len(polygon) % 2 for polygon in shape):
            raise ZbError("has no polygon of three or more x, y pairs")
        return draw_polygons(polygons, height, width)
    covered = _covered_pixels(shape.counts) if isinstance(shape.counts, str) else sum(shape.counts)
    if shape.size != (height, width) or covered != height * width:
        raise ZbError(f"has an RLE mask that is damaged, or not of the photo's size {width}x{height}")
    if isinstance(shape.counts, str):
        return {"size": [height, width], "counts": shape.counts.encode()}
    return rle.frPyObjects({"size": [height, width], "counts": shape.counts}, height, width)


def encode_mask(crop: MaskCrop, size_hw: tuple[int, int]) -> Rle:
    """Encode a crop as compressed RLE of the whole image, in a time that depends on the crop's size alone."""
    height, width = size_hw
    columns, rows = np.nonzero(np.diff(crop.pixels.T, axis=1, prepend=False, append=False))
    changes, repeats = np.unique((columns + crop.x) * height + rows + crop.y, return_counts=True)
    # A run that leaves one column at the bottom and goes on at the top of the next shows as two changes in one place.
    changes = changes[(repeats == 1) & (changes < height * width)]
    counts = np.diff(changes, prepend=0, append=height * width).tolist()
    encoded = rle.frPyObjects({"size": [height, width], "counts": counts}, height, width)
    return {"size": [height, width], "counts": encoded["counts"].decode()}


def box_mask(xywh: Sequence[float], size_hw: tuple[int, int]) -> Rle:
    """Return the mask of a filled box, given as x, y, width and height in pixels."""
    return rle.frPyObjects(np.clip([xywh], -(2**16), 2**16).astype(float), *size_hw)[0]


def decode_mask(mask: Rle) -> MaskCrop:
    """Decode compressed RLE to a crop."""
    # pycocotools decodes column by column, so the transpose is the contiguous view.
    pixels, y, x = MaskCrop.tight(rle.decode(mask).T.view(bool))
    return MaskCrop(np.ascontiguousarray(pixels.T), x, y)
