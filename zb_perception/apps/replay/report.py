"""A replay's totals, and its page. What is kept does not grow with the number of frames."""

from collections import Counter
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from zb_perception.apps.replay.run import Result
from zb_perception.classes import CLUSTER
from zb_perception.pipeline.outputs import overlay
from zb_perception.pipeline.settings import Settings
from zb_perception.viz.pages import picture_uri, write_page

_PICTURES, _PICTURE_PX, _BARS, _MAX_TRACKS, _MAX_TROUBLES = 12, 960, 200, 500, 10
_NO_DIGITS = str.maketrans("", "", "0123456789")


class Report:
    """Collects the totals, tracks and sample pictures of a replay of `total` frames."""

    def __init__(self, total: int) -> None:
        self.frames = self.undecodable = self._located = self._crowded = 0
        self._total, self._shown = total, set(np.linspace(0, total - 1, _PICTURES).round().astype(int).tolist())
        self._pictures: dict[int, str] = {}
        self._timeline = np.zeros((min(total, _BARS), 2), int)
        self._tracks: dict[str, dict[str, Any]] = {}
        self._offered: tuple[set[str], set[str]] = set(), set()
        self._detections, self._refusals, self.troubles = Counter[str](), Counter[str](), Counter[str]()
        self._aborts, self._claimed = Counter[str](), None
        self._first_wording: dict[str, str] = {}

    def add(self, record: dict[str, Any], result: Result) -> None:
        """Count the next frame."""
        self._detections.update(detection["class"] for detection in record["detections"])
        self._refusals.update(target["refusal"] for target in record["refused"])
        if (claimed := record["claimed"]) and claimed["refusal"] and claimed != self._claimed:
            self._aborts[claimed["refusal"]] += 1
        self._claimed = claimed
        if trouble := result.trouble:
            self.troubles[self._first_wording.setdefault(trouble.translate(_NO_DIGITS), trouble)] += 1
        counts = [0, 0]
        for target in record["targets"]:
            counts[is_pick := target["class"] == CLUSTER] += 1
            self._offered[is_pick].add(target["id"])
            if target["id"] in self._tracks or len(self._tracks) < _MAX_TRACKS:
                track = self._tracks.setdefault(target["id"], {"first": self.frames, "frames": 0})
                track |= target | {"frames": track["frames"] + 1, "frame_id": record["frame_id"]}
        bar = self._timeline[min(self.frames * len(self._timeline) // self._total, len(self._timeline) - 1)]
        np.maximum(bar, counts, out=bar)
        if result.frame and self.frames in self._shown:
            picture = overlay(result.frame, result.located)
            scale = min(_PICTURE_PX / max(picture.shape), 1)
            size_wh = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
            self._pictures[self.frames] = picture_uri(cv2.resize(picture, size_wh, interpolation=cv2.INTER_AREA))
        self.frames += 1
        self.undecodable += result.frame is None
        self._located += result.located is not None
        self._crowded += bool(result.frame and result.frame.instances.overflow)

    def summary(self, damage: dict[str, str]) -> dict[str, Any]:
        """Return the totals and warnings. `damage` is the bag's."""
        warnings = [f"{sentence}. What could be read was replayed." for sentence in damage.values()]
        warnings += [f"{text} ({count} frames)" for text, count in self.troubles.most_common(_MAX_TROUBLES)]
        if self._crowded:
            warnings.append(f"{self._crowded} frames hold more objects than the model has slots for.")
        return {
            "frames": self.frames,
            "frames_located": self._located,
            "frames_undecodable": self.undecodable,
            "bag_is_whole": not damage,
            "detections": dict(self._detections.most_common()),
            "cuts_offered": len(self._offered[0]),
            "picks_offered": len(self._offered[1]),
            "refusals": dict(self._refusals.most_common()),
            "claims_refused": dict(self._aborts.most_common()),
            "warnings": warnings,
        }

    def write(self, path: Path, summary: dict[str, Any], settings: Settings) -> None:
        """Write the HTML page."""
        parts = {"timeline": self._timeline.tolist(), "tracks": list(self._tracks.values()), "pictures": self._pictures}
        write_page(path, "replay.html", summary=summary, settings=settings.model_dump(), **parts)
