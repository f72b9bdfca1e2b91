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
from zb_training.labelling.annotations import IGNORE, AnnotatedImage, ImportLog
from zb_training.labelling.data_sets import ANNOTATIONS, box_xywh, classes_of, read_set, write_set
from zb_training.labelling.formats import labelme
from zb_training.labelling.importing import copy_and_align

type Masker = Callable[[np.ndarray, np.ndarray], list[MaskCrop | None]]
"""From a photo and boxes [N, 4], xyxy, to their masks."""
_PROGRESS = f"{atomic.PARTIAL_PREFIX}masks"


def _fill(
    annotated: AnnotatedImage, masker: Callable[[], Masker], model_name: str, progress: Path, log: ImportLog
) -> int:
    """Give an image's boxes masks, and return their number. The masks are cached in `progress`, for resuming."""
    shapes = [shape for shape in annotated.shapes if shape.corners is not None]
    if not shapes:
        return 0
    boxes = np.array([box_xywh(shape) for shape in shapes])
    boxes[:, 2:] += boxes[:, :2]
    kept = progress / hashlib.sha256(annotated.photo.read_bytes() + boxes.tobytes() + model_name.encode()).hexdigest()
    if not kept.exists():
        crops = masker()(read_photo(annotated.photo), boxes)
        atomic.write_bytes(
            kept, json.dumps([crop and coco.encode_mask(crop, annotated.size_hw) for crop in crops]).encode()
        )
    for shape, mask in zip(shapes, coco.read_json(kept), strict=True):
        if mask is None:
            # Left out, it would teach that its object is background.
            log.skip(annotated.source, shape.where, "no mask was found in its box, which becomes a region to ignore")
            shape.crowd, mask = True, coco.box_mask(box_xywh(shape), annotated.size_hw)
        shape.masks, shape.corners, shape.extra = [mask], None, shape.extra | {"model_labelled": True}
    return len(shapes)


def _write_labelme(annotated: AnnotatedImage, model_name: str) -> None:
    objects = [
        (IGNORE if s.crowd else s.class_name, coco.decode_mask(s.masks[0]), model_name * ("model_labelled" in s.extra))
        for s in annotated.shapes
    ]
    content = labelme.content(annotated.photo.name, annotated.size_hw, objects)
    path = annotated.photo.with_suffix(".json")
    # a.jpg and a.png may lie side by side.
    atomic.write_bytes(Path(f"{annotated.photo}.json") if path.exists() else path, json.dumps(content).encode())


def label_boxes(
    source: Path, out: Path, masker: Callable[[], Masker], model_name: str, *, as_labelme: bool = False
) -> dict[str, Any]:
    """Give every box of a set a mask, and write the result into `out`. The same call again resumes."""
    annotated_images, log, progress = read_set(source), ImportLog(), out / _PROGRESS
    if not any(shape.is_box for annotated in annotated_images for shape in annotated.shapes):
        raise ZbError(f"every label in {source} has a mask already")
    with atomic.filling(out, spare=progress) as folder:
        annotated_images = copy_and_align(annotated_images, folder / "images", log)
        count = sum(
            _fill(s, masker, model_name, progress, log) for s in tqdm(annotated_images, unit="photo", disable=None)
        )
        if as_labelme:
            for annotated in annotated_images:
                _write_labelme(annotated, model_name)
        else:
            write_set(
                folder / ANNOTATIONS,
                annotated_images,
                classes_of(annotated_images),
                f"masks model-labelled by {model_name}",
            )
    result = {"labelme": str(out / "images")} if as_labelme else {"annotations": str(out / ANNOTATIONS)}
    return result | {"photos": len(annotated_images), "model_labelled": count, "skipped": log.skipped}
