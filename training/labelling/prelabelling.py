"""`zb data label` on new photos or a bag: a model's masks as Labelme files, the least certain first."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from zb_perception.bags.camera_topics import find_colour
from zb_perception.bags.reader import Bag, bag_files
from zb_perception.errors import ZbError
from zb_perception.inference.segmenter import Segmenter
from zb_perception.instances import Instances
from zb_perception.io import atomic
from zb_perception.io.images import PHOTO_SUFFIXES, read_photo, write_photo
from zb_perception.io.sources import find_media
from zb_perception.messages.serialized_image import SerializedImage
from zb_training.labelling.annotations import ImportLog
from zb_training.labelling.formats import labelme

_LOWEST_SCORE = 0.1


def _photos(source: Path, log: ImportLog) -> Iterator[tuple[str, np.ndarray]]:
    for path, name in find_media([source], PHOTO_SUFFIXES).items():
        with log.skipping(path, "the photo"):
            yield "_".join(name.with_suffix("").parts)[-70:], read_photo(path)


def _frames(source: Path, topic: str | None, seconds: float, log: ImportLog) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a bag's frames, `seconds` apart. Each is named by its time, so `zb data split` keeps a pass together."""
    bag, last_ns = Bag(source), -np.inf
    topic = find_colour(bag.topics, topic)
    for entry in bag:
        if entry.topic == topic and abs(entry.recorded_ns - last_ns) >= seconds * 1e9:
            with log.skipping(source, f"the frame at {entry.recorded_ns} ns"):
                rgb, last_ns = (
                    SerializedImage(entry.serialised, entry.type_name, ros1=entry.ros1).decode()[1],
                    entry.recorded_ns,
                )
                when = str(np.datetime64(entry.recorded_ns // 10**6, "ms"))
                yield when.translate(str.maketrans("T.", "__", "-:")), rgb
    for sentence in bag.damage.values():
        log.skip(source, "part of the bag", sentence)


def _doubt(instances: Instances) -> float:
    """Return how many detections a person can expect to add, remove or rename."""
    certainties = np.array([instances.trust(index).certainty for index in range(len(instances))])
    return float(np.minimum(instances.scores, 1 - instances.scores).sum() + instances.scores @ (1 - certainties))


def prelabel(
    source: Path, out: Path, segmenter: Segmenter, *, most: int | None, topic: str | None, seconds: float
) -> dict[str, Any]:
    """Write model-labelled Labelme files of photos or a bag into `out`, numbered with the least certain first."""
    log, info, chosen = ImportLog(), segmenter.info, segmenter.score_threshold
    thresholds = {
        n: own if chosen is None else chosen for n, own in zip(info.classes, info.score_thresholds, strict=True)
    }
    segmenter.score_threshold = min(_LOWEST_SCORE, *thresholds.values())
    pictures = _frames(source, topic, seconds, log) if bag_files(source) else _photos(source, log)
    ranking: list[tuple[float, int, str]] = []
    with atomic.filling(out) as folder:
        for number, (name, rgb) in enumerate(tqdm(pictures, unit="photo", disable=None)):
            found = segmenter(rgb)
            objects = [
                (class_name, crop, f"{info.recipe} model, score {score:.2f}")
                for class_name, crop, score in zip(found.class_names, found.crops, found.scores, strict=True)
                if score >= thresholds[class_name]
            ]
            write_photo(folder / f".{number}.jpg", rgb)
            (folder / f".{number}.json").write_text(json.dumps(labelme.content("", found.size_hw, objects)))
            ranking.append((-_doubt(found), number, name))
            if most and len(ranking) > most:
                ranking.sort()
                for path in folder.glob(f".{ranking.pop()[1]}.*"):
                    path.unlink()
        if not ranking:
            raise ZbError(f"nothing could be read: {log.first()}")
        for place, (_, number, name) in enumerate(sorted(ranking), 1):
            stem = f"{place:0{max(len(str(len(ranking))), 3)}}_{name}"
            content = json.loads((folder / f".{number}.json").read_text()) | {"imagePath": f"{stem}.jpg"}
            (folder / f".{number}.jpg").rename(folder / f"{stem}.jpg")
            (folder / f"{stem}.json").write_text(json.dumps(content, indent=1))
    return {"labelme": str(out), "photos": len(ranking), "labels": "model-labelled", "skipped": log.skipped}
