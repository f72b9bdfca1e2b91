"""targets.jsonl: one line for each colour frame."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field

from zb_perception.apps.replay.run import Result
from zb_perception.common.formats import check_format_version
from zb_perception.common.schema import Schema
from zb_perception.errors import ZbError
from zb_perception.geometry.poses import quaternion
from zb_perception.targets.target import Target

FORMAT_VERSION, FILE = 2, "targets.jsonl"
_MAX_LINE = 2**24
_Vector = tuple[float, float, float]


class _Item(Schema):
    model_config = ConfigDict(extra="ignore")
    id: str
    class_name: str = Field(alias="class")


class StoredDetection(_Item):
    """A 2D detection as it is read back. Its box is xyxy, in pixels."""

    box: tuple[float, float, float, float]


class StoredTarget(_Item):
    """An offered target as it is read back, in metres in its frame's `frame_id`."""

    position: _Vector
    orientation: tuple[float, float, float, float]
    size: _Vector
    stalk: _Vector | None


class StoredClaim(Schema):
    """What was said of the claimed target. One of `state` and `refusal` is None."""

    id: str
    state: str | None
    refusal: str | None


class StoredFrame(Schema):
    """The parts of a line that a comparison needs."""

    model_config = ConfigDict(extra="ignore")
    stamp_ns: int
    frame_id: str
    located: bool
    detections: list[StoredDetection] = Field(max_length=1000)
    targets: list[StoredTarget] = Field(max_length=5000)
    claimed: StoredClaim | None = None
    """Format 1 has none."""


def _rounded(values: Any, digits: int = 5) -> list[float]:
    return list(np.round(np.asarray(values, float), digits).tolist())


def _target(target: Target) -> dict[str, Any]:
    record: dict[str, Any] = {"id": target.id, "class": target.class_name, "score": round(target.score, 4)}
    if target.located:
        record |= {"position": _rounded(target.position), "orientation": _rounded(quaternion(target.rotation))}
        record |= {"size": _rounded(target.size), "stalk": None if target.stalk is None else _rounded(target.stalk)}
    return record | ({"refusal": target.refusal} if target.refusal else {})


def frame_record(number: int, result: Result) -> dict[str, Any]:
    """Return the JSON record of frame `number`."""
    detections, claimed = [], result.claimed
    if frame := result.frame:
        found = zip(frame.ids, frame.instances.class_names, frame.instances.scores, frame.instances.boxes, strict=True)
        detections = [
            {"id": name, "class": class_name, "score": round(float(score), 4), "box": _rounded(box, 1)}
            for name, class_name, score, box in found
        ]
    return {
        "format_version": FORMAT_VERSION,
        "frame": number,
        "stamp_ns": result.stamp_ns,
        "frame_id": result.frame_id,
        "located": result.located is not None,
        "trouble": result.trouble,
        "targets": [_target(target) for target in result.targets if not target.refusal],
        "refused": [_target(target) for target in result.targets if target.refusal],
        "detections": detections,
        "claimed": claimed and {"id": claimed.id, "state": claimed.state, "refusal": claimed.refusal},
    }


def read_frames(replay: Path) -> Iterator[StoredFrame]:
    """Yield the frames of a replay's folder, or of its targets.jsonl alone."""
    path = replay / FILE if replay.is_dir() else replay
    if not path.is_file():
        raise ZbError(f"{replay} is not an earlier replay: there is no {path}")
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), 1):
            if not line.strip():
                continue
            try:
                values = json.loads(line)
                version = values["format_version"]
            except (ValueError, RecursionError, KeyError, TypeError) as error:
                raise ZbError(f"{path}, line {number}: not a frame of `zb replay` in UTF-8") from error
            check_format_version("replay", version, FORMAT_VERSION, path)
            yield StoredFrame.parse(values, source=f"{path}, line {number}")
