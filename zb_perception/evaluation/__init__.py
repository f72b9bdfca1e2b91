"""Scoring a model or a results file. It needs no torch, so an engine can be scored on the robot.

Records are COCO annotations in which image i + 1 is `data.photos[i]` and category i + 1 is `classes[i]`.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.evaluation.average_precision import average_precision
from zb_perception.evaluation.counts import confusion, count
from zb_perception.evaluation.intervals import bootstrap
from zb_perception.evaluation.results import read_results
from zb_perception.inference.segmenter import Segmenter
from zb_perception.io import coco
from zb_perception.io.images import read_photo

# AP sweeps the threshold, so it needs nearly every detection.
LOWEST_SCORE = 0.02
_RESULTS_THRESHOLD = 0.5


def check_classes(data: coco.DataSet, classes: Sequence[str]) -> None:
    """Raise `ZbError` if a set has no labels, or labels of a class that is not in `classes`."""
    labelled = {label.class_name for photo in data.photos for label in photo.labels if not label.crowd}
    if not labelled:
        raise ZbError(f"{data.path} has no labelled instance")
    if unknown := sorted(labelled - set(classes)):
        raise ZbError(f"{data.path} has labels of {unknown}, but the model's classes are {list(classes)}")


class Evaluation:
    """The scores of a set of detections: AP over all scores, and counts at the thresholds."""

    def __init__(
        self, data: coco.DataSet, classes: tuple[str, ...], records: list[dict], thresholds: Sequence[float], iou: float
    ) -> None:
        self.data, self.classes = data, classes
        masks = all("segmentation" in record for record in records)
        self.kind = "mask" if masks else "box"
        self.found: dict[int, list[dict]] = defaultdict(list)
        """For each photo's number, the records that reach their threshold, best first."""
        for record in sorted(records, key=lambda record: -record["score"]):
            if record["score"] >= thresholds[record["category_id"] - 1]:
                self.found[record["image_id"]].append(record)
        precisions, self.matches = average_precision(data, classes, records, masks=masks)
        counts, self.cases = count(data, classes, self.found, thresholds, iou, masks=masks)
        self.confusions = [confusion(cases, classes) for cases in self.cases]
        labels = [label for photo in data.photos for label in photo.labels if not label.crowd]
        self.metrics: dict[str, Any] = {"images": len(data.photos), "instances": len(labels), "classes": {}}
        self.metrics["model_labelled_instances"] = sum(label.model_labelled for label in labels)
        self._add(precisions)
        self._add(counts)

    def _add(self, figures: dict[str, Any]) -> None:
        classes = {name: self.metrics["classes"].get(name, {}) | figures["classes"][name] for name in self.classes}
        self.metrics |= figures | {"classes": classes}

    def add_intervals(self) -> None:
        """Add bootstrap intervals to `metrics`."""
        self._add(bootstrap(self.kind, self.matches, np.array(self.confusions)))


def evaluate(segmenter: Segmenter, data: coco.DataSet, iou: float = 0.5, *, progress: bool = False) -> Evaluation:
    """Run a model on every photo of `data` and score it. A detection counts as found from `iou`."""
    classes, chosen = segmenter.info.classes, segmenter.score_threshold
    check_classes(data, classes)
    thresholds = [own if chosen is None else chosen for own in segmenter.info.score_thresholds]
    records = []
    segmenter.score_threshold = min(LOWEST_SCORE, *thresholds)
    try:
        for number, photo in enumerate(tqdm(data.photos, unit="photo", disable=None if progress else True), 1):
            records += coco.annotations(segmenter(read_photo(photo.path)), number, classes)
    finally:
        segmenter.score_threshold = chosen
    return Evaluation(data, classes, records, thresholds, iou)


def evaluate_results(path: Path, data: coco.DataSet, threshold: float | None = None, iou: float = 0.5) -> Evaluation:
    """Score another program's detections. Those with boxes alone get no mask figures."""
    check_classes(data, data.classes)
    thresholds = [_RESULTS_THRESHOLD if threshold is None else threshold] * len(data.classes)
    return Evaluation(data, data.classes, read_results(path, data), thresholds, iou)
