"""YOLO's text files, one a photo, with boxes or polygons as shares of the upright photo."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.io.images import photo_size
from zb_perception.io.yaml_text import parse_yaml
from zb_training.labelling.annotations import AnnotatedImage, ImportLog, Shape, box_corners
from zb_training.labelling.formats.options import Options
from zb_training.labelling.label_export import LabelExport

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names")
_MAX_BYTES, _OVERHANG = 2**26, 0.5


def _text(path: Path, options: Options) -> str:
    if path.stat().st_size > _MAX_BYTES:
        raise ZbError(f"{path}: larger than the limit of 64 MiB")
    try:
        return path.read_text(options.encoding or "utf-8-sig")
    except UnicodeError as error:
        raise ZbError(f"{path} is not UTF-8; name its encoding with --encoding, such as gb18030 or utf-16") from error


def _names(path: Path, options: Options) -> dict[int, str] | None:
    if path.name.lower() in _NAME_LISTS:
        return dict(enumerate(line.strip() for line in _text(path, options).strip().splitlines()))
    content = parse_yaml(_text(path, options), path)
    if not isinstance(content, dict) or not isinstance(names := content.get("names"), list | dict):
        return None
    if "kpt_shape" in content:
        raise ZbError(f"{path} is for key points, which are not read")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {int(number): "" if name is None else str(name) for number, name in pairs if str(number).isdecimal()}


def _name_finder(export: LabelExport, options: Options) -> Callable[[Path], dict[int, str] | None]:
    """Return a function that gives a folder's class names, from the list in it or in the nearest folder above."""
    lists: dict[Path, list[Path]] = {}
    for path in [export.only] if export.only else export.files:
        if path.name.lower() in _NAME_LISTS or path.suffix.lower() in (".yaml", ".yml"):
            lists.setdefault(path.parent, []).append(path)

    @cache
    def names_for(folder: Path) -> dict[int, str] | None:
        found = [names for path in lists.get(folder, ()) if (names := _names(path, options))]
        if any(names != found[0] for names in found):
            raise ZbError(f"the class lists in {folder} disagree; import by the right data.yaml, or remove the other")
        return found[0] if found else None if folder == export.root else names_for(folder.parent)

    return names_for


def _shape(where: str, line: str, names: dict[int, str] | None, size_wh: np.ndarray) -> Shape:
    try:
        number, *values = map(float, line.split())
    except ValueError:
        raise ZbError("it is not numbers with spaces between") from None
    if len(values) < 4 or not (number >= 0 and number.is_integer()):
        raise ZbError("expected a class number, then a box or a polygon")
    if names is not None and number not in names:
        raise ZbError(f"the class list has no number {number:.0f}")
    if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
        raise ZbError("its coordinates are not shares of the photo, from 0 to 1")
    # A model's output ends in its score.
    shape = Shape(where, names[int(number)] if names else f"{number:.0f}")
    if len(values) % 2:
        shape.extra["model_labelled"] = True
    points = np.reshape(values[: len(values) // 2 * 2], (-1, 2)) * size_wh
    if len(points) == 2:
        shape.corners = box_corners(*(points[0] - points[1] / 2), *points[1])
    else:
        shape.polygons = [points]
    return shape


def read(export: LabelExport, options: Options, log: ImportLog) -> Iterator[AnnotatedImage]:
    """Yield a photo for each YOLO label file of an export, with coordinates in pixels."""
    names_for = _name_finder(export, options)
    for path in export.files:
        if path.suffix.lower() != ".txt" or path.name.lower() in _NAME_LISTS:
            continue
        folders = path.relative_to(export.root).parts[:-1]
        if not export.with_stem(path.stem) and "labels" not in map(str.lower, folders):
            continue
        names = names_for(path.parent)
        with log.skipping(path, "the file"):
            twin = ["images" if folder.lower() == "labels" else folder for folder in folders]
            photo = export.find_photo(path, "/".join([".."] * len(twin) + twin + [f"{path.stem}.jpg"]))
            annotated = AnnotatedImage(path, photo, export.name_of(photo), photo_size(photo), [])
            lines = [(n, line) for n, line in enumerate(_text(path, options).splitlines(), 1) if line.strip()]
            for number, line in lines:
                with log.skipping(path, f"line {number}"):
                    annotated.shapes.append(_shape(f"line {number}", line, names, np.array(annotated.size_hw[::-1])))
            yield annotated.check_not_emptied(lines)
