"""Labelme's files, one a photo: read, and written for people to correct."""

import base64
import re
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.geometry.vectors import unit
from zb_perception.instances import MaskCrop
from zb_perception.io import coco
from zb_perception.io.coco_masks import MAX_POLYGONS
from zb_perception.io.coco_records import BACKGROUND, Id, Record
from zb_perception.io.images import check_size, decode_image, photo_format, photo_size
from zb_perception.io.pairing import Pairing
from zb_perception.io.photo_references import PhotoReference
from zb_training.labelling.annotations import (
    CIRCLE,
    IGNORE,
    AnnotatedImage,
    ImportLog,
    Points,
    Shape,
    box_corners,
    check_count,
    outline,
)
from zb_training.labelling.formats.labels import Labels, photo_of
from zb_training.labelling.formats.options import Options
from zb_training.labelling.label_export import LabelExport
from zb_training.labelling.outlines import polygons_of

_LABELME_LINE_PX = 10
_STATED_WIDTH = re.compile(r"width\s*[=:]?\s*(\d{1,4}(?:\.\d+)?)", re.IGNORECASE)
_MARK = "model_labelled"


class _File(Record):
    shapes: list[Any]
    imagePath: str | None = None
    imageData: str | None = None
    imageHeight: int | None = None
    imageWidth: int | None = None


class _Shape(Record):
    label: str
    points: Points
    shape_type: str | None = None
    group_id: Id | None = None
    description: str | None = None
    flags: dict[str, Any] | None = None
    mask: str | None = None
    score: Any = None


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text.rpartition(",")[2])
    except ValueError as error:
        raise ZbError("its embedded image is damaged") from error


def _stroke(points: np.ndarray, width: float) -> list[np.ndarray]:
    """Return polygons that draw a line `width` pixels wide: a band along each segment, and a disc at each bend."""
    sides = unit(np.diff(points, axis=0))[:, ::-1] * (-width / 2, width / 2)
    bands = np.stack([points[:-1] + sides, points[1:] + sides, points[1:] - sides, points[:-1] - sides], 1)
    return [*bands, *(bend + width / 2 * CIRCLE for bend in points[1:-1])]


def _pasted(text: str, corner: np.ndarray, size_hw: tuple[int, int]) -> coco.Rle:
    pixels, (x, y) = decode_image(_decoded(text)).max(2) > 0, corner.astype(int).tolist()
    pixels = pixels[max(-y, 0) : max(size_hw[0] - y, 0), max(-x, 0) : max(size_hw[1] - x, 0)]
    if not pixels.size:
        raise ZbError("it lies outside the photo")
    return coco.encode_mask(MaskCrop(pixels, max(x, 0), max(y, 0)), size_hw)


def _add(shape: Shape, drawn: _Shape, annotated: AnnotatedImage, options: Options, log: ImportLog) -> None:
    kind, points = drawn.shape_type or "polygon", np.array(drawn.points, float).reshape(-1, 2)
    if kind == "point" or len(points) < 2:
        raise ZbError("a point has no area")
    if kind == "polygon":
        shape.polygons.append(outline(points))
    elif kind in ("rectangle", "oriented_rectangle", "rotation"):
        corners = points if len(points) > 2 else box_corners(*points[0], *np.diff(points, axis=0)[0])
        if shape.class_name in (IGNORE, *BACKGROUND):
            shape.polygons.append(corners)
        else:
            shape.corners = corners if shape.corners is None else np.vstack([shape.corners, corners])
    elif kind == "circle":
        shape.polygons.append(points[0] + np.linalg.norm(points[1] - points[0]) * CIRCLE)
    elif kind in ("line", "linestrip"):
        if len(shape.polygons) + 2 * len(points) > MAX_POLYGONS:
            raise ZbError(f"its lines have more than the limit of {MAX_POLYGONS // 2} points")
        stated = _STATED_WIDTH.search(drawn.description or "")
        if not (width := float(stated[1]) if stated else options.line_width):
            log.note(annotated.source, f"a line with no width was drawn {_LABELME_LINE_PX} px wide; see --line-width")
        shape.polygons += _stroke(points, width or _LABELME_LINE_PX)
    elif kind == "mask" and drawn.mask:
        shape.masks.append(_pasted(drawn.mask, points.min(0), annotated.size_hw))
    else:
        raise ZbError(f"a shape of the type {kind[:40]!r} is not read")
    # X-AnyLabeling keeps a model's score.
    if (drawn.flags or {}).get(_MARK) or isinstance(drawn.score, float):
        shape.extra[_MARK] = True


