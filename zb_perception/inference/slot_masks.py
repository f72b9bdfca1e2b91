"""A slot's mask logits. Drawing them here, and not in the graph, spends time on real detections alone."""

import math
from typing import NamedTuple

import numpy as np

from zb_perception.inference.backends.interface import Outputs
from zb_perception.inference.model_info import ModelInfo
from zb_perception.instances import MaskCrop

_LIMIT, _STRIDE = 16.0, 4


class SlotMask(NamedTuple):
    """The mask logits of one output slot."""

    logits: np.ndarray
    span_xyxy: tuple[float, float, float, float]
    """What they cover of the network's input."""


def _cells(low: float, high: float, count: int) -> tuple[slice, slice]:
    """Return the cells whose centres lie between `low` and `high`, with a border of one, and their inner slice."""
    first, end = max(math.ceil(low / _STRIDE - 0.5), 0), min(math.floor(high / _STRIDE - 0.5) + 1, count)
    start = min(max(first - 1, 0), count - 1)
    return slice(start, min(max(end, start) + 1, count)), slice(first - start, max(end - start, 0))


def _drawn(basis: np.ndarray, terms: np.ndarray, box: list[float]) -> SlotMask:
    """logit = w . F + b - u^2 - v^2, where u and v grow with the distance from the region's ellipse."""
    (columns, inner_x), (rows, inner_y) = _cells(box[0], box[2], basis.shape[1]), _cells(box[1], box[3], basis.shape[0])
    bias, centre_x, centre_y, u_by_x, u_by_y, v_by_y = terms[-6:].tolist()
    x, y = (
        np.arange(cells.start, cells.stop, dtype=np.float32)[inner] * _STRIDE + (_STRIDE / 2 - centre)
        for cells, inner, centre in ((columns, inner_x, centre_x), (rows, inner_y, centre_y))
    )
    window = basis[rows, columns]
    inside = window[inner_y, inner_x] @ terms[:-6]
    inside -= np.square(np.add.outer(u_by_y * y, u_by_x * x))
    inside += (bias - np.square(v_by_y * y))[:, None]
    logits = np.full(window.shape[:2], -_LIMIT, np.float32)
    np.minimum(np.maximum(inside, -_LIMIT), _LIMIT, out=logits[inner_y, inner_x])
    return SlotMask(
        logits, (_STRIDE * columns.start, _STRIDE * rows.start, _STRIDE * columns.stop, _STRIDE * rows.stop)
    )


def slot_mask(outputs: Outputs, info: ModelInfo, slot: int) -> SlotMask:
    """Return one slot's logits, drawn from the basis if the model has one."""
    x0, y0, x1, y1 = outputs.boxes[slot].tolist()
    box = x0 - info.box_margin, y0 - info.box_margin, x1 + info.box_margin, y1 + info.box_margin
    if outputs.mask_basis is not None:
        return _drawn(outputs.mask_basis, outputs.masks[slot], list(box))
    return SlotMask(outputs.masks[slot], box if info.mask_frame == "box" else (0, 0, *info.input_size[::-1]))


def whole_logits(outputs: Outputs, info: ModelInfo, slot: int) -> np.ndarray:
    """Return one slot's logits in a shape that all slots share, so that they can be compared."""
    logits, (x0, y0, x1, y1) = slot_mask(outputs, info, slot)
    if outputs.mask_basis is None:
        return logits
    whole = np.full(outputs.mask_basis.shape[:2], -_LIMIT, np.float32)
    whole[int(y0) // _STRIDE : int(y1) // _STRIDE, int(x0) // _STRIDE : int(x1) // _STRIDE] = logits
    return whole


def distinct_masks(outputs: Outputs, info: ModelInfo, slots: list[int]) -> dict[int, SlotMask]:
    """Return the masks of `slots`, which are sorted best first, without those that mostly repeat a better one."""
    masks = {slot: slot_mask(outputs, info, slot) for slot in slots}
    if info.mask_overlap is None:
        return masks
    kept: dict[int, MaskCrop] = {}
    for slot, (logits, (x0, y0, _, _)) in masks.items():
        cells = MaskCrop(logits > 0, int(x0) // _STRIDE, int(y0) // _STRIDE)
        if not any(cells.overlap(other) > info.mask_overlap for other in kept.values()):
            kept[slot] = cells
    return {slot: masks[slot] for slot in kept}
