"""Label Studio's JSON and JSON-MIN exports. Coordinates are percentages of the photo."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any
from urllib.parse import unquote

import cv2
import numpy as np
from pydantic import Field

from zb_perception.errors import ZbError
from zb_perception.io.coco_records import BACKGROUND, Record
from zb_perception.io.images import PHOTO_SUFFIXES, UNREAD_SUFFIXES, check_size, photo_size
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
from zb_training.labelling.formats.brush import decode_brush
from zb_training.labelling.formats.labels import Labels, photo_of
from zb_training.labelling.label_export import LabelExport

_SUFFIXES = PHOTO_SUFFIXES | UNREAD_SUFFIXES
_NO_PHOTOS = ". Label Studio's JSON holds no photos: copy them from its media/upload folder to beside the file"
_Percent = Annotated[float, Field(ge=-1000, le=1000)]


class _Result(Record):
    id: str | None = None
    origin: str | None = None
    original_width: int | None = None
    original_height: int | None = None
    value: dict[str, Any] = {}  # noqa: RUF012


class _Annotation(Record):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(Record):
    data: dict[str, Any]
    file_upload: str | None = None
    annotations: list[_Annotation] = []  # noqa: RUF012


class _Region(Record):
    points: Points | None = None
    rle: list[Annotated[int, Field(ge=0, le=255)]] | None = None
    x: _Percent = 0
    y: _Percent = 0
    width: _Percent | None = None
    height: _Percent | None = None
    radiusX: _Percent | None = None
    radiusY: _Percent | None = None
    rotation: float = 0


def recognises(content: Any) -> bool:
    """Return whether a JSON file's `content` is a Label Studio export."""
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and bool({"data", "annotation_id", "annotator"} & first.keys())


def _in_full(tasks: list[Any]) -> dict[int, Any]:
    """Number an export's tasks. Those of JSON-MIN, which has a row for each annotation, get the full form."""
    full, numbers = {}, dict[object, int]()
    for number, task in enumerate(tasks, 1):
        if not isinstance(task, dict) or "data" in task:
            full[number] = task
            continue
        regions = [item for value in task.values() if isinstance(value, list) for item in value]
        results = [region | {"value": region} for region in regions if isinstance(region, dict)]
        first = numbers.setdefault((str(task.get("id", number)), *_photo_names(task)), number)
        annotations = full.setdefault(first, {"data": task, "annotations": []})["annotations"]
        annotations += [{"result": results, "updated_at": task.get("updated_at")}] * ("annotation_id" in task)
    return full


def _photo_names(data: dict[str, Any]) -> list[str]:
    """Return the paths of the photos among a task's data, which are URLs or paths."""
    texts = (item for value in data.values() for item in (value if isinstance(value, list) else [value]))
    names = (unquote(text.rpartition("?d=")[2].partition("?")[0]) for text in texts if isinstance(text, str))
    paths = [name for name in dict.fromkeys(names) if PureWindowsPath(name).suffix.lower() in _SUFFIXES][:8]
    # A column beside the URL may repeat the photo's bare name.
    return [name for name in paths if not any(other.endswith((f"/{name}", f"-{name}")) for other in paths)]


def _shape(where: str, results: list[_Result], size_hw: tuple[int, int]) -> Shape:
    """Build one shape from the results that share an id, since its geometry and its label may stand in two."""
    value = {key: content for result in results for key, content in result.value.items()}
    labels = [names for key, names in value.items() if key.endswith("labels") and isinstance(names, list) and names]
    if not labels or len(labels[0]) > 1:
        raise ZbError("it has several labels" if labels else "it is no labelled region")
    region, scale = _Region.parse(value, source="malformed"), np.array(size_hw[::-1]) / 100
    shape, turn = Shape(where, str(labels[0][0])), cv2.getRotationMatrix2D((0, 0), region.rotation, 1)[:, :2]
    origin = scale * (region.x, region.y)
    if region.points is not None:
        shape.polygons = [outline(region.points) * scale]
    elif region.rle is not None:
        shape.masks = [decode_brush(bytes(region.rle), size_hw)]
    elif region.radiusX is not None and region.radiusY is not None:
        shape.polygons = [origin + (CIRCLE * scale * (region.radiusX, region.radiusY)) @ turn]
    elif region.width is not None and region.height is not None:
        shape.corners = origin + (box_corners(0, 0, region.width, region.height) * scale) @ turn
        shape.polygons = [shape.corners] * (shape.class_name in (IGNORE, *BACKGROUND))
    else:
        raise ZbError("it is no polygon, brush, ellipse or rectangle")
    if any((result.origin or "").startswith("prediction") for result in results):
        shape.extra["model_labelled"] = True
    return shape


def _place(
    export: LabelExport, path: Path, where: str, task: _Task, log: ImportLog, pairing: Pairing
) -> AnnotatedImage:
    photo = photo_of(pairing, _NO_PHOTOS)
    done = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    done.sort(key=lambda annotation: (annotation.ground_truth, annotation.updated_at or ""))
    if not done:
        raise ZbError("nobody has labelled it yet, or it was skipped")
    for other in done[:-1]:
        log.skip(path, f"{where}, {len(other.result)} shapes", "the task has a later or a ground-truth annotation")
    check_count(done[-1].result)
    sizes = [(r.original_height, r.original_width) for r in done[-1].result if r.original_height and r.original_width]
    size_hw = sizes[0] if sizes else photo_size(photo)
    check_size(*size_hw)
    annotated = AnnotatedImage(path, photo, export.name_of(photo), size_hw, [], shown_upright=True)
    regions: dict[str, list[_Result]] = {}
    for number, result in enumerate(done[-1].result, 1):
        regions.setdefault(result.id or str(number), []).append(result)
    for name, results in regions.items():
        with log.skipping(path, f"{where}, region {name}"):
            annotated.shapes.append(_shape(f"{where}, region {name}", results, size_hw))
    return annotated.check_not_emptied(regions)


def read(export: LabelExport, path: Path, content: Any, log: ImportLog) -> Iterator[Labels]:
    """Yield the labels of each task in an export's `content`."""
    for number, record in _in_full(content if isinstance(content, list) else [content]).items():
        with log.skipping(path, where := f"task {number}"):
            task = _Task.parse(record, source="malformed")
            names = _photo_names(task.data) or _photo_names({"file": task.file_upload})
            if len(names) != 1:
                raise ZbError(f"it shows several photos, such as {names[0]}" if names else "it names no photo")
            yield Labels(PhotoReference(path, names[0]), where, partial(_place, export, path, where, task, log))
