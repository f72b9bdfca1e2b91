"""The records of a COCO file, and what each labelling tool means by them."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Discriminator, Field, NonNegativeInt, Tag

from zb_perception.common.schema import Schema
from zb_perception.errors import ZbError

BACKGROUND = ("_background_", "__background__")
"""The names that Labelme and ISAT give to a hole in an object."""
UNFINISHED = "it has no label, and Label Studio exports an unfinished task like an empty one"
# pycocotools walks every pixel of a polygon's outline, so a wild coordinate would exhaust the memory.
_MAX_COORDINATE = 2**16
Coordinate = Annotated[float, Field(ge=-_MAX_COORDINATE, le=_MAX_COORDINATE)]
# Tools write ids as text, as integers and, after a pass through a table, as 1.0.
Id = Annotated[str, AfterValidator(lambda text: text.removesuffix(".0"))]


class Record(Schema):
    """A record of another program's file: unknown keys are ignored."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class RleRecord(Record):
    """A mask as runs, compressed or not."""

    size: tuple[int, int]
    counts: str | list[NonNegativeInt]


def _as_polygons(value: Any) -> Any:
    """Convert the ways in which tools nest coordinates to COCO's, a list of flat polygons. A fault is named once."""
    if not value or isinstance(value, dict | RleRecord):
        return value or []
    try:
        if not isinstance(value[0], list) or all(len(part) == 2 for part in value):
            value = [value]
        polygons = [np.array(part, float).ravel() for part in value]
    except (TypeError, ValueError, OverflowError):
        raise ValueError("expected polygons of x, y numbers, or an RLE mask") from None
    if polygons and not (np.abs(np.concatenate(polygons)) <= _MAX_COORDINATE).all():
        raise ValueError(f"a coordinate is no number, or past the limit of {_MAX_COORDINATE}")
    return [polygon.tolist() for polygon in polygons]


Shape = Annotated[
    Annotated[RleRecord, Tag("mask")] | Annotated[list[list[float]], Tag("polygons")],
    Discriminator(lambda value: "polygons" if isinstance(value, list) else "mask"),
    BeforeValidator(_as_polygons),
]


class Image(Record):
    """A COCO image. Label Studio leaves out the size of a photo that it could not open."""

    id: Id
    file_name: str
    width: NonNegativeInt | None = None
    height: NonNegativeInt | None = None
    generated: Any = False
    tree: Any = None
    taken: Any = None

    @property
    def size_hw(self) -> tuple[int, int] | None:
        return (self.height, self.width) if self.height and self.width else None


class Category(Record):
    """A COCO category."""

    id: Id
    name: str = Field(min_length=1)
    supercategory: Any = None


class Annotation(Record):
    """A COCO annotation."""

    image_id: Id
    category_id: Id
    segmentation: Shape | None = None
    bbox: Any = None
    iscrowd: bool | None = False
    ignore: Any = None
    unclassed: bool = False
    model_labelled: bool = False
    score: Any = None
    attributes: Any = None

    def attribute(self, name: str) -> Any:
        """Return one of the attributes that CVAT adds, or None."""
        return self.attributes.get(name) if isinstance(self.attributes, dict) else None

    def is_crowd(self, category: Category) -> bool:
        """Return whether it is a region to ignore. CVAT and supervision set `iscrowd` on any object stored as RLE."""
        marks_all_masks = self.attribute("occluded") is not None or category.supercategory == "common-objects"
        one_object = marks_all_masks and isinstance(self.segmentation, RleRecord)
        return bool(self.iscrowd and not one_object) or self.unclassed or self.ignore == 1

    @property
    def is_model_labelled(self) -> bool:
        return self.model_labelled or (isinstance(self.score, float) and 0 < self.score < 1)


class File(Record):
    """A COCO data set. Its annotations are parsed one by one, so that a fault can name its own."""

    info: Any = None
    images: list[Image]
    categories: list[Category]
    annotations: list[Any]

    @property
    def facts(self) -> Mapping[str, Any]:
        return self.info if isinstance(self.info, dict) else {}

    @property
    def is_stored(self) -> bool:
        """`zb` wrote it, so its paths are exact."""
        return "format_version" in self.facts

    @property
    def is_from_label_studio(self) -> bool:
        return str(self.facts.get("contributor")).replace(" ", "") == "LabelStudio"

    def categories_by_id(self) -> dict[str, Category]:
        """Return the categories. Raise `ZbError` if an id does not name one image, or one category."""
        categories = {category.id: category for category in self.categories}
        if len({image.id for image in self.images}) < len(self.images) or len(categories) < len(self.categories):
            raise ZbError("two images or two categories share an id")
        return categories
