"""The COCO sets that `zb data` reads and writes. Unlike those for training, they may hold bare boxes."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from zb_perception.classes import CLASSES
from zb_perception.errors import ZbError
from zb_perception.io import atomic, coco
from zb_training.labelling.export import Export
from zb_training.labelling.formats import coco as coco_format
from zb_training.labelling.sheets import IGNORE, Ledger, Shape, Sheet, box_corners

ANNOTATIONS = "annotations.json"


def read_set(path: Path, ledger: Ledger | None = None) -> list[Sheet]:
    """A COCO file, or the folder of one. With no ledger to list them in, its faults are errors."""
    path, faults = path / ANNOTATIONS if path.is_dir() else path, ledger or Ledger()
    path = path.parent.resolve() / path.name
    content = coco.read_json(path)
    try:
        sheets = list(coco_format.read(Export(path), path, content, faults))
    except ZbError as error:
        raise ZbError(f"{path}: {error}; `zb data import` makes one") from error
    if faults.skipped and not (ledger and sheets):
        raise ZbError(faults.first())
    if not sheets:
        raise ZbError(f"{path} lists no photo")
    return sheets


def flatten(shape: Shape, size_hw: tuple[int, int]) -> None:
    """Leave it one mask or one upright box, inside the photo."""
    if shape.is_box:
        assert shape.corners is not None
        corners = shape.corners.clip(0, size_hw[::-1])
        if np.ptp(corners, axis=0).min() < 1:
            raise ZbError("its box is empty, or outside the photo")
        shape.corners = box_corners(*corners.min(0), *np.ptp(corners, axis=0))
        if not (shape.crowd or shape.class_name == IGNORE):
            return
        shape.polygons = [shape.corners]
    if any(tuple(mask["size"]) != size_hw for mask in shape.masks):
        raise ZbError(f"its mask is not of the photo's size {size_hw[1]}x{size_hw[0]}")
    parts = shape.masks + ([coco.draw_polygons(shape.polygons, *size_hw)] if shape.polygons else [])
    shape.polygons, shape.masks, shape.corners = [], [parts[0] if len(parts) == 1 else rle.merge(parts)], None
    if not rle.area(shape.masks[0]):
        raise ZbError("it has no area, or is outside the photo")


def flatten_all(sheet: Sheet, ledger: Ledger) -> None:
    shapes, sheet.shapes = sheet.shapes, []
    for shape in shapes:
        with ledger.skipping(sheet.source, shape.where):
            flatten(shape, sheet.size_hw)
            sheet.shapes.append(shape)


def box_xywh(shape: Shape) -> list[float]:
    """Of a flat shape."""
    if shape.corners is not None:
        return [round(float(value), 2) for value in (*shape.corners[0], *(shape.corners[2] - shape.corners[0]))]
    return list(rle.toBbox(shape.masks[0]).tolist())


def classes_of(sheets: Sequence[Sheet]) -> tuple[str, ...]:
    """Those that have an instance, ours first. A model must not claim to know `retained` from a name alone."""
    found = dict.fromkeys(name for sheet in sheets for name in count_instances([sheet]))
    return (*(name for name in CLASSES if name in found), *(name for name in found if name not in CLASSES))


def count_instances(sheets: Sequence[Sheet]) -> Counter[str]:
    shapes = (shape for sheet in sheets for shape in sheet.shapes)
    return Counter(shape.class_name for shape in shapes if not shape.crowd and shape.class_name != IGNORE)


def _records(shape: Shape, classes: tuple[str, ...]) -> list[dict[str, Any]]:
    """COCO's crowd regions excuse detections of their own class alone, so one for any class is repeated."""
    box, ignored = box_xywh(shape), shape.class_name == IGNORE
    record = {
        "bbox": box,
        "area": round(box[2] * box[3], 2),
        "iscrowd": int(shape.crowd or ignored),
        "segmentation": [],
    }
    if not shape.is_box:
        counts = shape.masks[0]["counts"]
        mask = shape.masks[0] | {"counts": counts if isinstance(counts, str) else counts.decode()}
        record |= {"area": int(rle.area(mask)), "segmentation": mask}
    names = [shape.class_name] if shape.class_name in classes else classes
    return [{"category_id": classes.index(name) + 1} | record | shape.extra for name in names]


def write_set(path: Path, sheets: Sequence[Sheet], classes: tuple[str, ...], description: str) -> None:
    """Of flat shapes. `file_name` leads from the file to wherever each photo is."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    folder = path.parent.resolve()
    for number, sheet in enumerate(sheets, 1):
        file_name = os.path.relpath(sheet.photo.resolve(), folder)
        images.append({"id": number, "file_name": file_name, "height": sheet.size_hw[0], "width": sheet.size_hw[1]})
        images[-1] |= sheet.extra
        for record in (record for shape in sheet.shapes for record in _records(shape, classes)):
            annotations.append({"id": len(annotations) + 1, "image_id": number} | record)
    generated = all(sheet.extra.get("generated") for sheet in sheets)
    info = {"format_version": coco.FORMAT_VERSION, "description": description, "generated": generated}
    content = {"info": info, "categories": coco.categories(classes), "images": images, "annotations": annotations}
    atomic.write_bytes(path, json.dumps(content).encode())
