"""COCO box and mask AP of a segmenter, by pycocotools. It needs no torch, so an engine can be scored on the robot."""

import contextlib
import io
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.instances import Instances
from zb_perception.io import coco
from zb_perception.io.images import read_photo

# AP sweeps the threshold, so evaluation keeps nearly every detection.
EVAL_THRESHOLD = 0.02
Records = list[dict[str, Any]]


def check_classes(data: coco.DataSet, classes: Sequence[str]) -> None:
    """Refuse a set whose score would be meaningless."""
    labelled = {label.class_name for photo in data.photos for label in photo.labels if not label.crowd}
    if not labelled:
        raise ZbError(f"{data.path} has no labelled instance")
    if unknown := sorted(labelled - set(classes)):
        raise ZbError(f"{data.path} has labels of {unknown}, but the model's classes are {list(classes)}")


def _as_coco(data: coco.DataSet, classes: tuple[str, ...], records: Records) -> COCO:
    result = COCO()
    result.dataset = {
        "images": [{"id": i, "height": p.size_hw[0], "width": p.size_hw[1]} for i, p in enumerate(data.photos, 1)],
        "categories": coco.categories(classes),
        "annotations": [{**record, "id": number} for number, record in enumerate(records, 1)],
    }
    result.createIndex()
    return result


def _average(precision: np.ndarray) -> float | None:
    return round(float(precision[precision >= 0].mean()), 4) if (precision >= 0).any() else None


def score_records(data: coco.DataSet, classes: tuple[str, ...], records: Records) -> dict[str, Any]:
    """AP of COCO records in which image i + 1 is `data.photos[i]` and category i + 1 is `classes[i]`."""
    true = [
        {
            "image_id": number,
            "category_id": classes.index(label.class_name) + 1,
            "segmentation": label.mask,
            "bbox": rle.toBbox(label.mask).tolist(),
            "area": float(rle.area(label.mask)),
            "iscrowd": int(label.crowd),
        }
        for number, photo in enumerate(data.photos, 1)
        for label in photo.labels
        if label.class_name in classes
    ]
    metrics: dict[str, Any] = {"images": len(data.photos), "instances": len(true)}
    per_class: dict[str, dict[str, float | None]] = {name: {} for name in classes}
    for kind, iou_type in (("box", "bbox"), ("mask", "segm")):
        with contextlib.redirect_stdout(io.StringIO()):
            evaluator = COCOeval(_as_coco(data, classes, true), _as_coco(data, classes, records), iou_type)
            evaluator.params.areaRng, evaluator.params.maxDets = evaluator.params.areaRng[:1], [100]
            evaluator.evaluate()
            evaluator.accumulate()
        precision = evaluator.eval["precision"][..., 0, 0]  # [IoU 0.5 to 0.95, recall, class]
        for key, part in ((f"{kind}_ap", precision), (f"{kind}_ap50", precision[0]), (f"{kind}_ap75", precision[5])):
            metrics[key] = _average(part)
            for index, name in enumerate(classes):
                per_class[name][key] = _average(part[..., index])
    return metrics | {"classes": per_class}


def evaluate(
    segment: Callable[[np.ndarray], Instances], classes: tuple[str, ...], data: coco.DataSet, *, progress: bool = False
) -> dict[str, Any]:
    check_classes(data, classes)
    records: Records = []
    for number, photo in enumerate(tqdm(data.photos, unit="photo", disable=None if progress else True), 1):
        records += coco.annotations(segment(read_photo(photo.path)), number, classes)
    return score_records(data, classes, records)
