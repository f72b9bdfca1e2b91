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
from zb_training.labelling.annotations import AnnotatedImage, ImportLog
from zb_training.labelling.data_sets import ANNOTATIONS, classes_of, count_instances, flatten_all, write_set
from zb_training.labelling.formats import read_export
from zb_training.labelling.formats.options import Options
from zb_training.labelling.label_export import LabelExport


def _rename(
    annotated_images: list[AnnotatedImage], mappings: Sequence[str], drops: Sequence[str], log: ImportLog
) -> None:
    chosen = names.resolve(
        (shape.class_name for annotated in annotated_images for shape in annotated.shapes), mappings, drops
    )
    for annotated in annotated_images:
        shapes, annotated.shapes = annotated.shapes, []
        for shape in shapes:
            if name := chosen[shape.class_name]:
                shape.class_name = name
                annotated.shapes.append(shape)
            else:
                reason = "it has no class" if name == "" else f"--drop {shape.class_name}"
                log.skip(annotated.source, shape.where, reason)


def copy_photo(annotated: AnnotatedImage, orientation: int, folder: Path, taken: OutputNames) -> None:
    """Copy an image's photo into `folder`.

    One with an EXIF rotation is stored upright, so every program agrees on it.
    """
    suffix = annotated.photo.suffix.lower()
    path = folder / taken.claim(annotated.name, suffix if orientation == 1 or suffix == ".png" else ".jpg")
    if orientation == 1:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(annotated.photo, path)
    else:
        write_photo(path, read_photo(annotated.photo))
    annotated.photo = path


def copy_and_align(annotated_images: Sequence[AnnotatedImage], folder: Path, log: ImportLog) -> list[AnnotatedImage]:
    """Copy each sound photo into `folder`, and flatten its shapes onto its upright pixels. Return those images."""
    kept, taken = [], OutputNames()
    for annotated in tqdm(annotated_images, unit="photo", disable=None):
        with log.skipping(annotated.source, f"{annotated.name} and its {len(annotated.shapes)} shapes"):
            small, drawn = read_small(annotated.photo, 64), bool(annotated.shapes)
            align(annotated, small.size_hw, small.orientation, log)
            flatten_all(annotated, log)
            annotated.check_not_emptied(drawn)
            if small.taken is not None:
                annotated.extra.setdefault("taken", small.taken)
            copy_photo(annotated, small.orientation, folder, taken)
            kept.append(annotated)
    return kept


def _nothing_read(sources: Sequence[Path], log: ImportLog) -> ZbError:
    log.skipped = [fault for fault in log.skipped if fault["what"] != "the photo"]
    if not log.skipped:
        return ZbError(f"{sources[0]} holds no Labelme, Label Studio, COCO or YOLO labels; `zb data label` makes some")
    return ZbError(f"nothing could be imported: {log.first()}")


def import_labels(
    sources: Sequence[Path], out: Path, options: Options, mappings: Sequence[str] = (), drops: Sequence[str] = ()
) -> dict[str, Any]:
    """Merge the exports in `sources` into a COCO set in the new folder `out`, and return a summary."""
    try:
        "".encode(options.encoding or "utf-8")
    except LookupError as error:
        raise ZbError(f"--encoding: {error}") from error
    log, annotated_images = ImportLog(), list[AnnotatedImage]()
    with atomic.filling(out) as folder:
        for number, source in enumerate(sources):
            (scratch := folder / f".{number}").mkdir()
            export = LabelExport(source, scratch)
            if export.zipped:
                log.shown_as[export.root] = source
            annotated_images += read_export(export, options, log)
        if annotated_images:
            _rename(annotated_images, mappings, drops, log)
        if not (annotated_images := copy_and_align(annotated_images, folder / "images", log)):
            raise _nothing_read(sources, log)
        if not (classes := classes_of(annotated_images)):
            cause = f"; {log.first()}" if log.skipped else ""
            raise ZbError(f"the {len(annotated_images)} photos have no labelled object{cause}")
        shapes = [shape for annotated in annotated_images for shape in annotated.shapes]
        summary = {
            "annotations": str(out / ANNOTATIONS),
            "photos": len(annotated_images),
            "instances": dict(count_instances(annotated_images)),
            "boxes_without_mask": sum(shape.is_box for shape in shapes),
            "model_labelled": sum("model_labelled" in shape.extra for shape in shapes),
            "warnings": names.near_miss_warnings(classes),
            "notes": {text: list(dict.fromkeys(files)) for text, files in log.notes.items()},
            "skipped": sorted(log.skipped, key=lambda fault: fault["reason"].startswith("--drop")),
        }
        atomic.write_bytes(folder / "import.json", json.dumps(summary, indent=1).encode())
        write_set(folder / ANNOTATIONS, annotated_images, classes, "imported by zb data import")
    return summary
