"""COCO data sets, read and written."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pycocotools import mask as rle
from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt, PositiveInt

from zb_perception.common.schema import Schema
from zb_perception.errors import ZbError
from zb_perception.instances import Instances, MaskCrop
from zb_perception.io.images import photo_size

FORMAT_VERSION = 1
"""Of the sets that `zb data` writes."""
Rle = dict[str, Any]
_MAX_JSON_BYTES, _LONGEST_OUTLINE_PX = 2**31, 2 * 10**6
# pycocotools walks every pixel of a polygon's outline, so a wild coordinate would exhaust the memory.
Coordinate = Annotated[float, Field(ge=-(2**16), le=2**16)]
# Tools write ids as text, as integers and, after a pass through a table, as 1.0.
Id = Annotated[str, AfterValidator(lambda text: text.removesuffix(".0"))]


class Record(Schema):
    """A record of another program's file: unknown keys are ignored."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class _Image(Record):
    id: Id
    file_name: str
    width: PositiveInt
    height: PositiveInt
    generated: Any = False


class Category(Record):
    """A COCO category."""

    id: Id
    name: str = Field(min_length=1)


class _Rle(Record):
    size: tuple[int, int]
    counts: str | list[NonNegativeInt]


Shape = _Rle | list[list[Coordinate]]


class _Annotation(Record):
    image_id: Id
    category_id: Id
    segmentation: Shape | None = None
    iscrowd: bool = False
    unclassed: bool = False
    model_labelled: bool = False
    score: Any = None


class _File(Record):
    info: Any = None
    images: list[_Image] = Field(min_length=1)
    annotations: list[_Annotation]
    categories: list[Category] = Field(min_length=1)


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


def _find_photo(folder: Path, file_name: str) -> Path:
    """Resolve a name as Windows would have: either slash, any letter case."""
    path = folder / file_name.replace("\\", "/")
    if path.exists():
        return path
    found = Path(path.anchor)
    for part in path.parts[bool(path.anchor) :]:
        if not (found / part).exists():
            alike = [p.name for p in found.glob("*") if p.name.casefold() == part.casefold()]
            if len(alike) != 1:
                raise ZbError(f"the photo {path} is missing (file_name is relative to the JSON file)")
            part = alike[0]
        found = found / part
    return found


def _covered_pixels(counts: str) -> int:
    """Return the sum of the runs in a compressed RLE, or -1 if it is malformed. pycocotools does not check them."""
    codes = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - 48
    if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        return -1
    ends = np.flatnonzero(codes & 32 == 0)
    starts = np.r_[0, ends[:-1] + 1]
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, ends - starts + 1))
    runs = np.add.reduceat((codes & 31) << shifts, starts) - ((codes[ends] & 16) << (shifts[ends] + 1))
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return int(runs.sum()) if runs.min() >= 0 else -1


def draw_polygons(polygons: Sequence[Any], height: int, width: int) -> Rle:
    """Return the union of polygons as a mask. Each is x, y pairs in pixels, nested or flat."""
    points = [np.reshape(polygon, (-1, 2)).astype(float) for polygon in polygons]
    if sum(np.abs(np.diff(corners, axis=0)).sum() for corners in points) > _LONGEST_OUTLINE_PX:
        raise ZbError("has an outline past the limit of two million pixels")
    return rle.merge(rle.frPyObjects([corners.ravel().tolist() for corners in points], height, width))


def to_rle(shape: Shape | None, height: int, width: int) -> Rle:
    """Convert a COCO `segmentation` to compressed RLE. Raise `ZbError` if it is absent or damaged."""
    if not shape:
        raise ZbError("has no mask (a box alone cannot train or score masks; `zb data label` gives it one)")
    if isinstance(shape, list):
        polygons = [polygon for polygon in shape if len(polygon) >= 6]
        if not polygons or any(len(polygon) % 2 for polygon in shape):
            raise ZbError("has no polygon of three or more x, y pairs")
        return draw_polygons(polygons, height, width)
    covered = _covered_pixels(shape.counts) if isinstance(shape.counts, str) else sum(shape.counts)
    if shape.size != (height, width) or covered != height * width:
        raise ZbError(f"has an RLE mask that is damaged, or not of the photo's size {width}x{height}")
    if isinstance(shape.counts, str):
        return {"size": [height, width], "counts": shape.counts.encode()}
    return rle.frPyObjects({"size": [height, width], "counts": shape.counts}, height, width)


