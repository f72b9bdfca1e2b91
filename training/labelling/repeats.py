"""Photos that are labelled more than once, as when a converter leaves its output beside the original."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pycocotools import mask as rle

from zb_training.labelling.annotations import IGNORE, AnnotatedImage, ImportLog, Shape
from zb_training.labelling.data_sets import box_xywh

_SAME_OBJECT = 0.8
"""The share of one object's box that must lie in the other's. A converter may have split an object into its parts."""


def _objects(annotated: AnnotatedImage) -> list[Shape]:
    return [shape for shape in annotated.shapes if not shape.crowd and shape.class_name != IGNORE]


def _agree(a: AnnotatedImage, b: AnnotatedImage) -> bool:
    """Return whether each object of either has its like in the other. A bare class number is like any class."""
    own, others = _objects(a), _objects(b)
    if not (own and others):
        return True
    boxes, other_boxes = (np.array([box_xywh(shape) for shape in shapes], float) for shapes in (own, others))
    shares = np.maximum(rle.iou(boxes, other_boxes, [1] * len(others)), rle.iou(other_boxes, boxes, [1] * len(own)).T)
    names, other_names = (np.array([shape.class_name for shape in shapes]) for shapes in (own, others))
    alike = (names[:, None] == other_names) | np.char.isdecimal(names)[:, None] | np.char.isdecimal(other_names)
    same = alike & (shares >= _SAME_OBJECT)
    return bool(same.any(0).all() and same.any(1).all())


def _richness(annotated: AnnotatedImage) -> tuple[int, ...]:
    """Rank labels: any before none, masks before boxes, and YOLO's text, which holds least, last."""
    objects = _objects(annotated)
    is_json = annotated.source.suffix.lower() == ".json"
    return bool(objects), not any(shape.is_box for shape in objects), is_json, len(annotated.shapes)


def once_each(annotated_images: Sequence[AnnotatedImage], log: ImportLog) -> list[AnnotatedImage]:
    """Return one image for each photo. A photo whose labels disagree with each other is listed and left out."""
    versions, kept = defaultdict(list), []
    for annotated in annotated_images:
        versions[(annotated.original or annotated.photo).resolve()].append(annotated)
    for photo, group in versions.items():
        best = max(group, key=_richness)
        others = [annotated for annotated in group if annotated is not best]
        if rival := next((other for other in others if not _agree(best, other)), None):
            files = " and ".join(dict.fromkeys(str(annotated.source) for annotated in (best, rival)))
            log.skip(photo, "its labels", f"it is labelled twice, with other objects, in {files}; keep one")
            continue
        kept.append(best)
        for other in others:
            log.note(photo, "it is labelled twice; the fuller labels were taken")
            log.skip(other.source, f"{other.name} and its {len(other.shapes)} shapes", f"{best.source} labels it too")
    return kept
