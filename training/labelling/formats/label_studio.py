"""Label Studio's JSON and JSON-MIN exports. Coordinates are percentages of the photo."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import Field

from zb_perception.errors import ZbError
from zb_perception.io import coco
from zb_perception.io.images import check_size, photo_size
from zb_training.labelling.annotations import (
    CIRCLE,
    IGNORE,
    AnnotatedImage,
    ImportLog,
    Points,
    Shape,
    box_corners,
    outline,
)
from zb_training.labelling.formats.brush import decode_brush
from zb_training.labelling.label_export import LabelExport

_Percent = Annotated[float, Field(ge=-1000, le=1000)]


class _Result(coco.Record):
    id: str | None = None
    origin: str | None = None
    original_width: int | None = None
    original_height: int | None = None
    value: dict[str, Any] = {}  # noqa: RUF012


class _Annotation(coco.Record):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(coco.Record):
    data: dict[str, Any]
    file_upload: str | None = None
    annotations: list[_Annotation] = []  # noqa: RUF012


class _Region(coco.Record):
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


def _in_full(task: Any) -> Any:
    """Convert a task of JSON-MIN, which has its data and regions side by side, to the full form."""
    if not isinstance(task, dict) or "data" in task:
        return task
    regions = [item for value in task.values() if isinstance(value, list) for item in value if isinstance(item, dict)]
    annotations = [{"result": [region | {"value": region} for region in regions]}] * ("annotation_id" in task)
    return {"data": task, "annotations": annotations}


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
        shape.polygons = [shape.corners] * (shape.class_name == IGNORE)
    else:
        raise ZbError("it is no polygon, brush, ellipse or rectangle")
    if any((result.origin or "").startswith("prediction") for result in results):
        shape.extra["model_labelled"] = True
    return shape


def _annotated_image(export: LabelExport, path: Path, where: str, task: _Task, log: ImportLog) -> AnnotatedImage:
    done = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    done.sort(key=lambda annotation: (annotation.ground_truth, annotation.updated_at or ""))
    texts = [value for value in task.data.values() if isinstance(value, str) and ("/" in value or "." in value)]
    names = [text.rpartition("?d=")[2].partition("?")[0] for text in texts]
    try:
        photo = export.find_photo(path, *filter(None, (task.file_upload, *names, "with no name")))
    except ZbError as error:
        raise ZbError(
            f"{error}. Label Studio's JSON holds no photos: copy them from its media/upload folder to beside the file"
        ) from error
    if not done:
        raise ZbError("nobody has labelled it yet, or it was skipped")
    for other in done[:-1]:
        log.skip(path, f"{where}, {len(other.result)} shapes", "the task has a later or a ground-truth annotation")
    sizes = [(r.original_height, r.original_width) for r in done[-1].result if r.original_height and r.original_width]
    size_hw = sizes[0] if sizes else photo_size(photo)
    check_size(*size_hw)
    annotated, regions = AnnotatedImage(path, photo, export.name_of(photo), size_hw, []), dict[str, list[_Result]]()
    for number, result in enumerate(done[-1].result, 1):
        regions.setdefault(result.id or str(number), []).append(result)
    for name, results in regions.items():
        with log.skipping(path, f"{where}, region {name}"):
            annotated.shapes.append(_shape(f"{where}, region {name}", results, size_hw))
    return annotated.check_not_emptied(regions)


def read(export: LabelExport, path: Path, content: Any, log: ImportLog) -> Iterator[AnnotatedImage]:
    """Yield a photo for each task of an export's `content`, with coordinates in pixels."""
    for number, task in enumerate(content if isinstance(content, list) else [content], 1):
        with log.skipping(path, f"task {number}"):
            yield _annotated_image(export, path, f"task {number}", _Task.parse(_in_full(task), source="malformed"), log)
