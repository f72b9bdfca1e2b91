"""Holes: shapes of the class `_background_`, which Labelme and ISAT draw on top of an object."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from pycocotools import mask as rle

from zb_perception.io.coco_records import BACKGROUND
from zb_training.labelling.annotations import AnnotatedImage, ImportLog, Shape

_INSIDE = 0.9
"""The share of a shape that must lie in another to count as inside it."""


def one_by_one(shapes: Iterable[Shape]) -> Iterator[Shape]:
    """Yield the shapes, with each hole on its own. ISAT's COCO export puts all of a photo's holes in one annotation."""
    for shape in shapes:
        if shape.class_name in BACKGROUND and len(shape.polygons) > 1:
            yield from (replace(shape, polygons=[polygon]) for polygon in shape.polygons)
        else:
            yield shape


def cut_out(annotated: AnnotatedImage, log: ImportLog) -> None:
    """Remove the holes from an image's flattened shapes, and cut each from the objects under it or around it.

    An object that lies inside a hole shows through it, and stays whole.
    """
    shapes = annotated.shapes
    holes = [number for number, shape in enumerate(shapes) if shape.class_name in BACKGROUND]
    objects = [number for number, shape in enumerate(shapes) if shape.masks and shape.class_name not in BACKGROUND]
    cut = np.zeros((len(objects), len(holes)), bool)
    if cut.size:
        own, others = ([shapes[number].masks[0] for number in numbers] for numbers in (objects, holes))
        # Against a crowd, pycocotools gives the share of the first mask that is covered.
        covered, surrounded = rle.iou(own, others, [1] * len(others)), rle.iou(others, own, [1] * len(own)).T
        cut = (covered > 0) & (covered < _INSIDE) & (np.less.outer(objects, holes) | (surrounded >= _INSIDE))
        for number, mask, row in zip(objects, own, cut, strict=True):
            if row.any():
                removed = rle.decode(rle.merge([others[index] for index in np.flatnonzero(row)]))
                shapes[number].masks = [rle.encode(np.asfortranarray(rle.decode(mask) > removed, np.uint8))]
                log.note(annotated.source, "background shapes were cut out of their objects, as holes")
    for number, used in zip(holes, cut.any(0), strict=True):
        if not used:
            log.skip(annotated.source, shapes[number].where, "it marks background, and is a hole in no mask")
    annotated.shapes = [shape for shape in shapes if shape.class_name not in BACKGROUND]
