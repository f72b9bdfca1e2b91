"""`zb data label` on a set with boxes: each gets a mask."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.instances import MaskCrop
from zb_perception.io import atomic, coco
from zb_perception.io.images import read_photo
from zb_training.labelling.data_sets import ANNOTATIONS, box_xywh, classes_of, read_set, write_set
from zb_training.labelling.formats import labelme
from zb_training.labelling.importing import take_in
from zb_training.labelling.sheets import IGNORE, Ledger, Sheet

type Masker = Callable[[np.ndarray, np.ndarray], list[MaskCrop | None]]
"""From a photo and boxes [N, 4], xyxy, to their masks."""
_PROGRESS = f"{atomic.PARTIAL_PREFIX}masks"


def _fill(sheet: Sheet, masker: Callable[[], Masker], model_name: str, progress: Path, ledger: Ledger) -> int:
    """A photo's masks are kept in `progress`, since a large set takes hours on a CPU."""
    shapes = [shape for shape in sheet.shapes if shape.corners is not None]
    if not shapes:
        return 0
    boxes = np.array([box_xywh(shape) for shape in shapes])
    boxes[:, 2:] += boxes[:, :2]
    kept = progress / hashlib.sha256(sheet.photo.read_bytes() + boxes.tobytes() + model_name.encode()).hexdigest()
    if not kept.exists():
        crops = masker()(read_photo(sheet.photo), boxes)
        atomic.write_bytes(
            kept, json.dumps([crop and coco.encode_mask(crop, sheet.size_hw) for crop in crops]).encode()
        )
    for shape, mask in zip(shapes, coco.read_json(kept), strict=True):
        if mask is None:
            # Left out, it would teach that its object is background.
            ledger.skip(sheet.source, shape.where, "no mask was found in its box, which becomes a region to ignore")
            shape.crowd, mask = True, coco.box_mask(box_xywh(shape), sheet.size_hw)
        shape.masks, shape.corners, shape.extra = [mask], None, shape.extra | {"model_labelled": True}
    return len(shapes)


def _write_labelme(sheet: Sheet, model_name: str) -> None:
    objects = [
        (IGNORE if s.crowd else s.class_name, coco.decode_mask(s.masks[0]), model_name * ("model_labelled" in s.extra))
        for s in sheet.shapes
    ]
    content = labelme.content(sheet.photo.name, sheet.size_hw, objects)
    path = sheet.photo.with_suffix(".json")
    # a.jpg and a.png may lie side by side.
    atomic.write_bytes(Path(f"{sheet.photo}.json") if path.exists() else path, json.dumps(content).encode())


def label_boxes(
    source: Path, out: Path, masker: Callable[[], Masker], model_name: str, *, as_labelme: bool = False
) -> dict[str, Any]:
    """The same command again goes on from the last photo that was done."""
    sheets, ledger, progress = read_set(source), Ledger(), out / _PROGRESS
    if not any(shape.is_box for sheet in sheets for shape in sheet.shapes):
        raise ZbError(f"every label in {source} has a mask already")
    with atomic.filling(out, spare=progress) as folder:
        sheets = take_in(sheets, folder / "images", ledger)
        count = sum(_fill(s, masker, model_name, progress, ledger) for s in tqdm(sheets, unit="photo", disable=None))
        if as_labelme:
            for sheet in sheets:
                _write_labelme(sheet, model_name)
        else:
            write_set(folder / ANNOTATIONS, sheets, classes_of(sheets), f"masks model-labelled by {model_name}")
    result = {"labelme": str(out / "images")} if as_labelme else {"annotations": str(out / ANNOTATIONS)}
    return result | {"photos": len(sheets), "model_labelled": count, "skipped": ledger.skipped}
