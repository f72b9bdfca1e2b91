"""COCO box and mask AP, by pycocotools."""

import contextlib
import io
from typing import Any

import numpy as np
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from zb_perception.evaluation.matches import Matches
from zb_perception.io import coco


def _as_coco(data: coco.DataSet, classes: tuple[str, ...], records: list[dict]) -> COCO:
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


def average_precision(
    data: coco.DataSet, classes: tuple[str, ...], records: list[dict], *, masks: bool
) -> tuple[dict[str, Any], dict[str, Matches]]:
    """Return `box_ap`, `mask_ap50` and so on, overall and under `classes`, and each class's matches.

    A figure is None where there is nothing to judge. Matches are by mask if `masks`, or else by box.
    """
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
    metrics: dict[str, Any] = {}
    per_class: dict[str, dict[str, float | None]] = {name: {} for name in classes}
    for kind, iou_type in (("box", "bbox"), ("mask", "segm")):
        precision = np.full((10, 1, len(classes)), -1.0)  # [IoU 0.5 to 0.95, recall, class]
        if masks or kind == "box":
            with contextlib.redirect_stdout(io.StringIO()):
                evaluator = COCOeval(_as_coco(data, classes, true), _as_coco(data, classes, records), iou_type)
                evaluator.params.areaRng, evaluator.params.maxDets = evaluator.params.areaRng[:1], [100]
                evaluator.evaluate()
                evaluator.accumulate()
            precision = evaluator.eval["precision"][..., 0, 0]
        for key, part in ((f"{kind}_ap", precision), (f"{kind}_ap50", precision[0]), (f"{kind}_ap75", precision[5])):
            metrics[key] = _average(part)
            for index, name in enumerate(classes):
                per_class[name][key] = _average(part[..., index])
    entries, photos = evaluator.evalImgs, len(data.photos)
    matches = {name: Matches.of(entries[i * photos : (i + 1) * photos]) for i, name in enumerate(classes)}
    return metrics | {"classes": per_class}, matches
