"""One reader for each tool's files. `read_export` tells them apart by their content."""

from collections.abc import Iterator
from pathlib import Path

from zb_perception.errors import ZbError
from zb_perception.io.coco import read_json
from zb_perception.io.images import photo_size
from zb_training.labelling.annotations import AnnotatedImage, ImportLog
from zb_training.labelling.formats import coco, label_studio, labelme, yolo
from zb_training.labelling.formats.options import Options
from zb_training.labelling.label_export import LabelExport

_NOT_LABELS = ("notes.json", "import.json", "check.json")


def _read_json(export: LabelExport, path: Path, options: Options, log: ImportLog) -> Iterator[AnnotatedImage]:
    content = read_json(path, options.encoding)
    if isinstance(content, dict) and "shapes" in content:
        yield labelme.read(export, path, content, options, log)
    elif isinstance(content, dict) and "images" in content:
        yield from coco.read(export, path, content, log)
    elif label_studio.recognises(content):
        yield from label_studio.read(export, path, content, log)
    else:
        raise ZbError("not a Labelme, Label Studio or COCO file")


def read_export(export: LabelExport, options: Options, log: ImportLog) -> Iterator[AnnotatedImage]:
    """Yield the labelled photos of an export, in whichever formats it holds."""
    for path in [export.only] if export.only else export.files:
        if path.suffix.lower() == ".json" and path.name not in _NOT_LABELS:
            with log.skipping(path, "the file"):
                yield from _read_json(export, path, options, log)
    if export.only and export.only.suffix.lower() == ".json":
        return
    if export.only and export.only.suffix.lower() not in (".yaml", ".yml"):
        raise ZbError(f"{export.only}: expected a folder, a zip file, a JSON file or YOLO's data.yaml")
    yolo_images = list(yolo.read(export, options, log))
    yield from yolo_images
    # YOLO tools write no file for a photo with nothing in it. Elsewhere, a photo with no file has not had its turn.
    yolo_folders = {annotated.photo.parent for annotated in yolo_images}
    for photo in export.photos:
        if photo not in export.used:
            with log.skipping(photo, "the photo"):
                if not (options.keep_unlabelled or photo.parent in yolo_folders):
                    raise ZbError("no label file names it; if it shows nothing to label, add --keep-unlabelled")
                log.note(photo, "no label file: taken to show nothing")
                yield AnnotatedImage(photo, photo, export.name_of(photo), photo_size(photo), [])
