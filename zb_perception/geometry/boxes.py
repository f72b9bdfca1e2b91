"""Boxes in an image, as xyxy pixels."""

import numpy as np


def grow(boxes: np.ndarray, margin: float) -> np.ndarray:
    """Return `boxes` [..., 4] with `margin` pixels added on every side."""
    return boxes + np.array([-1, -1, 1, 1]) * margin


def box_iou(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the IoU [N, M] of each of `boxes` [N, 4] with each of `others` [M, 4]."""
    sides = np.minimum(boxes[:, None, 2:], others[:, 2:]) - np.maximum(boxes[:, None, :2], others[:, :2])
    shared = np.maximum(sides, 0).prod(-1)
    areas, other_areas = ((part[:, 2:] - part[:, :2]).prod(1) for part in (boxes, others))
    return shared / np.maximum(areas[:, None] + other_areas - shared, 1e-6)
