"""`zb data import`: any supported exports to one COCO set with its own copies of the photos."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.io import atomic
from zb_perception.io.images import read_photo, read_small, write_photo
from zb_perception.io.sources import OutputNames
from zb_training.labelling import names
from zb_training.labelling.alignment import align
from zb_training.labelling.data_sets import ANNOTATIONS, classes_of, count_instances, flatten_all, write_set
from zb_training.labelling.export import Export
from zb_training.labelling.formats import read_export
from zb_training.labelling.formats.options import Options
from zb_training.labelling.sheets import Ledger, Sheet


def _rename(sheets: list[Sheet], mappings: Sequence[str], drops: Sequence[str], ledger: Ledger) -> None:
    chosen = names.resolve((shape.class_name for sheet in sheets for shape in sheet.shapes), mappings, drops)
    for sheet in sheets:
        shapes, sheet.shapes = sheet.shapes, []
        for shape in shapes:
            if name := chosen[shape.class_name]:
                shape.class_name = name
                sheet.shapes.append(shape)
            else:
                reason = "it has no class" if name == "" else f"--drop {shape.class_name}"
                ledger.skip(sheet.source, shape.where, reason)


def copy_photo(sheet: Sheet, orientation: int, folder: Path, taken: OutputNames) -> None:
    """A photo with an EXIF rotation is stored upright, so that every program sees the pixels that the labels mean."""
    suffix = sheet.photo.suffix.lower()
    path = folder / taken.claim(sheet.name, suffix if orientation == 1 or suffix == ".png" else ".jpg")
    if orientation == 1:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sheet.photo, path)
    else:
        write_photo(path, read_photo(sheet.photo))
    sheet.photo = path


def take_in(sheets: Sequence[Sheet], folder: Path, ledger: Ledger) -> list[Sheet]:
    """Those whose photo is sound, with it copied to `folder` and their shapes flat on its upright pixels."""
    kept, taken = [], OutputNames()
    for sheet in tqdm(sheets, unit="photo", disable=None):
        with ledger.skipping(sheet.source, f"{sheet.name} and its {len(sheet.shapes)} shapes"):
            small, drawn = read_small(sheet.photo, 64), bool(sheet.shapes)
            align(sheet, small.size_hw, small.orientation, ledger)
            flatten_all(sheet, ledger)
            sheet.unless_emptied(drawn)
            if small.taken is not None:
                sheet.extra.setdefault("taken", small.taken)
            copy_photo(sheet, small.orientation, folder, taken)
            kept.append(sheet)
    return kept


def _nothing_read(sources: Sequence[Path], ledger: Ledger) -> ZbError:
    ledger.skipped = [fault for fault in ledger.skipped if fault["what"] != "the photo"]
    if not ledger.skipped:
        return ZbError(f"{sources[0]} holds no Labelme, Label Studio, COCO or YOLO labels; `zb data label` makes some")
    return ZbError(f"nothing could be imported: {ledger.first()}")


def import_labels(
    sources: Sequence[Path], out: Path, options: Options, mappings: Sequence[str] = (), drops: Sequence[str] = ()
) -> dict[str, Any]:
    try:
        "".encode(options.encoding or "utf-8")
    except LookupError as error:
        raise ZbError(f"--encoding: {error}") from error
    ledger, sheets = Ledger(), list[Sheet]()
    with atomic.filling(out) as folder:
        for number, source in enumerate(sources):
            (scratch := folder / f".{number}").mkdir()
            export = Export(source, scratch)
            if export.zipped:
                ledger.shown_as[export.root] = source
            sheets += read_export(export, options, ledger)
        if sheets:
            _rename(sheets, mappings, drops, ledger)
        if not (sheets := take_in(sheets, folder / "images", ledger)):
            raise _nothing_read(sources, ledger)
        if not (classes := classes_of(sheets)):
            cause = f"; {ledger.first()}" if ledger.skipped else ""
            raise ZbError(f"the {len(sheets)} photos have no labelled object{cause}")
        shapes = [shape for sheet in sheets for shape in sheet.shapes]
        summary = {
            "annotations": str(out / ANNOTATIONS),
            "photos": len(sheets),
            "instances": dict(count_instances(sheets)),
            "boxes_without_mask": sum(shape.is_box for shape in shapes),
            "model_labelled": sum("model_labelled" in shape.extra for shape in shapes),
            "warnings": names.nearly_ours(classes),
            "notes": {text: list(dict.fromkeys(files)) for text, files in ledger.notes.items()},
            "skipped": sorted(ledger.skipped, key=lambda fault: fault["reason"].startswith("--drop")),
        }
        atomic.write_bytes(folder / "import.json", json.dumps(summary, indent=1).encode())
        write_set(folder / ANNOTATIONS, sheets, classes, "imported by zb data import")
    return summary
