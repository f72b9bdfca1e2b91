"""The pruning paper's metrics: confusion matrix, equations 5 to 8, and the counts of its table 4.

Detections, best first, each take the free true instance that they overlap most, whatever its class. Every pair, every
missed instance and every invented detection is then one case. A true negative of a class is a case that is neither
truly of that class nor predicted as it: background offers no countable negatives.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as rle

from zb_perception.classes import BRANCHES, RETAINED
from zb_perception.evaluation.by_size import recall_by_size
from zb_perception.io.coco import DataSet, Label, Photo


def _ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None


class Case(NamedTuple):
    """A true instance with its detection, a missed one, or an invented detection."""

    label: Label | None
    record: dict | None
    predicted: str | None

    @property
    def true(self) -> str | None:
        return self.label.class_name if self.label else None


def _cases(photo: Photo, classes: tuple[str, ...], found: list[dict], iou: float, masks: bool) -> list[Case]:
    """Match a photo's detections to its labels. A detection on a crowd region is no case."""
    labels, cases = [label for label in photo.labels if label.class_name in classes], []
    crowd = np.array([label.crowd for label in labels], bool)
    overlaps, free = np.zeros((len(found), len(labels))), ~crowd
    if found and labels:
        true = [label.mask if masks else rle.toBbox(label.mask).tolist() for label in labels]
        overlaps = rle.iou([record["segmentation" if masks else "bbox"] for record in found], true, crowd.tolist())
    for record, row in zip(found, overlaps, strict=True):
        if (row[free] >= iou).any():
            free[best := (row * free).argmax()] = False
            cases.append(Case(labels[best], record, classes[record["category_id"] - 1]))
        elif not (row[crowd] >= iou).any():
            cases.append(Case(None, record, classes[record["category_id"] - 1]))
    return cases + [Case(labels[missed], None, None) for missed in np.flatnonzero(free)]


def confusion(cases: Sequence[Case], classes: tuple[str, ...]) -> np.ndarray:
    """Return the confusion matrix. Rows are true classes and columns predicted ones. The last of each is "none"."""
    names = (*classes, None)
    matrix = np.zeros((len(names), len(names)), int)
    for case in cases:
        matrix[names.index(case.true), names.index(case.predicted)] += 1
    return matrix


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
) -> tuple[dict[str, Any], list[list[Case]]]:
    """Return the counted figures, and each photo's cases.

    `found` holds each photo's detections, best first.
    """
    cases = [_cases(photo, classes, found[i], iou, masks) for i, photo in enumerate(data.photos, 1)]
    matrices = [confusion(own, classes) for own in cases]
    wood = [(c.label.mask, c.true == c.predicted) for own in cases for c in own if c.label and c.true in BRANCHES]
    total = np.sum(matrices, 0)
    return {
        "counted_by": f"{'mask' if masks else 'box'} IoU >= {iou}",
        "classes": {name: {"threshold": thresholds[i]} | _class_metrics(total, i) for i, name in enumerate(classes)},
        "confusion": total.tolist(),
        "branch_recall": recall_by_size(wood),
        "per_image": [{"image": name} | _tally(m, classes) for name, m in zip(data.names(), matrices, strict=True)],
        "all_images": _tally(total, classes),
    }, cases
