"""Reading other programs' detections: a COCO results list, or a COCO data set with scores."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from pycocotools import mask as rle
from pydantic import NonNegativeFloat

from zb_perception.errors import ZbError
from zb_perception.evaluation import result_photos
from zb_perception.io import coco
from zb_perception.io.coco_records import Category, Id, Image, Record, Shape


class _Result(Record):
    image_id: Id
    category_id: Id
    score: float
    file_name: str | None = None
    bbox: tuple[float, float, NonNegativeFloat, NonNegativeFloat] | None = None
    segmentation: Shape | None = None


class _File(Record):
    annotations: list[_Result]
    images: list[Image] = []  # noqa: RUF012
    categories: list[Category] = []  # noqa: RUF012


def _box(result: _Result, size_hw: tuple[int, int]) -> list[float] | None:
    """Return a result's box on a photo of this size, or None if it has none that could be on such a photo."""
    with suppress(ZbError):
        mask = coco.to_rle(result.segmentation, *size_hw) if result.segmentation or not result.bbox else None
        return list(result.bbox or rle.toBbox(mask))
    return None


def _agreement(results: list[_Result], data: coco.DataSet, numbers: result_photos.Numbers) -> float:
    """Return the share of images whose best detection has a box IoU of 0.5 with a label."""
    best, hits = {result.image_id: result for result in sorted(results, key=lambda result: result.score)}, 0
    for image_id, result in best.items():
        photo = data.photos[numbers[image_id] - 1]
        if photo.labels and (box := _box(result, photo.size_hw)):
            true = rle.toBbox([label.mask for label in photo.labels])
            hits += rle.iou(np.array([box], float), true, [0] * len(true)).max() >= 0.5
    return hits / len(best)


def _photo_numbers(path: Path, file: _File, data: coco.DataSet) -> list[int]:
    """Return the number of each result's photo. Raise `ZbError` for one that is not for exactly one photo."""
    images = {image.id: image for image in file.images}
    if len(images) < len(file.images):
        raise ZbError(f"{path}: two images share an id")
    names = [r.file_name or (images[r.image_id].file_name if r.image_id in images else "") for r in file.annotations]
    unnamed = [result for result, name in zip(file.annotations, names, strict=True) if not name]
    by_name = result_photos.by_name(filter(None, names), path.parent.resolve(), data)
    try:
        by_id = result_photos.by_id((result.image_id for result in unnamed), data, partial(_agreement, unnamed, data))
    except ZbError as error:
        raise ZbError(f"{path}: {error}") from error
    numbers = []
    for position, (result, name) in enumerate(zip(file.annotations, names, strict=True), 1):
        where = f"{path}: result {position} is for the image {name or result.image_id}"
        if not (number := by_name.get(name) if name else by_id.get(result.image_id)):
            raise ZbError(f"{where}, which is not one photo of {data.path}")
        if (image := images.get(result.image_id)) and image.size_hw not in (None, data.photos[number - 1].size_hw):
            raise ZbError(f"{where} at {image.width}x{image.height}, which is not its size in {data.path}")
        numbers.append(number)
    return numbers


def read_results(path: Path, data: coco.DataSet) -> list[dict]:
    """Read a results file as records for `data`. File and class names, where given, outrank ids."""
    content = coco.read_json(path)
    file = _File.parse(
        {"annotations": content} if isinstance(content, list) else content, f"{path} is not COCO results"
    )
    class_of_id = {category.id: category.name.strip() for category in file.categories} or data.class_of_id
    records = []
    for position, (result, number) in enumerate(
        zip(file.annotations, _photo_numbers(path, file, data), strict=True), 1
    ):
        where = f"{path}: result {position}"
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
