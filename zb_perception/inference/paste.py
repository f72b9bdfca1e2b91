"""From the graph's slots to instances in the camera's pixel grid."""

import math

import cv2
import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.inference.backend import Outputs
from zb_perception.inference.model_info import ModelInfo
from zb_perception.instances import Instances, MaskCrop, Origin


def paste_mask(logits: np.ndarray, span_xyxy: list[float], size_hw: tuple[int, int]) -> MaskCrop | None:
    """Where `logits`, stretched bilinearly over `span_xyxy` of the image, are positive. None if nowhere."""
    column, row, columns, rows = cv2.boundingRect((logits > 0).view(np.uint8))
    x0, y0, x1, y1 = span_xyxy
    cell_x, cell_y = (x1 - x0) / logits.shape[1], (y1 - y0) / logits.shape[0]
    # Interpolation reaches as far as the centres of the negative cells around the positive ones.
    left = max(math.ceil(x0 + max(column - 0.5, 0) * cell_x - 0.5), 0)
    top = max(math.ceil(y0 + max(row - 0.5, 0) * cell_y - 0.5), 0)
    right = min(math.ceil(min(x0 + (column + columns + 0.5) * cell_x, x1) - 0.5), size_hw[1])
    bottom = min(math.ceil(min(y0 + (row + rows + 0.5) * cell_y, y1) - 0.5), size_hw[0])
    if not columns or right <= left or bottom <= top:
        return None
    cells_from_pixels = np.array(
        [[1 / cell_x, 0, (left + 0.5 - x0) / cell_x - 0.5], [0, 1 / cell_y, (top + 0.5 - y0) / cell_y - 0.5]]
    )
    stretched = cv2.warpAffine(
        logits,
        cells_from_pixels,
        (right - left, bottom - top),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    crop = MaskCrop.tight(stretched > 0, left, top)
    return crop if crop.pixels.size else None


def to_instances(
    outputs: Outputs, info: ModelInfo, thresholds: np.ndarray, scale_xy: tuple[float, float], size_hw: tuple[int, int]
) -> Instances:
    """The slots that reach their class's threshold and have a mask inside the frame."""
    labels = outputs.class_probs.argmax(1)
    slots = np.flatnonzero((outputs.scores >= thresholds[labels]) & (outputs.scores > 0))
    slots = slots[np.argsort(-outputs.scores[slots], kind="stable")]
    scale = np.array(scale_xy * 2)
    if info.mask_frame == "image":
        spans = np.broadcast_to([0, 0, *info.input_size[::-1]], (len(slots), 4))
    else:
        spans = outputs.boxes[slots] + np.array([-1, -1, 1, 1]) * info.box_margin
    pasted = {
        slot: crop
        for slot, span in zip(slots.tolist(), (spans / scale).tolist(), strict=True)
        if (crop := paste_mask(outputs.mask_logits[slot], span, size_hw))
    }
    kept = list(pasted)
    boxes = np.clip(outputs.boxes[kept] / scale, 0, size_hw[::-1] * 2).astype(np.float32)
    # Taking the margin off the box of an upright twig can leave less than nothing.
    for box, crop in zip(boxes, pasted.values(), strict=True):
        if box[2] - box[0] < 1 or box[3] - box[1] < 1:
            box[:] = crop.xyxy
    overflow = bool(outputs.overflow_score[0] > thresholds.min())
    names = tuple(info.classes[label] for label in labels[kept])
    trust = RETAINED in info.classes, info.provenance.synthetic_only
    origins = tuple(Origin(certainty, *trust) for certainty in outputs.class_probs[kept].max(1).tolist())
    return Instances(boxes, outputs.scores[kept], names, tuple(pasted.values()), size_hw, overflow, origins)
