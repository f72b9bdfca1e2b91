"""YOLO's text files, one a photo, with boxes or polygons as shares of the upright photo."""

import io
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.io.coco import MAX_LABELS, read_json
from zb_perception.io.coco_records import UNFINISHED
from zb_perception.io.file_names import folded
from zb_perception.io.images import PHOTO_SUFFIXES, photo_size
from zb_perception.io.pairing import Pairing
from zb_perception.io.photo_references import PhotoReference
from zb_perception.io.yaml_text import parse_yaml
from zb_training.labelling.annotations import AnnotatedImage, ImportLog, Shape, box_corners, check_count
from zb_training.labelling.formats.labels import Labels, photo_of
from zb_training.labelling.formats.options import Options
from zb_training.labelling.formats.yolo_lines import Line, are_tracked, is_rectangle, is_tilted
from zb_training.labelling.label_export import LabelExport

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_MAX_BYTES = 2**26


def _text(path: Path, options: Options) -> str:
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise ZbError(f"{path}: not a plain file, or larger than the limit of 64 MiB")
    try:
        return path.read_text(options.encoding or "utf-8-sig")
    except OSError as error:
        raise ZbError(f"{path}: {error.strerror}") from error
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


def _name_finder(export: LabelExport, options: Options) -> Callable[[Path], dict[int, str] | ZbError | None]:
    """Return a function that gives a folder's class names from the nearest list in or above it, or its fault."""
    lists: dict[Path, list[Path]] = {}
    for path in [export.only] if export.only else export.tree.files:
        if path.name.lower() in _NAME_LISTS or path.suffix.lower() in (".yaml", ".yml"):
            lists.setdefault(path.parent, []).append(path)

    @cache
    def names_for(folder: Path) -> dict[int, str] | ZbError | None:
        try:
            found = [names for path in lists.get(folder, ()) if (names := _names(path, options))]
        except ZbError as error:
            return error
        if any(names != found[0] for names in found):
            return ZbError(f"the class lists in {folder} disagree; import by the right data.yaml, or remove the other")
        return found[0] if found else None if folder == export.root else names_for(folder.parent)

    return names_for


def is_from_label_studio(export: LabelExport) -> bool:
    """Return whether an export has the notes.json that Label Studio writes beside YOLO labels."""
    for path in export.tree.files:
        if path.name == "notes.json":
            with suppress(ZbError):
                return "Label Studio" in str(read_json(path))
    return False


def _reference(export: LabelExport, path: Path) -> PhotoReference:
    """Return where YOLO looks for a label file's photo: the last `labels` of its path stands for `images`."""
    folders = list(path.parent.relative_to(export.root).parts)
    for place in [place for place, name in enumerate(folders) if name.lower() == "labels"][-1:]:
        folders[place] = "images"
    twin = os.path.relpath(export.root.joinpath(*folders, path.name), path.parent)
    return PhotoReference(path, twin, one_photo=True, any_suffix=True)


def _read_lines(path: Path, options: Options) -> dict[str, Line | ZbError]:
    numbered = ((f"line {n}", text) for n, text in enumerate(io.StringIO(_text(path, options)), 1) if text.strip())
    texts = dict(islice(numbered, MAX_LABELS + 1))
    check_count(texts)
    lines: dict[str, Line | ZbError] = {}
    for where, text in texts.items():
        try:
            lines[where] = Line.parse(text)
        except ZbError as error:
            lines[where] = error
    return lines


def _shape(where: str, line: Line, tracked: bool | None, names: dict[int, str] | None, size_wh: np.ndarray) -> Shape:
    if names is not None and line.number not in names:
        raise ZbError(f"the class list has no number {line.number}")
    shape, points = Shape(where, names[line.number] if names else str(line.number)), line.points(tracked) * size_wh
    if points.size < line.values.size:
        shape.extra["model_labelled"] = True
    if len(points) == 2:
        shape.corners = box_corners(*(points[0] - points[1] / 2), *points[1])
    else:
        shape.polygons = [points]
    return shape


def keep_oriented_boxes(images: list[AnnotatedImage], log: ImportLog) -> None:
    """Turn the polygons of YOLO's oriented-box format back into boxes, in place.

    Its lines look like polygons. But all in a folder have four corners, most at right angles, and some are tilted.
    """
    folders: dict[Path, list[tuple[AnnotatedImage, Shape]]] = defaultdict(list)
    for annotated in images:
        if annotated.source.suffix.lower() == ".txt":
            folders[annotated.source.parent] += [(annotated, shape) for shape in annotated.shapes if shape.polygons]
    candidates = [
        pair
        for pairs in folders.values()
        if all(len(shape.polygons[0]) == 4 for _, shape in pairs)
        and 2 * sum(is_rectangle(shape.polygons[0]) for _, shape in pairs) > len(pairs)
        for pair in pairs
    ]
    oriented = any(is_tilted(shape.polygons[0]) for _, shape in candidates)
    for annotated, shape in candidates:
        if oriented:
            shape.corners = shape.polygons.pop()
            log.note(annotated.source, "oriented boxes were taken as the upright boxes around them")
        else:
            log.note(annotated.source, "every polygon is an upright rectangle; they were taken as masks")


def read(export: LabelExport, options: Options, log: ImportLog) -> Iterator[Labels]:
    """Yield the labels of each YOLO file of an export."""
    names_for, from_label_studio = _name_finder(export, options), is_from_label_studio(export)
    stems = {folded(path.stem) for path in export.tree.files if path.suffix.lower() in PHOTO_SUFFIXES}
    files: dict[Path, dict[str, Line | ZbError] | ZbError] = {}
    folders: dict[Path, list[Line]] = defaultdict(list)
    for path in export.tree.files:
        if path.suffix.lower() == ".txt" and path.name.lower() not in _NAME_LISTS:
            try:
                files[path] = own = _read_lines(path, options)
                parsed = [line for line in own.values() if isinstance(line, Line)]
            except ZbError as error:
                files[path], parsed = error, []
            in_labels = "labels" in map(str.lower, path.parent.relative_to(export.root).parts)
            if not (parsed or in_labels or folded(path.stem) in stems):
                del files[path]  # A README, or a list of photos.
            folders[path.parent] += parsed
    tracked_folders = {folder: are_tracked(lines) for folder, lines in folders.items()}

    def place(path: Path, pairing: Pairing) -> AnnotatedImage:
        photo, names = photo_of(pairing), names_for(path.parent)
        if isinstance(names, ZbError):
            raise ZbError(str(names))
        if isinstance(lines := files[path], ZbError):
            raise lines
        if not lines and from_label_studio and not options.keep_unlabelled:
            raise ZbError(f"{UNFINISHED}; if it shows nothing to label, add --keep-unlabelled")
        annotated = AnnotatedImage(path, photo, export.name_of(photo), photo_size(photo), [], shown_upright=True)
        if (tracked := are_tracked(line for line in lines.values() if isinstance(line, Line))) is None:
            tracked = tracked_folders[path.parent]
        for where, line in lines.items():
            with log.skipping(path, where):
                if isinstance(line, ZbError):
                    raise line
                annotated.shapes.append(_shape(where, line, tracked, names, np.array(annotated.size_hw[::-1])))
                if annotated.shapes[-1].extra:
                    log.note(path, "lines end in a score or a track id, so they count as model-labelled")
        return annotated.check_not_emptied(lines)

    return (Labels(_reference(export, path), "the file", partial(place, path)) for path in files)
