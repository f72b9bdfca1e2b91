"""`zb data check`: what a set holds, what is wrong with it, and pictures of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle
from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.io.coco import box_mask
from zb_perception.io.images import photo_size, read_small, write_photo
from zb_perception.overlay import draw_labels
from zb_training.labelling import lookalikes, names
from zb_training.labelling.data_sets import box_xywh, classes_of, count_instances, flatten_all, read_set
from zb_training.labelling.kinship import groups_of
from zb_training.labelling.sheets import Ledger, Shape, Sheet

_SAME_IOU, _MOST_LABELS = 0.9, 5000
_TILE_PX, _COLUMNS, _MOST_TILES = 400, 5, 40


def _mask(shape: Shape, size_hw: tuple[int, int]) -> Any:
    return shape.masks[0] if shape.masks else box_mask(box_xywh(shape), size_hw)


def _check(sheet: Sheet, ledger: Ledger) -> None:
    if (size_hw := photo_size(sheet.photo)) != sheet.size_hw:
        raise ZbError(f"it is {size_hw[1]}x{size_hw[0]}, but its labels are for {sheet.size_hw[1]}x{sheet.size_hw[0]}")
    if len(sheet.shapes) > _MOST_LABELS:
        raise ZbError(f"it has more than the limit of {_MOST_LABELS} labels")
    flatten_all(sheet, ledger)
    if len(shapes := [shape for shape in sheet.shapes if not shape.crowd]) > 1:
        masks = [_mask(shape, size_hw) for shape in shapes]
        overlaps = np.triu(rle.iou(masks, masks, [0] * len(masks)), 1)
        for second in np.flatnonzero(overlaps.max(0) > _SAME_IOU):
            first = shapes[overlaps[:, second].argmax()]
            reason = f"a duplicate of {first.where} ({first.class_name}) on {sheet.name}"
            ledger.skip(sheet.source, f"{shapes[second].where} ({shapes[second].class_name})", reason)


def _contact_sheet(sheets: Sequence[Sheet], classes: tuple[str, ...]) -> np.ndarray:
    """Photos spread evenly over the set."""
    chosen = sheets[:: -(-len(sheets) // _MOST_TILES)]
    page = np.full((-(-len(chosen) // _COLUMNS), _TILE_PX, _COLUMNS, _TILE_PX, 3), 32, np.uint8)
    for number, sheet in enumerate(chosen):
        labels = [(None if s.crowd else s.class_name, _mask(s, sheet.size_hw), s.is_box) for s in sheet.shapes]
        tile = draw_labels(read_small(sheet.photo, _TILE_PX - 4).rgb, labels, classes)
        caption = sheet.name.name[-40:].encode("ascii", "replace").decode()
        for colour, thickness in (((0, 0, 0), 3), ((255, 255, 255), 1)):
            cv2.putText(tile, caption, (4, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, thickness, cv2.LINE_AA)
        page[number // _COLUMNS, : tile.shape[0], number % _COLUMNS, : tile.shape[1]] = tile
    return page.reshape(-1, _COLUMNS * _TILE_PX, 3)


def _object_sizes(sheets: Sequence[Sheet]) -> dict[str, dict[str, float]]:
    """The side of a square of the same area."""
    sides = defaultdict(list)
    for sheet in sheets:
        for shape in sheet.shapes:
            if not shape.crowd:
                sides[shape.class_name].append(float(rle.area(_mask(shape, sheet.size_hw))) ** 0.5)
    keys = "least", "median", "most"
    return {n: dict(zip(keys, np.percentile(v, [0, 50, 100]).round(1).tolist(), strict=True)) for n, v in sides.items()}


def check(source: Path, contact_sheet: Path) -> dict[str, Any]:
    """`problems` would spoil a training. `warnings` may be as the user means it."""
    ledger, sheets, keys = Ledger(), [], []
    for sheet in tqdm(read_set(source, ledger), unit="photo", disable=None):
        with ledger.skipping(sheet.photo, "the photo"):
            own = lookalikes.keys_of(sheet.photo)
            _check(sheet, ledger)
            sheets.append(sheet)
            keys.append(own)
    if not sheets:
        raise ZbError(f"no photo is sound: {ledger.first()}")
    pairs = list(lookalikes.alike_pairs([sheet.photo for sheet in sheets], keys))
    classes, shapes = classes_of(sheets), [shape for sheet in sheets for shape in sheet.shapes]
    write_photo(contact_sheet, _contact_sheet(sheets, classes))
    sizes = Counter(f"{sheet.size_hw[1]}x{sheet.size_hw[0]}" for sheet in sheets)
    return {
        "photos": len(sheets),
        "photo_sizes": dict(sizes.most_common(10)),
        "instances": dict(count_instances(sheets)),
        "object_sizes_px": _object_sizes(sheets),
        "boxes_without_mask": sum(shape.is_box for shape in shapes),
        "model_labelled": sum("model_labelled" in shape.extra for shape in shapes),
        "contact_sheet": str(contact_sheet),
        "photos_without_labels": [str(sheet.name) for sheet in sheets if not sheet.shapes],
        "near_duplicates": [[str(sheets[i].name) for i in g] for g in groups_of(len(sheets), pairs) if len(g) > 1],
        "warnings": names.nearly_ours(classes),
        "problems": ledger.skipped,
    }
