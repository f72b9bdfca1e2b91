"""One reader for each tool's files. `read_export` tells them apart by their content."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from zb_perception.errors import ZbError
from zb_perception.io.coco import read_json
from zb_perception.io.file_names import folded
from zb_perception.io.images import PHOTO_SUFFIXES, UNREAD_SUFFIXES, photo_size
from zb_perception.io.pairing import Pairing
from zb_training.labelling.annotations import AnnotatedImage, ImportLog
from zb_training.labelling.formats import coco, label_studio, labelme, yolo
from zb_training.labelling.formats.labels import Labels, put_on_photos
from zb_training.labelling.formats.options import Options
from zb_training.labelling.label_export import LabelExport

_NOT_LABELS = ("notes.json", "import.json", "check.json")


def _read_json(export: LabelExport, path: Path, options: Options, log: ImportLog) -> Iterator[Labels]:
    content = read_json(path, options.encoding)
    if isinstance(content, dict) and "shapes" in content:
        yield labelme.read(export, path, content, options, log)
    elif isinstance(content, dict) and "images" in content:
        yield from coco.read(export, path, content, options, log)
    elif label_studio.recognises(content):
        yield from label_studio.read(export, path, content, log)
    else:
        raise ZbError("not a Labelme, Label Studio or COCO file")


def _unlabelled(
    export: LabelExport, found: Sequence[Labels], pairings: Sequence[Pairing], options: Options, log: ImportLog
) -> Iterator[AnnotatedImage]:
    """Yield the photos that have no labels and are known to show nothing. List the others."""
    used = {pairing.photo for pairing in pairings}
    paired = {labels.reference.source for labels, pairing in zip(found, pairings, strict=True) if pairing.photo}
    orphans = [labels.reference for labels, pairing in zip(found, pairings, strict=True) if not pairing.photo]
    unread = (path for path in export.tree.files if path.suffix.lower() == ".json" and path not in paired)
    wanted = {folded(path.stem) for path in (*unread, *(p for own in orphans for p in (own.source, own.path)))}
    # YOLO tools write no file for a photo with nothing in it. Elsewhere, a photo with no file has not had its turn.
    folders: dict[Path, bool] = {}
    for labels, (photo, _) in zip(found, pairings, strict=True):
        if photo:
            folders[photo.parent] = folders.get(photo.parent, True) and labels.reference.any_suffix
    # A label file with no photo may be that of any photo that was renamed.
    is_whole = not any(orphan.any_suffix for orphan in orphans) and not yolo.is_from_label_studio(export)
    for photo in export.tree.files:
        if photo.suffix.lower() in PHOTO_SUFFIXES | UNREAD_SUFFIXES and photo not in used:
            with log.skipping(photo, "the photo"):
                if folded(photo.stem) in wanted:
                    raise ZbError("labels of its name could not be read, or not be put on it with certainty")
                if not (options.keep_unlabelled or (is_whole and folders.get(photo.parent))):
                    raise ZbError("no label file names it; if it shows nothing to label, add --keep-unlabelled")
                yield AnnotatedImage(photo, photo, export.name_of(photo), photo_size(photo), [], original=photo)


def read_export(export: LabelExport, options: Options, log: ImportLog) -> list[AnnotatedImage]:
    """Return the photos of an export with their labels, in whichever formats it holds."""
    if export.only and export.only.suffix.lower() not in (".json", ".yaml", ".yml"):
        raise ZbError(f"{export.only}: expected a folder, a zip file, a JSON file or YOLO's data.yaml")
    found: list[Labels] = []
    for path in [export.only] if export.only else export.tree.files:
        if path.suffix.lower() == ".json" and (export.only or path.name not in _NOT_LABELS):
            with log.skipping(path, "the file"):
                found += _read_json(export, path, options, log)
    if export.only and export.only.suffix.lower() == ".json":
        return put_on_photos(export, found, log)[0]
    found += yolo.read(export, options, log)
    images, pairings = put_on_photos(export, found, log)
    yolo.keep_oriented_boxes(images, log)
    return [*images, *_unlabelled(export, found, pairings, options, log)]