def _checked_path(image: _Image, folder: Path) -> Path:
    path = _find_photo(folder, image.file_name)
    height, width = photo_size(path)
    if (height, width) != (image.height, image.width):
        turned = "; the labels were drawn without its EXIF rotation" * ((width, height) == (image.height, image.width))
        raise ZbError(f"{path} is {width}x{height}, but its labels are for {image.width}x{image.height}{turned}")
    return path


def read_json(path: Path, encoding: str | None = None) -> Any:
    """Read a JSON file in `encoding`, or else in UTF-8 or UTF-16. Raise `ZbError` naming the file and its fault."""
    try:
        if path.stat().st_size > _MAX_JSON_BYTES:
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


def read_data_set(path: Path) -> DataSet:
    """Read a COCO file and check its labels against its photos' headers."""
    file = _File.parse(read_json(path), source=f"{path} is not a COCO data set")
    names = {category.id: category.name.strip() for category in file.categories}
    images = {image.id: image for image in file.images}
    if len(images) < len(file.images) or len(names) < len(file.categories):
        raise ZbError(f"{path}: two images or two categories share an id")
    paths = {image.id: _checked_path(image, path.parent) for image in file.images}
    labels = defaultdict(list)
    for number, annotation in enumerate(file.annotations, 1):
        if annotation.image_id not in images or annotation.category_id not in names:
            raise ZbError(f"{path}: annotation {number} names an image or a category that the file does not list")
        image = images[annotation.image_id]
        try:
            mask = to_rle(annotation.segmentation, image.height, image.width)
        except ZbError as error:
            raise ZbError(f"{path}: annotation {number}, on {image.file_name}, {error}") from error
        crowd = annotation.iscrowd or annotation.unclassed
        predicted = isinstance(annotation.score, float) and 0 < annotation.score < 1
        marks = annotation.unclassed, annotation.model_labelled or predicted
        labels[image.id].append(Label(names[annotation.category_id], mask, crowd, *marks))
    generated = isinstance(file.info, dict) and file.info.get("generated") is True
    photos = tuple(
        Photo(i.id, paths[i.id], (i.height, i.width), tuple(labels[i.id]), generated or i.generated is True)
        for i in file.images
    )
    return DataSet(path, tuple(dict.fromkeys(names.values())), photos, names, generated)


def encode_mask(crop: MaskCrop, size_hw: tuple[int, int]) -> Rle:
    """Encode a crop as compressed RLE of the whole image, in a time that depends on the crop's size alone."""
    height, width = size_hw
    columns, rows = np.nonzero(np.diff(crop.pixels.T, axis=1, prepend=False, append=False))
    changes, repeats = np.unique((columns + crop.x) * height + rows + crop.y, return_counts=True)
    # A run that leaves one column at the bottom and goes on at the top of the next shows as two changes in one place.
    changes = changes[(repeats == 1) & (changes < height * width)]
    counts = np.diff(changes, prepend=0, append=height * width).tolist()
    encoded = rle.frPyObjects({"size": [height, width], "counts": counts}, height, width)
    return {"size": [height, width], "counts": encoded["counts"].decode()}


def box_mask(xywh: Sequence[float], size_hw: tuple[int, int]) -> Rle:
    """Return the mask of a filled box, given as x, y, width and height in pixels."""
    return rle.frPyObjects(np.clip([xywh], -(2**16), 2**16).astype(float), *size_hw)[0]


def decode_mask(mask: Rle) -> MaskCrop:
    """Decode compressed RLE to a crop."""
    # pycocotools decodes column by column, so the transpose is the contiguous view.
    pixels, y, x = MaskCrop.tight(rle.decode(mask).T.view(bool))
    return MaskCrop(np.ascontiguousarray(pixels.T), x, y)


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
