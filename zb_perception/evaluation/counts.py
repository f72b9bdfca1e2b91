"""The pruning paper's metrics: confusion matrix, equations 5 to 8, and the counts of its table 4.

Detections, best first, each take the free true instance that they overlap most, whatever its class. Every pair, every
missed instance and every invented detection is then one case. A true negative of a class is a case that is neither
truly of that class nor predicted as it: background offers no countable negatives.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as rle

from zb_perception.classes import BRANCHES, RETAINED
from zb_perception.evaluation.by_size import recall_by_size
from zb_perception.io.coco import DataSet, Label, Photo


def _ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None


def _confusion(
    photo: Photo, classes: tuple[str, ...], found: list[dict], iou: float, masks: bool
) -> tuple[np.ndarray, list[tuple[Label, bool]]]:
    """Return a photo's confusion matrix, and for each true instance whether it was found with its class.

    Rows are true classes and columns predicted ones. The last of each is "none".
    """
    labels, nothing = [label for label in photo.labels if label.class_name in classes], len(classes)
    crowd = np.array([label.crowd for label in labels], bool)
    overlaps = np.zeros((len(found), len(labels)))
    if found and labels:
        true = [label.mask if masks else rle.toBbox(label.mask).tolist() for label in labels]
        overlaps = rle.iou([record["segmentation" if masks else "bbox"] for record in found], true, crowd.tolist())
    matrix, free = np.zeros((nothing + 1, nothing + 1), int), ~crowd
    right = np.zeros(len(labels), bool)
    for record, row in zip(found, overlaps, strict=True):
        if (row[free] >= iou).any():
            best = (row * free).argmax()
            free[best], right[best] = False, labels[best].class_name == classes[record["category_id"] - 1]
            matrix[classes.index(labels[best].class_name), record["category_id"] - 1] += 1
        elif not (row[crowd] >= iou).any():
            matrix[nothing, record["category_id"] - 1] += 1
    for missed in np.flatnonzero(free):
        matrix[classes.index(labels[missed].class_name), nothing] += 1
    return matrix, [(label, hit) for label, hit in zip(labels, right.tolist(), strict=True) if not label.crowd]


def _class_metrics(matrix: np.ndarray, index: int) -> dict[str, Any]:
    tp = int(matrix[index, index])
    fp, fn = int(matrix[:, index].sum()) - tp, int(matrix[index].sum()) - tp
    tn = int(matrix.sum()) - tp - fp - fn
    return {
        "accuracy": _ratio(tp + tn, matrix.sum()),
        "precision": _ratio(tp, tp + fp),
        "recall": _ratio(tp, tp + fn),
        "f1": _ratio(2 * tp, 2 * tp + fp + fn),
    } | {"tp": tp, "fp": fp, "fn": fn, "tn": tn}


def _tally(matrix: np.ndarray, classes: tuple[str, ...]) -> dict[str, Any]:
    """Return a row of table 4. Retained wood is no target, but calling it one is a fault."""
    targets = [index for index, name in enumerate(classes) if name != RETAINED]
    actual, detected, right = matrix.sum(1)[targets], matrix.sum(0)[targets], matrix.diagonal()[targets].sum()
    return {
        "actual": {classes[index]: int(n) for index, n in zip(targets, actual, strict=True)},
        "detected": {classes[index]: int(n) for index, n in zip(targets, detected, strict=True)},
        "faults": int(detected.sum() - right),
        "detection_rate": _ratio(right, actual.sum()),
        "error_rate": _ratio(detected.sum() - right, detected.sum()),
    }


def count(
    data: DataSet,
    classes: tuple[str, ...],
    found: dict[int, list[dict]],
    thresholds: Sequence[float],
    iou: float,
    *,
    masks: bool,
) -> tuple[dict[str, Any], list[np.ndarray]]:
    """Return the counted figures, and each photo's confusion matrix.

    `found` holds each photo's detections, best first.
    """
    results = [_confusion(photo, classes, found[i], iou, masks) for i, photo in enumerate(data.photos, 1)]
    matrices = [matrix for matrix, _ in results]
    wood = [(label.mask, hit) for _, outcomes in results for label, hit in outcomes if label.class_name in BRANCHES]
    total = np.sum(matrices, 0)
    return {
        "counted_by": f"{'mask' if masks else 'box'} IoU >= {iou}",
        "classes": {name: {"threshold": thresholds[i]} | _class_metrics(total, i) for i, name in enumerate(classes)},
        "confusion": total.tolist(),
        "branch_recall": recall_by_size(wood),
        "per_image": [{"image": p.path.name} | _tally(m, classes) for p, m in zip(data.photos, matrices, strict=True)],
        "all_images": _tally(total, classes),
    }, matrices
