"""A close-up of each miss, false find and wrong class, for the report."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from zb_perception.evaluation import Evaluation
from zb_perception.evaluation.counts import Case
from zb_perception.io.coco import Rle, box_mask, decode_mask
from zb_perception.io.images import read_photo
from zb_perception.viz.colours import class_colour
from zb_perception.viz.pages import picture_uri

MAX_CROPS = 1000
_SIDE_PX, _MIN_VIEW_PX, _MARGIN = 176, 48, 0.2


def close_up(rgb: np.ndarray, mask: Rle, colour: tuple[int, int, int]) -> np.ndarray:
    """Return a square picture of a mask's surroundings, with its outline."""
    x, y, width, height = rle.toBbox(mask)
    view = max((1 + 2 * _MARGIN) * max(width, height), _MIN_VIEW_PX)
    corner = np.array([x + width / 2, y + height / 2]) - view / 2
    # The view slides back into the photo where it can.
    left, top = corner.clip(0, np.maximum(np.array(rgb.shape[1::-1]) - view, 0)).astype(int).tolist()
    part, scale = rgb[top : top + int(view), left : left + int(view)], _SIDE_PX / view
    size = [max(round(length * scale), 1) for length in part.shape[1::-1]]
    picture = cv2.resize(part, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    if (crop := decode_mask(mask)).pixels.size:
        contours = cv2.findContours(crop.pixels.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        points = [
            ((c + np.array([crop.x - left, crop.y - top]) + 0.5) * scale * 16 - 8).astype(np.int32) for c in contours
        ]
        cv2.polylines(picture, points, True, colour, 1, cv2.LINE_AA, shift=4)
    return picture


def _crops(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    classes = evaluation.classes
    for photo, name, cases in zip(evaluation.data.photos, evaluation.data.names(), evaluation.cases, strict=True):
        faults: list[Case] = [case for case in cases if case.true != case.predicted]
        rgb = read_photo(photo.path) if faults else np.empty(0)
        for case in faults:
            record = case.record or {}
            mask = (
                case.label.mask if case.label else record.get("segmentation") or box_mask(record["bbox"], photo.size_hw)
            )
            colour = class_colour(str(case.true or case.predicted), classes)
            values = {"photo": name, "true": case.true, "predicted": case.predicted, "score": record.get("score")}
            yield values | {"picture": picture_uri(close_up(rgb, mask, colour))}


def fault_crops(evaluation: Evaluation) -> dict[str, list[dict[str, Any]]]:
    """Return the first `MAX_CROPS` faults under their kinds, each with its photo's name, its classes and a picture."""
    kinds: dict[str, list[dict[str, Any]]] = {"Missed": [], "False finds": [], "Wrong class": []}
    for crop in islice(_crops(evaluation), MAX_CROPS):
        kinds["Missed" if not crop["predicted"] else "Wrong class" if crop["true"] else "False finds"].append(crop)
    return kinds
