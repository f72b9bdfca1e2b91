"""`zb data label` on new photos or a bag: a model's masks as Labelme files, the least certain first."""

import json
from pathlib import Path
from typing import Any

from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.inference.segmenter import Segmenter
from zb_perception.io import atomic
from zb_perception.io.file_names import readable, utf8_path
from zb_training.labelling.annotations import ImportLog
from zb_training.labelling.candidates import LOWEST_SCORE, candidates, doubt
from zb_training.labelling.formats import labelme


def prelabel(
    source: Path, out: Path, segmenter: Segmenter, *, most: int | None, topic: str | None, seconds: float
) -> dict[str, Any]:
    """Write model-labelled Labelme files of photos or a bag into `out`, numbered with the least certain first."""
    log, info, chosen = ImportLog(), segmenter.info, segmenter.score_threshold
    thresholds = {
        n: own if chosen is None else chosen for n, own in zip(info.classes, info.score_thresholds, strict=True)
    }
    segmenter.score_threshold = min(LOWEST_SCORE, *thresholds.values())
    ranking: list[tuple[float, int, Path]] = []
    with atomic.filling(out) as folder:
        for number, candidate in enumerate(tqdm(candidates(source, log, topic, seconds), unit="photo", disable=None)):
            found = segmenter(candidate.rgb)
            objects = [
                (class_name, crop, f"{info.recipe} model, score {score:.2f}")
                for class_name, crop, score in zip(found.class_names, found.crops, found.scores, strict=True)
                if score >= thresholds[class_name]
            ]
            candidate.save(folder / f".{number}.jpg")
            (folder / f".{number}.json").write_text(json.dumps(labelme.content("", found.size_hw, objects)))
            ranking.append((-doubt(found), number, candidate.name))
            if most and len(ranking) > most:
                ranking.sort()
                for path in folder.glob(f".{ranking.pop()[1]}.*"):
                    path.unlink()
        if not ranking:
            raise ZbError(f"nothing could be read: {log.first() if log.skipped else source}")
        for place, (_, number, name) in enumerate(sorted(ranking), 1):
            stem = readable("_".join(name.with_suffix("").parts))[-70:]
            photo = f"{place:0{max(len(str(len(ranking))), 3)}}_{stem}{name.suffix.lower()}"
            content = json.loads((folder / f".{number}.json").read_text()) | {"imagePath": photo}
            (folder / f".{number}.jpg").rename(path := folder / utf8_path(photo))
            path.with_suffix(".json").write_text(json.dumps(content, indent=1))
    return {"labelme": str(out), "photos": len(ranking), "labels": "model-labelled", "skipped": log.skipped}
