"""`zb predict`: photos and videos to overlays and a COCO file."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from zb_perception.classes import INTERFERING
from zb_perception.errors import ZbError
from zb_perception.inference.segmenter import Segmenter
from zb_perception.io import atomic, coco
from zb_perception.io.coco_writer import CocoWriter
from zb_perception.io.file_names import ascii_alias
from zb_perception.io.images import PHOTO_SUFFIXES, UNREAD_SUFFIXES, read_photo, write_photo
from zb_perception.io.sources import VIDEO_SUFFIXES, OutputNames, Video, find_media
from zb_perception.targets.cut_points import find_cut_points
from zb_perception.viz.overlay import draw_cuts, draw_overlay

FORMAT_VERSION = 1
_log = logging.getLogger(__name__)


def _verdict(found: Sequence[str], classes: Sequence[str]) -> dict[str, Any]:
    """Count a photo's classes. `prune` says whether an interfering branch shows, or is None if the model knows none."""
    prune = any(name in INTERFERING for name in found) if set(classes) & set(INTERFERING) else None
    return {"counts": {name: found.count(name) for name in classes}, "prune": prune}


def _sentence(image: dict[str, Any]) -> str:
    counts = ", ".join(f"{count} {name}" for name, count in image["counts"].items() if count) or "nothing"
    return counts + {True: "; prune", False: "; nothing to prune", None: ""}[image["prune"]]


class _Predictions:
    def __init__(self, segmenter: Segmenter, out: Path) -> None:
        self._segmenter, self._out = segmenter, out.resolve()
        self.coco = CocoWriter(segmenter.info.classes)
        self.photos: dict[str, str] = {}
        self._names = OutputNames()

    def _segment(self, rgb: np.ndarray, source: Path, overlay: Path, **extra: int) -> np.ndarray:
        instances, number = self._segmenter(rgb), len(self.coco.images) + 1
        image: dict[str, Any] = {"file_name": os.path.relpath(source, self._out), "overlay": str(overlay)}
        image |= {"height": rgb.shape[0], "width": rgb.shape[1], "overflow": instances.overflow}
        classes, cuts = self._segmenter.info.classes, find_cut_points(instances, rgb)
        records = [record | {"model_labelled": True} for record in coco.annotations(instances, number, classes)]
        for cut in cuts:
            records[cut.instance]["cut"] = {"pixel": (cut.pixel + 0.5).round(1).tolist(), "angle": round(cut.angle, 3)}
        self.coco.add(image | _verdict(instances.class_names, classes) | extra, records)
        picture = draw_overlay(rgb, instances, classes)
        draw_cuts(picture, cuts)
        return picture

    def add_photo(self, source: Path, name: Path) -> None:
        rgb, overlay = read_photo(source), "overlays" / self._names.claim(name, ".jpg")
        write_photo(self._out / overlay, self._segment(rgb, source, overlay))
        self.photos[str(source)] = _sentence(self.coco.images[-1])

    def add_video(self, source: Path, name: Path) -> None:
        video, overlay, writer = Video(source), "overlays" / self._names.claim(name, ".mp4"), None
        path = self._out / overlay
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            for index, rgb in enumerate(tqdm(video.frames(), name.name, unit="frame", leave=False, disable=None)):
                picture = self._segment(rgb, source, overlay, frame=index)
                if writer is None:
                    codec = cv2.VideoWriter.fourcc(*"mp4v")
                    with ascii_alias(path) as alias:
                        writer = cv2.VideoWriter(alias, codec, video.frame_rate, (rgb.shape[1], rgb.shape[0]))
                if not writer.isOpened():
                    raise ZbError(f"cannot write the video {path}")
                writer.write(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
        finally:
            if writer is not None:
                writer.release()


def predict(segmenter: Segmenter, paths: Sequence[Path], out: Path) -> dict[str, Any]:
    """Write `out`/predictions.json and `out`/overlays. A file that cannot be read is listed, and the rest go on."""
    atomic.refuse_to_overwrite(out)
    predictions, failures = _Predictions(segmenter, out), []
    for source, name in tqdm(
        find_media(paths, PHOTO_SUFFIXES | UNREAD_SUFFIXES | VIDEO_SUFFIXES).items(), unit="file", disable=None
    ):
        try:
            (predictions.add_video if name.suffix.lower() in VIDEO_SUFFIXES else predictions.add_photo)(source, name)
        except ZbError as error:
            _log.warning("%s", error)
            failures.append(str(error))
    if not predictions.coco.images:
        raise ZbError("none of the files could be read")
    info = {"description": "model-labelled by zb predict", "failures": failures, "backend": segmenter.backend}
    predictions.coco.write(out / "predictions.json", FORMAT_VERSION, info | {"model": segmenter.info.model_dump()})
    if crowded := sum(image["overflow"] for image in predictions.coco.images):
        _log.warning("%d images hold more objects than the model has slots for; see `overflow` in the JSON", crowded)
    counts = {name: count for name, count in predictions.coco.instance_counts().items() if count}
    totals = {"images": len(predictions.coco.images), "instances": counts, "failures": failures, "out": str(out)}
    return {"photos": predictions.photos} | totals
