"""COCO as CVAT, Roboflow and Label Studio write it, with masks or boxes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, NonNegativeInt

from zb_perception.errors import ZbError
from zb_perception.io import coco
from zb_perception.io.images import check_size, photo_size
from zb_training.labelling.annotations import AnnotatedImage, ImportLog, Shape, box_corners, outline
from zb_training.labelling.label_export import LabelExport

_KEPT_OF_IMAGES = ("tree", "taken")


class _Image(coco.Record):
    model_config = ConfigDict(extra="allow")
    id: coco.Id
    file_name: str
    width: NonNegativeInt | None = None
    height: NonNegativeInt | None = None


class _File(coco.Record):
    info: Any = None
    images: list[_Image]
    categories: list[coco.Category]
    annotations: list[dict[str, Any]]


class _Owner(coco.Record):
    image_id: coco.Id


class _Annotation(coco.Record):
    category_id: coco.Id
    segmentation: coco.Shape | None = None
    bbox: list[coco.Coordinate] | None = None
    iscrowd: bool | None = False
    unclassed: bool = False
    model_labelled: bool = False
    score: float | None = None
    attributes: Any = None


def _shape(where: str, record: Any, names: dict[str, str]) -> Shape:
    annotation = _Annotation.parse(record, source="malformed")
    if annotation.category_id not in names:
        raise ZbError(f"the file lists no category {annotation.category_id}")
    # CVAT sets `iscrowd` on every object that was drawn as a mask.
    from_cvat = isinstance(annotation.attributes, dict) and "occluded" in annotation.attributes
    drawn = annotation.segmentation
    crowd = bool(annotation.iscrowd) and not (from_cvat and not isinstance(drawn, list))
    marks = {"unclassed": annotation.unclassed, "model_labelled": annotation.model_labelled or annotation.score}
    extra = {key: True for key, value in marks.items() if value}
    shape = Shape(where, names[annotation.category_id], crowd=crowd or annotation.unclassed, extra=extra)
    if isinstance(drawn, list) and any(drawn):
        if any(len(polygon) % 2 for polygon in drawn):
            raise ZbError("a polygon has an odd number of coordinates")
        shape.polygons = [outline(list(zip(p[::2], p[1::2], strict=True))) for p in drawn if len(p) >= 6]
        shape.polygons = shape.polygons or [outline([])]
    elif drawn and not isinstance(drawn, list):
        # A mask states its own size, which is checked against the photo's later.
        check_size(*drawn.size)
        shape.masks = [coco.to_rle(drawn, *drawn.size)]
    elif annotation.bbox and len(annotation.bbox) == 4:
        shape.corners = box_corners(*annotation.bbox)
    else:
        raise ZbError("it has neither a mask nor a box")
    return shape


def read(export: LabelExport, path: Path, content: Any, log: ImportLog) -> Iterator[AnnotatedImage]:
    """Yield the photos of a COCO file's `content`, with their masks or boxes."""
    file = _File.parse(content, source="not a COCO data set")
    names = {category.id: category.name for category in file.categories}
    images = Counter(image.id for image in file.images)
    if len(images) < len(file.images) or len(names) < len(file.categories):
        raise ZbError("two images or two categories share an id")
    records = defaultdict(list)
    for number, record in enumerate(file.annotations, 1):
        with log.skipping(path, f"annotation {number}"):
            if (owner := _Owner.parse(record, source="malformed").image_id) not in images:
                raise ZbError(f"the file lists no image {owner}")
            records[owner].append((f"annotation {number}", record))
    info = file.info if isinstance(file.info, dict) else {}
    for image in file.images:
        with log.skipping(path, f"{image.file_name} and its {len(records[image.id])} shapes"):
            photo = export.find_photo(path, image.file_name)
            size_hw = (image.height, image.width) if image.height and image.width else photo_size(photo)
            more = image.model_extra or {}
            extra = {key: more[key] for key in _KEPT_OF_IMAGES if isinstance(more.get(key), str | int | float)}
            if info.get("generated") is True or more.get("generated") is True:
                extra["generated"] = True
            if "seed" in info and "tree" in extra:
                extra["tree"] = f"seed{info['seed']}_tree{extra['tree']}"
            annotated = AnnotatedImage(path, photo, export.name_of(photo), size_hw, [], extra)
            for where, record in records[image.id]:
                with log.skipping(path, where):
                    annotated.shapes.append(_shape(where, record, names))
            yield annotated.check_not_emptied(records[image.id])
