"""The COCO sets that `zb data` reads and writes. Unlike those for training, they may hold bare boxes."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from zb_perception.classes import CLASSES
from zb_perception.errors import ZbError
from zb_perception.io import coco
from zb_perception.io.coco_records import BACKGROUND, UNFINISHED
from zb_perception.io.coco_writer import CocoWriter
from zb_perception.io.images import photo_size
from zb_training.labelling import holes
from zb_training.labelling.annotations import IGNORE, AnnotatedImage, ImportLog, Shape, box_corners
from zb_training.labelling.formats import coco as coco_format
from zb_training.labelling.formats.labels import put_on_photos
from zb_training.labelling.formats.options import Options
from zb_training.labelling.label_export import LabelExport

ANNOTATIONS = "annotations.json"
_log = logging.getLogger(__name__)


def read_set(path: Path, log: ImportLog | None = None) -> list[AnnotatedImage]:
    """Read a COCO file, or the folder of one. Faults go into `log`, or with none they raise `ZbError`."""
    path, faults = path / ANNOTATIONS if path.is_dir() else path, log or ImportLog()
    path = path.parent.resolve() / path.name
    content, export = coco.read_json(path), LabelExport(path)
    try:
        found = list(coco_format.read(export, path, content, Options(), faults))
    except ZbError as error:
        raise ZbError(f"{path}: {error}; `zb data import` makes one") from error
    annotated_images = put_on_photos(export, found, faults)[0]
    if unfinished := [fault for fault in faults.skipped if fault["reason"].startswith(UNFINISHED)]:
        _log.warning("%s: each of %d photos is left out, since %s", path, len(unfinished), UNFINISHED)
        faults.skipped = [fault for fault in faults.skipped if not fault["reason"].startswith(UNFINISHED)]
    if faults.skipped and not (log and annotated_images):
        raise ZbError(faults.first())
    if not annotated_images:
        raise ZbError(f"{path} lists no photo")
    return annotated_images


def check_photo_size(annotated: AnnotatedImage) -> None:
    """Raise `ZbError` unless an image's labels are for the size of its upright photo."""
    if (size_hw := photo_size(annotated.photo)) != annotated.size_hw:
        height, width = annotated.size_hw
        raise ZbError(f"it is {size_hw[1]}x{size_hw[0]}, but its labels are for {width}x{height}")


def flatten(shape: Shape, size_hw: tuple[int, int]) -> None:
    """Reduce a shape, in place, to one mask or one upright box inside the photo. Raise `ZbError` if nothing is left."""
    if shape.is_box:
        assert shape.corners is not None
        corners = shape.corners.clip(0, size_hw[::-1])
        if np.ptp(corners, axis=0).min() < 1:
            raise ZbError("its box is empty, or outside the photo")
        shape.corners = box_corners(*corners.min(0), *np.ptp(corners, axis=0))
        if not (shape.crowd or shape.class_name in (IGNORE, *BACKGROUND)):
            return
        shape.polygons = [shape.corners]
    if any(tuple(mask["size"]) != size_hw for mask in shape.masks):
        raise ZbError(f"its mask is not of the photo's size {size_hw[1]}x{size_hw[0]}")
    parts = shape.masks + ([coco.draw_polygons(shape.polygons, *size_hw)] if shape.polygons else [])
    shape.polygons, shape.masks, shape.corners = [], [parts[0] if len(parts) == 1 else rle.merge(parts)], None
    if not rle.area(shape.masks[0]):
        raise ZbError("it has no area, or is outside the photo")


def flatten_all(annotated: AnnotatedImage, log: ImportLog) -> None:
    """Flatten an image's shapes and cut out its holes. Move the shapes that fail to `log`."""
    shapes, annotated.shapes = list(holes.one_by_one(annotated.shapes)), []
    for shape in shapes:
        with log.skipping(annotated.source, shape.where):
            flatten(shape, annotated.size_hw)
            annotated.shapes.append(shape)
    holes.cut_out(annotated, log)


def box_xywh(shape: Shape) -> list[float]:
    """Return a flattened shape's box as x, y, width and height in pixels."""
    if shape.corners is not None:
        return [round(float(value), 2) for value in (*shape.corners[0], *(shape.corners[2] - shape.corners[0]))]
    return list(rle.toBbox(shape.masks[0]).tolist())


def classes_of(annotated_images: Sequence[AnnotatedImage]) -> tuple[str, ...]:
    """Return the classes that have an instance, ours first. A model must not claim `retained` from a name alone."""
    found = dict.fromkeys(name for annotated in annotated_images for name in count_instances([annotated]))
    return (*(name for name in CLASSES if name in found), *(name for name in found if name not in CLASSES))


def count_instances(annotated_images: Sequence[AnnotatedImage]) -> Counter[str]:
    """Count the objects of each class, without crowd and ignored regions."""
    shapes = (shape for annotated in annotated_images for shape in annotated.shapes)
    return Counter(shape.class_name for shape in shapes if not shape.crowd and shape.class_name != IGNORE)


def _records(shape: Shape, classes: tuple[str, ...]) -> list[dict[str, Any]]:
    """Return a shape's COCO annotations. An ignored region is repeated as a crowd of every class."""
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


def write_set(
    path: Path, annotated_images: Sequence[AnnotatedImage], classes: tuple[str, ...], description: str
) -> None:
    """Write images with flattened shapes as a COCO file. Each `file_name` is relative to that file."""
    writer, folder = CocoWriter(classes), path.parent.resolve()
    for annotated in annotated_images:
        height, width = annotated.size_hw
        image = {"file_name": os.path.relpath(annotated.photo.resolve(), folder), "height": height, "width": width}
        writer.add(
            image | annotated.extra, (record for shape in annotated.shapes for record in _records(shape, classes))
        )
    generated = all(annotated.extra.get("generated") for annotated in annotated_images)
    writer.write(path, coco.FORMAT_VERSION, {"description": description, "generated": generated})
