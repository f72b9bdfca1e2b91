"""From the graph's slots to instances in the camera's pixel grid."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.inference.backends.interface import Outputs
from zb_perception.inference.model_info import ModelInfo
from zb_perception.inference.slot_masks import distinct_masks
from zb_perception.instances import Instances, MaskCrop, ModelTrust

_STRIP_PIXELS, _STRIP_ROWS = 40_000, 96


def _reach(first: int, cells: int, start: float, end: float, cell: float, size: int) -> tuple[int, int]:
    """Return the range of pixels that positive cells can cover: up to the centres of their negative neighbours."""
    low, high = start + max(first - 0.5, 0) * cell, min(start + (first + cells + 0.5) * cell, end)
    return max(math.ceil(low - 0.5), 0), min(math.ceil(high - 0.5), size)


def paste_mask(logits: np.ndarray, span_xyxy: Sequence[float], size_hw: tuple[int, int]) -> MaskCrop | None:
    """Stretch `logits` bilinearly over the pixels `span_xyxy`, and return where they are positive, or None."""
    positive = (logits > 0).view(np.uint8)
    column, row, columns, rows = cv2.boundingRect(positive)
    x0, y0, x1, y1 = span_xyxy
    cell_x, cell_y = (x1 - x0) / logits.shape[1], (y1 - y0) / logits.shape[0]
    left, right = _reach(column, columns, x0, x1, cell_x, size_hw[1])
    top, bottom = _reach(row, rows, y0, y1, cell_y, size_hw[0])
    if not columns or right <= left or bottom <= top:
        return None
    pixels = np.zeros((bottom - top, right - left), bool)
    # A long diagonal fills little of its box, so a large one is done in strips, each no wider than it must be.
    step = _STRIP_ROWS if pixels.size > _STRIP_PIXELS else len(pixels)
    for upper in range(top, bottom, step):
        lower, first, last = min(upper + step, bottom), left, right
        start, end = ((y - y0) / cell_y - 0.5 for y in (upper + 0.5, lower - 0.5))
        if step < len(pixels):
            column, _, columns, _ = cv2.boundingRect(positive[max(int(start), 0) : int(end) + 2])
            first, last = _reach(column, columns, x0, x1, cell_x, size_hw[1])
        if columns and first < last:
            cells_from_pixels = np.array([[1 / cell_x, 0, (first + 0.5 - x0) / cell_x - 0.5], [0, 1 / cell_y, start]])
            stretched = cv2.warpAffine(
                logits,
                cells_from_pixels,
                (last - first, lower - upper),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            np.greater(stretched, 0, out=pixels[upper - top : lower - top, first - left : last - left])
    crop = MaskCrop.tight(pixels, left, top)
    return crop if crop.pixels.size else None


def to_instances(
    outputs: Outputs, info: ModelInfo, thresholds: np.ndarray, scale_xy: tuple[float, float], size_hw: tuple[int, int]
) -> Instances:
    """Convert the slots that reach their class's threshold, and have a mask inside the frame, to instances."""
    labels = outputs.class_probs.argmax(1)
    # A slot below its own class's threshold still rules out its duplicates of another class.
    slots = np.flatnonzero((outputs.scores >= thresholds.min()) & (outputs.scores > 0))
    slots = slots[np.argsort(-outputs.scores[slots], kind="stable")]
    scale, passes = np.array(scale_xy * 2), outputs.scores >= thresholds[labels]
    pasted = {
        slot: crop
        for slot, (logits, span) in distinct_masks(outputs, info, slots.tolist()).items()
        if passes[slot] and (crop := paste_mask(logits, (span / scale).tolist(), size_hw))
    }
    kept = list(pasted)
    boxes = np.clip(outputs.boxes[kept] / scale, 0, size_hw[::-1] * 2).astype(np.float32)
    # Taking the margin off the box of an upright twig can leave less than nothing.
    for box, crop in zip(boxes, pasted.values(), strict=True):
        if box[2] - box[0] < 1 or box[3] - box[1] < 1:
            box[:] = crop.xyxy
    overflow = bool(outputs.overflow_score[0] > thresholds.min())
    names = tuple(info.classes[label] for label in labels[kept])
    learnt, certainties = info.provenance.has_learnt, outputs.class_probs[kept].max(1).tolist()
    guarded = RETAINED in info.classes
    trusts = tuple(
        ModelTrust(certainty, guarded, not learnt(name) or (guarded and not learnt(RETAINED)))
        for certainty, name in zip(certainties, names, strict=True)
    )
    return Instances(boxes, outputs.scores[kept], names, tuple(pasted.values()), size_hw, overflow, trusts)
