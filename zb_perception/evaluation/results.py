"""Reading other programs' detections: a COCO results list, or a COCO data set with scores."""

from collections import Counter
from pathlib import Path, PureWindowsPath

from pycocotools import mask as rle
from pydantic import NonNegativeFloat

from zb_perception.errors import ZbError
from zb_perception.io import coco


class _Result(coco.Record):
    image_id: coco.Id
    category_id: coco.Id
    score: float
    file_name: str | None = None
    bbox: tuple[float, float, NonNegativeFloat, NonNegativeFloat] | None = None
    segmentation: coco.Shape | None = None


class _Image(coco.Record):
    id: coco.Id
    file_name: str


class _Category(coco.Record):
    id: coco.Id
    name: str


class _File(coco.Record):
    annotations: list[_Result]
    images: list[_Image] = []  # noqa: RUF012
    categories: list[_Category] = []  # noqa: RUF012


def _unique(names: list[str]) -> dict[str, int]:
    """Map names to photo numbers, from 1. A name that several photos share gives 0."""
    repeats = Counter(names)
    return {name: number * (repeats[name] == 1) for number, name in enumerate(names, 1)}


def read_results(path: Path, data: coco.DataSet) -> list[dict]:
    """Read a results file as records for `data`. File and class names, where given, outrank ids."""
    content = coco.read_json(path)
    file = _File.parse(
        {"annotations": content} if isinstance(content, list) else content, f"{path} is not COCO results"
    )
    file_names = {image.id: image.file_name for image in file.images}
    class_of_id = {category.id: category.name.strip() for category in file.categories} or data.class_of_id
    by_path = _unique([str(photo.path.resolve()) for photo in data.photos])
    by_name = _unique([photo.path.name.casefold() for photo in data.photos])
    by_id = _unique([photo.path.stem for photo in data.photos]) | _unique([photo.id for photo in data.photos])
    records = []
    for position, result in enumerate(file.annotations, 1):
        where = f"{path}: result {position}"
        if name := result.file_name or file_names.get(result.image_id):
            number = by_name.get(PureWindowsPath(name).name.casefold()) or by_path.get(
                str((path.parent / name).resolve())
            )
        else:
            number = by_id.get(result.image_id)
        if not number:
            raise ZbError(f"{where} is for the image {name or result.image_id}, which is not one photo of {data.path}")
        if class_of_id.get(result.category_id) not in data.classes:
            category = class_of_id.get(result.category_id, result.category_id)
            raise ZbError(f"{where} has the category {category}, but those of {data.path} are {data.class_of_id}")
        record = {"image_id": number, "category_id": data.classes.index(class_of_id[result.category_id]) + 1}
        extra: dict = {"score": result.score, "bbox": result.bbox and list(result.bbox)}
        if result.segmentation:
            try:
                extra["segmentation"] = coco.to_rle(result.segmentation, *data.photos[number - 1].size_hw)
            except ZbError as error:
                raise ZbError(f"{where} {error}") from error
            extra["bbox"] = extra["bbox"] or rle.toBbox(extra["segmentation"]).tolist()
        if not extra["bbox"]:
            raise ZbError(f"{where} has neither a box nor a mask")
        records.append(record | extra | {"area": extra["bbox"][2] * extra["bbox"][3]})
    if len({"segmentation" in record for record in records}) > 1:
        raise ZbError(f"{path}: some results have masks and some have none")
    return records
