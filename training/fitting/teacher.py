"""A better model's labels for unlabelled frames. Where it is unsure, the student is told nothing.

The teacher sees each frame and its mirror image. An object is taught if both views give it, with a mean score above its
class's threshold. It is taught without a class if they doubt the class. All else that either view suspects becomes a
crowd region, which is neither object nor background.
"""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle
from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.inference.letterbox import shrink
from zb_perception.inference.segmenter import Segmenter
from zb_perception.instances import Instances, MaskCrop
from zb_perception.io import atomic, coco
from zb_perception.io.coco_writer import CocoWriter
from zb_perception.io.file_names import readable
from zb_perception.io.images import write_photo
from zb_training.data.unlabelled import distinct_frames
from zb_training.labelling.annotations import ImportLog

ANNOTATIONS = "annotations.json"
_SUSPECTED_SCORE, _SAME_MASK_IOU, _SURE_OF_CLASS = 0.25, 0.6, 0.8
_LONGEST_SIDE_PX = 1600
# Doubt reaches this share of the frame's longer side past a mask, since a twig's cell or box is seldom centred on it.
_DOUBT_REACH = 0.01
_log = logging.getLogger(__name__)


def _record(category: int, mask: coco.Rle, **marks: Any) -> dict[str, Any]:
    shape = {"bbox": rle.toBbox(mask).tolist(), "area": int(rle.area(mask)), "segmentation": mask}
    return {"category_id": category + 1, "model_labelled": True, **shape, **marks}


def annotations(
    direct: Instances, mirrored: Instances, thresholds: dict[str, float], classes: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    """Yield the COCO annotations that a teacher's two views of one frame support. Other classes are background."""
    size_hw = direct.size_hw
    turned_back = [MaskCrop(c.pixels[:, ::-1], size_hw[1] - c.xyxy[2], c.y) for c in mirrored.crops]
    masks, twins = ([coco.encode_mask(crop, size_hw) for crop in crops] for crops in (direct.crops, turned_back))
    overlaps = np.reshape(rle.iou(masks, twins, [0] * len(twins)), (len(masks), len(twins)))
    doubted, confirmed = np.zeros(size_hw, np.uint8), set()
    for index, name in enumerate(direct.class_names):
        if name not in classes:
            continue
        twin = int(overlaps[index].argmax()) if overlaps[index].max(initial=0) >= _SAME_MASK_IOU else None
        if twin is None or (direct.scores[index] + mirrored.scores[twin]) / 2 < thresholds[name]:
            doubted[direct.crops[index].window] |= direct.crops[index].pixels
            continue
        confirmed.add(twin)
        certainty = min(direct.trust(index).certainty, mirrored.trust(twin).certainty)
        unclassed = mirrored.class_names[twin] != name or certainty < _SURE_OF_CLASS
        yield _record(classes.index(name), masks[index], iscrowd=int(unclassed), unclassed=unclassed)
    for index, crop in enumerate(turned_back):
        if index not in confirmed and mirrored.class_names[index] in classes:
            doubted[crop.window] |= crop.pixels
    if doubted.any():
        side = 2 * round(_DOUBT_REACH * max(size_hw)) + 1
        region = MaskCrop.tight(cv2.dilate(doubted, np.ones((side, side), np.uint8)) > 0)
        yield _record(0, coco.encode_mask(region, size_hw), iscrowd=1)


class Teacher:
    """A model file or a run that labels the frames of `sources` for a student with `classes`."""

    def __init__(self, model: Path, sources: Sequence[Path], classes: tuple[str, ...]) -> None:
        if missing := [source for source in sources if not source.exists()]:
            raise ZbError(f"--unlabelled {missing[0]}: no such file or folder")
        self._segmenter, self._sources, self._classes = Segmenter(model), sources, classes
        self.info = self._segmenter.info
        if unknown := [name for name in classes if name not in self.info.classes]:
            raise ZbError(f"the teacher has no class {unknown[0]}, so it would teach that there is none in the photos")
        names = [readable(source.resolve().name) for source in sources]
        self.description = f"{', '.join(names)} model-labelled by {self.info.recipe}"
        self.identity = hashlib.sha256(self.info.model_dump_json().encode()).hexdigest(), *names
        """What a resumed run must be given again."""

    def label(self, out: Path) -> None:
        """Write the frames and their model-made labels into the new folder `out`, as a COCO set."""
        thresholds = dict(zip(self.info.classes, self.info.score_thresholds, strict=True))
        self._segmenter.score_threshold = min(_SUSPECTED_SCORE, *thresholds.values())
        writer, log = CocoWriter(self._classes), ImportLog()
        frames = (rgb for source in self._sources for _, rgb in distinct_frames(source, log))
        with atomic.filling(out) as folder:
            for number, whole in enumerate(tqdm(frames, "teacher", unit="frame", disable=None), 1):
                scale = min(_LONGEST_SIDE_PX / max(whole.shape), 1)
                height, width = (max(round(side * scale), 1) for side in whole.shape[:2])
                write_photo(folder / (name := f"images/{number:06d}.jpg"), rgb := shrink(whole, (height, width)))
                views = self._segmenter(rgb), self._segmenter(cv2.flip(rgb, 1))
                image = {"file_name": name, "height": height, "width": width}
                writer.add(image, annotations(*views, thresholds, self._classes))
            if not writer.images:
                raise ZbError(f"--unlabelled: nothing could be read: {log.first()}")
            writer.write(folder / ANNOTATIONS, coco.FORMAT_VERSION, {"description": self.description})
        for entry in log.skipped:
            _log.warning("--unlabelled: left out %s", ": ".join(entry.values()))
        _log.info("the teacher labelled %d frames: %s", len(writer.images), writer.instance_counts())

    def close(self) -> None:
        """Free the model's memory."""
        self._segmenter.close()
