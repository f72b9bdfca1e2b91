"""COCO as CVAT, Roboflow, supervision and Label Studio write it, with masks or boxes."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from zb_perception.errors import ZbError
from zb_perception.io.coco import to_rle
from zb_perception.io.coco_records import UNFINISHED, Annotation, Category, Coordinate, File, Id, Image, Record
from zb_perception.io.images import check_size, photo_size, read_small
from zb_perception.io.pairing import Pairing
from zb_perception.io.photo_references import PhotoReference
from zb_training.labelling.annotations import AnnotatedImage, ImportLog, Shape, box_corners, check_count, outline
from zb_training.labelling.formats.labels import Labels, photo_of
from zb_training.labelling.formats.options import Options
from zb_training.labelling.label_export import LabelExport


class _Owner(Record):
    image_id: Id


class _Box(Record):
    bbox: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    rotation: float
    """CVAT's: degrees clockwise about the centre. Its `bbox` is that of the box before it was turned."""

    def corners(self) -> np.ndarray:
        corners = box_corners(*self.bbox)
        centre = corners.mean(0)
        return centre + (corners - centre) @ cv2.getRotationMatrix2D((0, 0), self.rotation, 1)[:, :2]


def _shape(where: str, record: Any, categories: dict[str, Category]) -> Shape:
    annotation = Annotation.parse(record, source="malformed")
    if (category := categories.get(annotation.category_id)) is None:
        raise ZbError(f"the file lists no category {annotation.category_id}")
    marks = {"unclassed": annotation.unclassed, "model_labelled": annotation.is_model_labelled}
    extra = {key: True for key, value in marks.items() if value}
    shape = Shape(where, category.name, crowd=annotation.is_crowd(category), extra=extra)
    drawn = annotation.segmentation
    if isinstance(drawn, list) and any(drawn):
        if any(len(polygon) % 2 for polygon in drawn):
            raise ZbError("a polygon has an odd number of coordinates")
        shape.polygons = [np.reshape(polygon, (-1, 2)) for polygon in drawn if len(polygon) >= 6] or [outline([])]
    elif drawn and not isinstance(drawn, list):
        # A mask states its own size, which is checked against the photo's later.
        check_size(*drawn.size)
        shape.masks = [to_rle(drawn, *drawn.size)]
    elif annotation.bbox:
        box = {"bbox": annotation.bbox, "rotation": annotation.attribute("rotation") or 0}
        shape.corners = _Box.parse(box, source="malformed").corners()
    else:
        raise ZbError("it has neither a mask nor a box")
    return shape


def _extra(file: File, image: Image) -> dict[str, Any]:
    """Return the keys of an image's record that a split or a training needs."""
    extra = {key: value for key in ("tree", "taken") if isinstance(value := getattr(image, key), str | int | float)}
    if file.facts.get("generated") is True or image.generated is True:
        extra["generated"] = True
    if "seed" in file.facts and "tree" in extra:
        extra["tree"] = f"seed{file.facts['seed']}_tree{extra['tree']}"
    return extra


def _undo_stretch(annotated: AnnotatedImage) -> None:
    """Label Studio shows a photo upright, but scales its polygons, and not its boxes, by the size before the turn."""
    if annotated.size_hw != (upright_hw := photo_size(annotated.photo)) and annotated.size_hw == upright_hw[::-1]:
        if read_small(annotated.photo, 8).orientation == 1:
            return
        for shape in annotated.shapes:
            shape.polygons = [points / annotated.size_hw[::-1] * upright_hw[::-1] for points in shape.polygons]
        annotated.size_hw = upright_hw


def read(export: LabelExport, path: Path, content: Any, options: Options, log: ImportLog) -> Iterator[Labels]:
    """Yield the labels of each image in a COCO file's `content`."""
    file = File.parse(content, source="not a COCO data set")
    categories, ids, records = file.categories_by_id(), {image.id for image in file.images}, defaultdict(list)
    for number, record in enumerate(file.annotations, 1):
        with log.skipping(path, f"annotation {number}"):
            if (owner := _Owner.parse(record, source="malformed").image_id) not in ids:
                raise ZbError(f"the file lists no image {owner}")
            records[owner].append((f"annotation {number}", record))

    def place(image: Image, pairing: Pairing) -> AnnotatedImage:
        photo, own = photo_of(pairing), records[image.id]
        if not own and file.is_from_label_studio and not options.keep_unlabelled:
            raise ZbError(f"{UNFINISHED}; if it shows nothing to label, add --keep-unlabelled")
        check_count(own)
        size_hw = image.size_hw or photo_size(photo)
        annotated = AnnotatedImage(path, photo, export.name_of(photo), size_hw, [], _extra(file, image))
        annotated.shown_upright = file.is_from_label_studio or file.is_stored
        for where, record in own:
            with log.skipping(path, where):
                annotated.shapes.append(_shape(where, record, categories))
        if file.is_from_label_studio:
            _undo_stretch(annotated)
        return annotated.check_not_emptied(own)

    for image in file.images:
        reference = PhotoReference(path, image.file_name, exact=file.is_stored)
        yield Labels(reference, f"{image.file_name} and its {len(records[image.id])} shapes", partial(place, image))
