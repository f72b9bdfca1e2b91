"""COCO data sets, as training and evaluation read them."""

import json
import logging
import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.instances import Instances
from zb_perception.io import coco_records
from zb_perception.io.coco_masks import Rle, box_mask, decode_mask, draw_polygons, encode_mask, to_rle
from zb_perception.io.coco_records import BACKGROUND, UNFINISHED
from zb_perception.io.file_names import readable
from zb_perception.io.file_tree import FileTree
from zb_perception.io.images import photo_size
from zb_perception.io.pairing import pair
from zb_perception.io.photo_references import PhotoReference

__all__ = [
    "FORMAT_VERSION",
    "MAX_LABELS",
    "DataSet",
    "Label",
    "Photo",
    "Rle",
    "annotations",
    "box_mask",
    "categories",
    "decode_mask",
    "draw_polygons",
    "encode_mask",
    "read_data_set",
    "read_json",
    "to_rle",
]
FORMAT_VERSION = 1
"""Of the sets that `zb data` writes."""
MAX_LABELS = 5000
"""On one photo."""
_MAX_JSON_BYTES = 2**31
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Label:
    """One labelled object or crowd region, with its mask in the upright photo's pixels."""

    class_name: str
    mask: Rle
    crowd: bool
    unclassed: bool = False
    """One whole object whose class the photo does not show. It is a crowd too, so it is never scored."""
    model_labelled: bool = False


@dataclass(frozen=True)
class Photo:
    """A photo and its labels."""

    id: str
    path: Path
    size_hw: tuple[int, int]
    labels: tuple[Label, ...]
    generated: bool = False
    """`zb synth` made it. A merged set has photos of both kinds."""


@dataclass(frozen=True)
class DataSet:
    """A COCO set whose labels have been checked against its photos."""

    path: Path
    classes: tuple[str, ...]
    photos: Sequence[Photo]
    class_of_id: dict[str, str]
    generated: bool = False
    """`zb synth` made it."""

    def names(self) -> list[str]:
        """Return each photo's path below the folder that holds them all, which tells two of one name apart."""
        folder = os.path.commonpath([photo.path.parent for photo in self.photos])
        return [readable(os.path.relpath(photo.path, folder)) for photo in self.photos]


def read_json(path: Path, encoding: str | None = None) -> Any:
    """Read a JSON file in `encoding`, or else in UTF-8 or UTF-16. Raise `ZbError` naming the file and its fault."""
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise ZbError(f"{path}: expected a JSON file")
        if status.st_size > _MAX_JSON_BYTES:
            raise ZbError(f"{path}: larger than the limit of 2 GiB")
        return json.loads(path.read_text(encoding) if encoding else path.read_bytes())
    except OSError as error:
        raise ZbError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise ZbError(
            f"{path}: not JSON in {encoding or 'UTF-8'}; `zb data import --encoding gb18030` reads Chinese Windows' own"
        ) from error
    except (ValueError, RecursionError) as error:
        raise ZbError(f"{path}: not JSON in UTF-8: {error}") from error


def _checked_size(image: coco_records.Image, photo: Path) -> tuple[int, int]:
    height, width = size_hw = photo_size(photo)
    if image.size_hw not in (None, size_hw):
        turned = "; `zb data import` applies its EXIF rotation to them" * ((width, height) == image.size_hw)
        raise ZbError(f"{photo} is {width}x{height}, but its labels are for {image.width}x{image.height}{turned}")
    return size_hw


def _find_photos(path: Path, file: coco_records.File) -> dict[str, tuple[Path, tuple[int, int]]]:
    """Return each image's photo and its size, by id."""
    source, photos = path.parent.resolve() / path.name, {}
    references = [PhotoReference(source, image.file_name, exact=file.is_stored) for image in file.images]
    pairings = pair(references, FileTree(source.parent))
    for image, (photo, remark) in zip(file.images, pairings, strict=True):
        if photo is None:
            raise ZbError(f"{remark} (file_name is relative to the JSON file)")
        photos[image.id] = photo, _checked_size(image, photo)
    if moved := [pairing.photo for pairing in pairings if pairing.remark]:
        _log.warning("%s: %d photos are not where it says, and were found by name: %s", path, len(moved), moved[0])
    return photos


def _read_photos(path: Path, file: coco_records.File) -> tuple[Photo, ...]:
    categories, photos = file.categories_by_id(), _find_photos(path, file)
    labels: dict[str, list[Label]] = defaultdict(list)
    for number, record in enumerate(file.annotations, 1):
        annotation = coco_records.Annotation.parse(record, source=f"annotation {number}")
        if annotation.image_id not in photos or annotation.category_id not in categories:
            raise ZbError(f"annotation {number} names an image or a category that the file does not list")
        (photo, size_hw), category = photos[annotation.image_id], categories[annotation.category_id]
        if category.name in BACKGROUND:
            raise ZbError(f"annotation {number} is a hole ({category.name}), which `zb data import` cuts out")
        if len(labels[annotation.image_id]) == MAX_LABELS:
            raise ZbError(f"{photo.name} has more than the limit of {MAX_LABELS} labels")
        try:
            mask = to_rle(annotation.segmentation, *size_hw)
        except ZbError as error:
            raise ZbError(f"annotation {number}, on {photo.name}, {error}") from error
        marks = annotation.is_crowd(category), annotation.unclassed, annotation.is_model_labelled
        labels[annotation.image_id].append(Label(category.name.strip(), mask, *marks))
    images = [image for image in file.images if labels[image.id] or not file.is_from_label_studio]
    if not images:
        raise ZbError("it lists no labelled photo")
    if left_out := len(file.images) - len(images):
        _log.warning("%s: each of %d photos is left out, since %s", path, left_out, UNFINISHED)
    generated = file.facts.get("generated") is True
    return tuple(Photo(i.id, *photos[i.id], tuple(labels[i.id]), generated or i.generated is True) for i in images)


def read_data_set(path: Path) -> DataSet:
    """Read a COCO file and check its labels against its photos' headers."""
    file = coco_records.File.parse(read_json(path), source=f"{path} is not a COCO data set")
    names = {category.id: category.name.strip() for category in file.categories}
    try:
        if not names:
            raise ZbError("it lists no category")
        photos = _read_photos(path, file)
    except ZbError as error:
        raise ZbError(f"{path}: {error}") from error
    return DataSet(path, tuple(dict.fromkeys(names.values())), photos, names, file.facts.get("generated") is True)


def annotations(instances: Instances, image_id: int, classes: tuple[str, ...]) -> list[dict[str, Any]]:
    """Convert instances to COCO annotations with scores. Category i + 1 is `classes[i]`."""
    return [
        {
            "image_id": image_id,
            "category_id": classes.index(name) + 1,
            "bbox": [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)],
            "score": round(score, 5),
            "area": int(np.count_nonzero(crop.pixels)),
            "iscrowd": 0,
            "segmentation": encode_mask(crop, instances.size_hw),
        }
        for (x0, y0, x1, y1), score, name, crop in zip(
            instances.boxes.tolist(), instances.scores.tolist(), instances.class_names, instances.crops, strict=True
        )
    ]


def categories(classes: tuple[str, ...]) -> list[dict[str, Any]]:
    """Return COCO's list of categories, numbered from 1."""
    return [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
