"""`zb data pick`: the photos or frames that a model is unsure of and that differ from each other."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.inference.letterbox import shrink
from zb_perception.inference.segmenter import Segmenter
from zb_perception.io import atomic
from zb_perception.io.images import read_photo
from zb_perception.io.sources import OutputNames
from zb_training.labelling.annotations import ImportLog
from zb_training.labelling.candidates import LOWEST_SCORE, candidates, doubt
from zb_training.labelling.data_sets import read_set

_SMALL_HW, _LAYOUT_HW, _COLOUR_BINS = (192, 256), (6, 8), 4
_SAME = 0.01
"""Appearances nearer than this are one photo, saved twice."""
# A model that misses everything has no doubt, so doubt alone must not decide.
_BASE_DOUBT = 0.25


def appearance(rgb: np.ndarray) -> np.ndarray:
    """Return a vector of a photo's colours and coarse layout. Unrelated scenes are about 1 apart."""
    small = shrink(rgb, _SMALL_HW)
    colours = cv2.calcHist([small], [0, 1, 2], None, [_COLOUR_BINS] * 3, [0, 256] * 3).ravel()
    layout = cv2.resize(small.mean(2, np.float32), _LAYOUT_HW[::-1], interpolation=cv2.INTER_AREA).ravel()
    layout -= layout.mean()
    return np.r_[np.sqrt(colours / colours.sum()), layout / (2 * np.linalg.norm(layout) + 100)].astype(np.float32)


def _sharpness(rgb: np.ndarray) -> float:
    return float(cv2.Laplacian(cv2.cvtColor(shrink(rgb, _SMALL_HW), cv2.COLOR_RGB2GRAY), cv2.CV_32F).std())


def choose(worth: np.ndarray, looks: np.ndarray, count: int, labelled: Sequence[np.ndarray] = ()) -> list[int]:
    """Return up to `count` indices, best first.

    Each has the highest `worth` times the distance from its row of `looks` to the nearest that is chosen or
    `labelled`. Nothing is chosen that has no worth, or that looks the same as one of those.
    """
    distances, chosen = np.full(len(worth), 2.0), list[int]()
    for look in labelled:
        distances = np.minimum(distances, np.linalg.norm(looks - look, axis=1))
    while len(chosen) < count and (gains := worth * distances * (distances > _SAME)).any():
        chosen.append(int(gains.argmax()))
        distances = np.minimum(distances, np.linalg.norm(looks - looks[chosen[-1]], axis=1))
    return chosen


def _worth(doubts: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """Weigh each doubt against the usual one. A frame far more blurred than most, or blank, counts for less."""
    usual_doubt, usual_sharpness = (max(float(values.mean()), 1e-6) for values in (doubts, sharpness))
    return np.sqrt(_BASE_DOUBT + doubts / usual_doubt) * np.minimum(2 * sharpness / usual_sharpness, 1) ** 2


def pick(
    source: Path, out: Path, segmenter: Segmenter, count: int, topic: str | None = None, labelled: Path | None = None
) -> dict[str, Any]:
    """Copy the `count` photos or frames of `source` that are most worth labelling into the new folder `out`."""
    log, names, files, looks, measures = ImportLog(), [], [], [], []
    segmenter.score_threshold = LOWEST_SCORE
    with atomic.filling(out) as folder:
        known = [appearance(read_photo(annotated.photo)) for annotated in (read_set(labelled) if labelled else ())]
        for number, candidate in enumerate(tqdm(candidates(source, log, topic), unit="photo", disable=None)):
            names.append(candidate.name)
            files.append(candidate.file or folder / f".{number}.jpg")
            looks.append(appearance(candidate.rgb))
            measures.append((doubt(segmenter(candidate.rgb)), _sharpness(candidate.rgb)))
            if not candidate.file:
                candidate.save(files[-1])
        if not names:
            raise ZbError(f"nothing could be read: {log.first() if log.skipped else source}")
        doubts, sharpness = np.transpose(measures)
        taken, picked = OutputNames(), {}
        for number in choose(_worth(doubts, sharpness), np.array(looks), count, known):
            name = taken.claim(names[number], names[number].suffix)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(files[number], folder / name)
            picked[name] = doubts[number]
    warnings = [f"only {len(picked)} differ from each other and from what is labelled"] * (len(picked) < count)
    return {
        "out": str(out),
        "considered": len(names),
        "photos": len(picked),
        "picked": [{"photo": str(name), "doubt": round(float(own), 2)} for name, own in picked.items()],
        "warnings": warnings,
        "skipped": log.skipped,
    }
