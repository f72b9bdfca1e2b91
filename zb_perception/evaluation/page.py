"""The report of `zb eval`."""

from pathlib import Path
from typing import Any

import numpy as np

from zb_perception.evaluation import Evaluation
from zb_perception.evaluation.fault_crops import fault_crops
from zb_perception.evaluation.matches import RECALLS
from zb_perception.io.coco import box_mask
from zb_perception.io.images import read_small
from zb_perception.viz.colours import class_colour
from zb_perception.viz.labels import draw_labels
from zb_perception.viz.pages import picture_uri, write_page

_WORST, _SIDE_PX = 12, 720


def _compared(evaluation: Evaluation, index: int) -> dict[str, Any]:
    photo, matrix, classes = evaluation.data.photos[index], evaluation.confusions[index], evaluation.classes
    small, boxes = read_small(photo.path, _SIDE_PX).rgb, evaluation.kind == "box"
    true = [(None if label.crowd else label.class_name, label.mask, False) for label in photo.labels]
    found = [
        (classes[r["category_id"] - 1], box_mask(r["bbox"], photo.size_hw) if boxes else r["segmentation"], boxes)
        for r in evaluation.found[index + 1]
    ]
    return {
        "name": evaluation.metrics["per_image"][index]["image"],
        "missed": matrix[:, -1].sum(),
        "invented": matrix[-1].sum(),
        "confused": matrix[:-1, :-1].sum() - matrix.trace(),
        "truth": picture_uri(draw_labels(small, true, classes)),
        "prediction": picture_uri(draw_labels(small, found, classes)),
    }


def _polyline(precisions: np.ndarray) -> str:
    return " ".join(f"{100 * x:.0f},{100 - 100 * y:.1f}" for x, y in zip(RECALLS, precisions, strict=True))


def write_report(path: Path, evaluation: Evaluation, subject: str) -> None:
    """Write the HTML report of an evaluation. `subject` names the model or results file."""
    faults = np.array([matrix.sum() - matrix.trace() for matrix in evaluation.confusions])
    once = np.ones(len(faults), int)
    write_page(
        path,
        "evaluation.html",
        subject=subject,
        data=evaluation.data.path.name,
        generated=evaluation.data.generated,
        metrics=evaluation.metrics,
        kind=evaluation.kind,
        colours={name: "#" + bytes(class_colour(name, evaluation.classes)).hex() for name in evaluation.classes},
        curves={
            name: [_polyline(matches.precisions(once, level)) for level in (0, 5)]
            for name, matches in evaluation.matches.items()
            if matches.actual.any()
        },
        faults=int(faults.sum()),
        crops=fault_crops(evaluation),
        worst=[_compared(evaluation, i) for i in np.argsort(-faults, kind="stable")[:_WORST].tolist() if faults[i]],
    )
