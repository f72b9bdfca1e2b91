"""`zb data import`: any supported exports to one COCO set with its own copies of the photos."""

import json
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.io import atomic
from zb_perception.io.coco_records import BACKGROUND
from zb_perception.io.images import read_photo, read_small, write_photo
from zb_perception.io.sources import OutputNames
from zb_training.labelling import names
from zb_training.labelling.alignment import align, ignores_exif
from zb_training.labelling.annotations import IGNORE, AnnotatedImage, ImportLog
from zb_training.labelling.augmented import without_turned_branches
from zb_training.labelling.data_sets import ANNOTATIONS, classes_of, count_instances, flatten_all, write_set
from zb_training.labelling.formats import read_export
from zb_training.labelling.formats.options import Options
from zb_training.labelling.label_export import LabelExport
from zb_training.labelling.repeats import once_each


def _renamed(
    annotated_images: list[AnnotatedImage], mappings: Sequence[str], drops: Sequence[str], log: ImportLog
) -> list[AnnotatedImage]:
    """Give each shape its class's final name, and return the images that can be kept."""
    found = (shape.class_name for annotated in annotated_images for shape in annotated.shapes)
    chosen, kept = names.resolve(found, mappings, drops), []
    for annotated in annotated_images:
        shapes, annotated.shapes = annotated.shapes, []
        unnamed = [shape for shape in shapes if chosen[shape.class_name] == ""]
        for shape in shapes:
            if name := chosen[shape.class_name]:
                if name != shape.class_name:
                    log.note(annotated.source, f"the class {shape.class_name!r} was taken as {name!r}")
                shape.class_name = name
                annotated.shapes.append(shape)
            else:
                reason = "it has no class" if name == "" else f"--drop {shape.class_name}"
                log.skip(annotated.source, shape.where, reason)
        with log.skipping(annotated.source, str(annotated.name)):
            kept.append(annotated.check_not_emptied(unnamed))
    return kept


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


def _skipping(annotated: AnnotatedImage, log: ImportLog) -> AbstractContextManager[None]:
    return log.skipping(annotated.source, f"{annotated.name} and its {len(annotated.shapes)} shapes")


def copy_and_align(annotated_images: Sequence[AnnotatedImage], folder: Path, log: ImportLog) -> list[AnnotatedImage]:
    """Copy each sound photo into `folder` once, and flatten its shapes onto its upright pixels. Return those images."""
    sound, evidence = [], defaultdict[Path, set[bool | None]](set)
    for annotated in tqdm(annotated_images, "reading", unit="photo", disable=None):
        with _skipping(annotated, log):
            small = read_small(annotated.photo, 1)
            evidence[annotated.source].add(ignores_exif(annotated, small.size_hw, small.orientation))
            sound.append((annotated, small))
    aligned, orientations, taken = [], {}, OutputNames()
    for annotated, small in tqdm(sound, "drawing", unit="photo", disable=None):
        with _skipping(annotated, log):
            shown, drawn = (
                evidence[annotated.source] - {None},
                [s.class_name not in BACKGROUND for s in annotated.shapes],
            )
            align(annotated, small.size_hw, small.orientation, log, shown.pop() if len(shown) == 1 else None)
            flatten_all(annotated, log)
            if small.taken is not None:
                annotated.extra.setdefault("taken", small.taken)
            orientations[annotated.photo] = small.orientation
            aligned.append(annotated.check_not_emptied(any(drawn)))
    kept = once_each(aligned, log)
    for annotated in tqdm(kept, "copying", unit="photo", disable=None):
        if not annotated.shapes:
            log.note(annotated.original or annotated.source, "it has no label, and so teaches that it shows nothing")
        if any(shape.crowd for shape in annotated.shapes):
            log.note(annotated.source, "crowd regions are ignored: they teach nothing, and are not scored")
        copy_photo(annotated, orientations[annotated.photo], folder, taken)
    return kept


def _nothing_read(sources: Sequence[Path], log: ImportLog) -> ZbError:
    log.skipped = [fault for fault in log.skipped if fault["what"] != "the photo"]
    if not log.skipped:
        return ZbError(f"{sources[0]} holds no Labelme, Label Studio, COCO or YOLO labels; `zb data label` makes some")
    log.skipped.sort(key=lambda fault: fault["reason"].startswith(("--drop", "not a Labelme,")))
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
            annotated_images = without_turned_branches(_renamed(annotated_images, mappings, drops, log), log)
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
            "regions_to_ignore": sum(shape.crowd or shape.class_name == IGNORE for shape in shapes),
            "photos_without_labels": sum(not annotated.shapes for annotated in annotated_images),
            "boxes_without_mask": sum(shape.is_box for shape in shapes),
            "model_labelled": sum("model_labelled" in shape.extra for shape in shapes),
            "warnings": names.near_miss_warnings(classes),
            "notes": {text: list(files) for text, files in log.notes.items()},
            "skipped": sorted(log.skipped, key=lambda fault: fault["reason"].startswith("--drop")),
        }
        atomic.write_bytes(folder / "import.json", json.dumps(summary, indent=1).encode())
        write_set(folder / ANNOTATIONS, annotated_images, classes, "imported by zb data import")
    return summary