def _embedded(export: LabelExport, text: str) -> Path:
    """Write an embedded image into the export's scratch folder."""
    assert export.scratch is not None
    data = _decoded(text)
    photo = export.scratch / f"{uuid.uuid4().hex}{photo_format(data)}"
    photo.write_bytes(data)
    return photo


def _add_shapes(annotated: AnnotatedImage, records: list[Any], options: Options, log: ImportLog) -> None:
    objects: dict[object, Shape] = {}
    for number, record in enumerate(records, 1):
        with log.skipping(annotated.source, f"shape {number}"):
            drawn = _Shape.parse(record, source="malformed")
            label = drawn.label.strip()
            key = number if drawn.group_id is None or label in BACKGROUND else (label.casefold(), drawn.group_id)
            shape = objects.get(key) or Shape(f"shape {number}", label)
            _add(shape, drawn, annotated, options, log)
            if key in objects:
                log.note(annotated.source, "shapes with one label and one group_id were merged into one object")
            objects[key] = shape
    annotated.shapes = list(objects.values())


def read(export: LabelExport, path: Path, content: Any, options: Options, log: ImportLog) -> Labels:
    """Read the `content` of one Labelme file. An embedded image is preferred, since that is what Labelme shows."""
    file = _File.parse(content, source="not a Labelme file")
    check_count(records := file.shapes)
    embedded = _embedded(export, file.imageData) if file.imageData else None
    stated_hw = (file.imageHeight, file.imageWidth) if file.imageHeight and file.imageWidth else None
    reference = PhotoReference(path, file.imagePath or path.name, one_photo=True, any_suffix=not file.imagePath)

    def place(pairing: Pairing) -> AnnotatedImage:
        photo = embedded or photo_of(pairing)
        name = export.name_of(pairing.photo or path.parent / (reference.path.name.strip(".") or path.name))
        check_size(*(size_hw := stated_hw or photo_size(photo)))
        annotated = AnnotatedImage(path, photo, name.with_suffix(photo.suffix), size_hw, [], shown_upright=not embedded)
        _add_shapes(annotated, records, options, log)
        return annotated.check_not_emptied(records)

    return Labels(reference, f"its {len(records)} shapes", place)


def content(photo_name: str, size_hw: tuple[int, int], objects: list[tuple[str, MaskCrop, str]]) -> dict[str, Any]:
    """Return a Labelme file's content. Each object is a class, a mask, and the model that drew it, if one did."""
    shapes = []
    for number, (class_name, crop, drawn_by) in enumerate(objects, 1):
        polygons = polygons_of(crop) if drawn_by else polygons_of(crop, vertices=np.inf)
        common = {"label": class_name, "group_id": number if len(polygons) > 1 else None, "shape_type": "polygon"}
        mark = {"description": drawn_by and f"model-labelled: {drawn_by}", "flags": {_MARK: True} if drawn_by else {}}
        shapes += [common | mark | {"points": polygon.tolist(), "mask": None} for polygon in polygons]
    photo = {"imagePath": photo_name, "imageData": None, "imageHeight": size_hw[0], "imageWidth": size_hw[1]}
    return {"version": "5.5.0", "flags": {}, "shapes": shapes} | photo
