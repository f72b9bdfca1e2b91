"""One reader for each tool's files. `read_export` tells them apart by their content."""

from collections.abc import Iterator
from pathlib import Path

from zb_perception.errors import ZbError
from zb_perception.io.coco import read_json
from zb_perception.io.images import photo_size
from zb_training.labelling.export import Export
from zb_training.labelling.formats import coco, label_studio, labelme, yolo
from zb_training.labelling.formats.options import Options
from zb_training.labelling.sheets import Ledger, Sheet

_NOT_LABELS = ("notes.json", "import.json", "check.json")


def _read_json(export: Export, path: Path, options: Options, ledger: Ledger) -> Iterator[Sheet]:
    content = read_json(path, options.encoding)
    if isinstance(content, dict) and "shapes" in content:
        yield labelme.read(export, path, content, options, ledger)
    elif isinstance(content, dict) and "images" in content:
        yield from coco.read(export, path, content, ledger)
    elif label_studio.recognises(content):
        yield from label_studio.read(export, path, content, ledger)
    else:
        raise ZbError("not a Labelme, Label Studio or COCO file")


def read_export(export: Export, options: Options, ledger: Ledger) -> Iterator[Sheet]:
    for path in [export.only] if export.only else export.files:
        if path.suffix.lower() == ".json" and path.name not in _NOT_LABELS:
            with ledger.skipping(path, "the file"):
                yield from _read_json(export, path, options, ledger)
    if export.only and export.only.suffix.lower() == ".json":
        return
    if export.only and export.only.suffix.lower() not in (".yaml", ".yml"):
        raise ZbError(f"{export.only}: expected a folder, a zip file, a JSON file or YOLO's data.yaml")
    yolo_sheets = list(yolo.read(export, options, ledger))
    yield from yolo_sheets
    # YOLO tools write no file for a photo with nothing in it. Elsewhere, a photo with no file has not had its turn.
    yolo_folders = {sheet.photo.parent for sheet in yolo_sheets}
    for photo in export.photos:
        if photo not in export.used:
            with ledger.skipping(photo, "the photo"):
                if not (options.keep_unlabelled or photo.parent in yolo_folders):
                    raise ZbError("no label file names it; if it shows nothing to label, add --keep-unlabelled")
                ledger.note(photo, "no label file: taken to show nothing")
                yield Sheet(photo, photo, export.name_of(photo), photo_size(photo), [])
