"""`zb data check`: what a set holds, what is wrong with it, and pictures of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle
from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.io.coco import box_mask
from zb_perception.io.images import read_small, write_photo
from zb_perception.viz.colours import IGNORED, class_colour, draw_legend
from zb_perception.viz.labels import draw_labels
from zb_training.labelling import names, near_duplicates
from zb_training.labelling.annotations import AnnotatedImage, ImportLog, Shape
from zb_training.labelling.data_sets import (
    box_xywh,
    check_photo_size,
    classes_of,
    count_instances,
    flatten_all,
    read_set,
)
from zb_training.labelling.grouping import groups_of

_SAME_IOU = 0.9
_TILE_PX, _COLUMNS, _MAX_TILES, _LEGEND_PX = 400, 5, 40, 28


def _mask(shape: Shape, size_hw: tuple[int, int]) -> Any:
    return shape.masks[0] if shape.masks else box_mask(box_xywh(shape), size_hw)


def _check(annotated: AnnotatedImage, log: ImportLog) -> None:
    check_photo_size(annotated)
    flatten_all(annotated, log)
    if len(shapes := [shape for shape in annotated.shapes if not shape.crowd]) > 1:
        masks = [_mask(shape, annotated.size_hw) for shape in shapes]
        overlaps = np.triu(rle.iou(masks, masks, [0] * len(masks)), 1)
        for second in np.flatnonzero(overlaps.max(0) > _SAME_IOU):
            first = shapes[overlaps[:, second].argmax()]
            reason = f"a duplicate of {first.where} ({first.class_name}) on {annotated.name}"
            log.skip(annotated.source, f"{shapes[second].where} ({shapes[second].class_name})", reason)


def _contact_sheet(annotated_images: Sequence[AnnotatedImage], classes: tuple[str, ...]) -> np.ndarray:
    """Draw up to 40 photos, spread evenly over the set, with their labels and a legend."""
    chosen = annotated_images[:: -(-len(annotated_images) // _MAX_TILES)]
    page = np.full((-(-len(chosen) // _COLUMNS), _TILE_PX, _COLUMNS, _TILE_PX, 3), 32, np.uint8)
    for number, annotated in enumerate(chosen):
        labels = [
            (s.class_name if s.class_name in classes and not s.crowd else None, _mask(s, annotated.size_hw), s.is_box)
            for s in annotated.shapes
        ]
        tile = draw_labels(read_small(annotated.photo, _TILE_PX - 4).rgb, labels, classes)
        caption = annotated.name.name[-40:].encode("ascii", "replace").decode()
        for colour, thickness in (((0, 0, 0), 3), ((255, 255, 255), 1)):
            cv2.putText(tile, caption, (4, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, thickness, cv2.LINE_AA)
        page[number // _COLUMNS, : tile.shape[0], number % _COLUMNS, : tile.shape[1]] = tile
    sheet = cv2.copyMakeBorder(page.reshape(-1, _COLUMNS * _TILE_PX, 3), 0, _LEGEND_PX, 0, 0, cv2.BORDER_CONSTANT)
    draw_legend(sheet, {name: class_colour(name, classes) for name in classes} | {"ignored": IGNORED})
    return sheet


def _object_sizes(annotated_images: Sequence[AnnotatedImage]) -> dict[str, dict[str, float]]:
    """Return each class's smallest, median and largest object, as the side in pixels of a square of the same area."""
    sides = defaultdict(list)
    for annotated in annotated_images:
        for shape in annotated.shapes:
            if not shape.crowd:
                sides[shape.class_name].append(float(rle.area(_mask(shape, annotated.size_hw))) ** 0.5)
    keys = "least", "median", "most"
    return {n: dict(zip(keys, np.percentile(v, [0, 50, 100]).round(1).tolist(), strict=True)) for n, v in sides.items()}


def check(source: Path, contact_sheet: Path) -> dict[str, Any]:
    """Check a set and draw its contact sheet. `problems` would spoil a training, and `warnings` may be intended."""
    log, annotated_images, features, seen = ImportLog(), [], [], set[Path]()
    for annotated in tqdm(read_set(source, log), unit="photo", disable=None):
        with log.skipping(annotated.photo, "the photo"):
            if annotated.photo in seen:
                raise ZbError("the set lists it twice; `zb data import` keeps one")
            seen.add(annotated.photo)
            own = near_duplicates.Features.of(annotated.photo)
            _check(annotated, log)
            annotated_images.append(annotated)
            features.append(own)
    if not annotated_images:
        raise ZbError(f"no photo is sound: {log.first()}")
    pairs = list(near_duplicates.duplicate_pairs(features))
    classes, shapes = (
        classes_of(annotated_images),
        [shape for annotated in annotated_images for shape in annotated.shapes],
    )
    write_photo(contact_sheet, _contact_sheet(annotated_images, classes))
    sizes = Counter(f"{annotated.size_hw[1]}x{annotated.size_hw[0]}" for annotated in annotated_images)
    return {
        "photos": len(annotated_images),
        "photo_sizes": dict(sizes.most_common(10)),
        "instances": dict(count_instances(annotated_images)),
        "object_sizes_px": _object_sizes(annotated_images),
        "boxes_without_mask": sum(shape.is_box for shape in shapes),
        "model_labelled": sum("model_labelled" in shape.extra for shape in shapes),
        "contact_sheet": str(contact_sheet),
        "photos_without_labels": [str(annotated.name) for annotated in annotated_images if not annotated.shapes],
        "near_duplicates": [
            [str(annotated_images[i].name) for i in g] for g in groups_of(len(annotated_images), pairs) if len(g) > 1
        ],
        "warnings": names.near_miss_warnings(classes),
        "notes": {text: list(files) for text, files in log.notes.items()},
        "problems": log.skipped,
    }
