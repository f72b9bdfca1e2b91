"""What a planner would have been told differently in two replays. Ids are not compared: a new model numbers anew."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zb_perception.apps.replay.records import StoredClaim, StoredDetection, StoredFrame, StoredTarget, read_frames
from zb_perception.classes import CLUSTER
from zb_perception.geometry.poses import pose_matrix
from zb_perception.geometry.vectors import degrees_between, length
from zb_perception.targets.tracking.ids import match

# Farther apart than this, they are two objects and not one that has moved.
_SAME_M, _SAME_PX = 0.05, 40


class Tolerances(NamedTuple):
    """How far two replays may differ and still pass."""

    mm: float = 3
    degrees: float = 5
    px: float = 8
    frames: int = 0


class _Change(NamedTuple):
    what: str
    item: Any
    amount: float = 0
    detail: str = ""


def _target_changes(old: StoredTarget, new: StoredTarget, limits: Tolerances) -> Iterator[_Change]:
    turns = [pose_matrix((*target.position, *target.orientation))[:3, :3].T for target in (old, new)]
    angles = degrees_between(*turns)
    figures = [
        ("moved", 1000 * length(np.subtract(new.position, old.position)), limits.mm, "mm"),
        ("turned", max(angles[0], angles[2]), limits.degrees, "degrees"),
        ("changed in size", 1000 * np.abs(np.subtract(new.size, old.size)).max(), limits.mm, "mm"),
    ]
    if old.stalk and new.stalk:
        figures.append(("moved its stalk", 1000 * length(np.subtract(new.stalk, old.stalk)), limits.mm, "mm"))
    elif old.stalk or new.stalk:
        yield _Change("lost its stalk" if old.stalk else "gained a stalk", old)
    for what, amount, limit, unit in figures:
        # An angle from rounded quaternions is not quite zero.
        if amount > limit + 1e-4:
            yield _Change(what, old, amount, f" by up to {amount:.1f} {unit}")


def _box_changes(old: StoredDetection, new: StoredDetection, limits: Tolerances) -> Iterator[_Change]:
    if (amount := np.abs(np.subtract(new.box, old.box)).max()) > limits.px:
        yield _Change("moved", old, amount, f" by up to {amount:.0f} px")


def _claim_changes(old: StoredClaim | None, new: StoredClaim | None) -> Iterator[_Change]:
    before, after = (claim.state or claim.refusal if claim else "absent" for claim in (old, new))
    if before != after:
        yield _Change("changed its state", old or new, 0, f" from {before} to {after}")


def _changes(old: StoredFrame, new: StoredFrame, limits: Tolerances) -> Iterator[_Change]:
    """Yield the changes in a frame's claim, and in its offers or, if neither replay placed it in space, its boxes."""
    yield from _claim_changes(old.claimed, new.claimed)
    in_space = old.located or new.located
    before, after = (list[Any](frame.targets if in_space else frame.detections) for frame in (old, new))
    pairs: dict[int, int] = {}
    if before and after:
        places = [np.array([item.position if in_space else item.box for item in items]) for items in (before, after)]
        picks = [np.array([item.class_name == CLUSTER for item in items]) for items in (before, after)]
        reach = max(_SAME_M, limits.mm / 500) if in_space else max(_SAME_PX, 4 * limits.px)
        pairs = match(length(places[0][:, None] - places[1]) / reach + (picks[0][:, None] != picks[1]))
    yield from (_Change("vanished", item) for row, item in enumerate(before) if row not in pairs)
    yield from (_Change("appeared", item) for column, item in enumerate(after) if column not in pairs.values())
    for one, other in ((before[row], after[column]) for row, column in pairs.items()):
        if one.class_name != other.class_name:
            yield _Change("changed its class", one, 0, f" to {other.class_name}")
        yield from (_target_changes if in_space else _box_changes)(one, other, limits)


def _described(change: _Change, frames: int, first: int) -> dict[str, Any]:
    item = change.item
    if isinstance(item, StoredClaim):
        kind, where = "claim", ""
    else:
        kind = "box" if isinstance(item, StoredDetection) else "pick" if item.class_name == CLUSTER else "cut"
        place = ", ".join(f"{value:.4g}" for value in (item.box if kind == "box" else np.round(item.position, 3)))
        where = f" ({item.class_name}) at ({place})"
    text = f"{kind} {item.id}{where} {change.what}{change.detail}"
    text += f", in frame {first}" + f" and {frames - 1} more" * (frames > 1)
    return {"change": change.what, "kind": kind, "id": item.id, "frames": frames, "first_frame": first, "text": text}


def _mismatch(number: int, old: StoredFrame | None, new: StoredFrame | None) -> str | None:
    if old is None or new is None:
        return f"{'this replay' if old else 'the expected replay'} ends early, after {number} frames"
    if old.stamp_ns != new.stamp_ns:
        return f"frame {number} has another stamp, so the two are not of the same bag and topic"
    if old.frame_id != new.frame_id:
        return f"frame {number} has its targets in {new.frame_id!r}, and had them in {old.frame_id!r}"
    return None


def compare(expected: Path, actual: Path, limits: Tolerances) -> dict[str, Any]:
    """Compare two replays frame by frame. Return `passed`, and the `differences` beyond `limits`."""
    seen: dict[tuple[str, type, str], tuple[_Change, int, int]] = {}
    faults: Sequence[dict[str, Any]] = ()
    for number, (old, new) in enumerate(zip_longest(read_frames(expected), read_frames(actual))):
        if text := _mismatch(number, old, new):
            faults = [{"change": "other frames", "first_frame": number, "text": text}]
            break
        for change in _changes(old, new, limits):
            key = change.what, type(change.item), change.item.id
            worst, frames, first = seen.get(key, (change, 0, number))
            seen[key] = max(worst, change, key=lambda one: one.amount), frames + 1, first
    differences = [*faults, *(_described(*entry) for entry in seen.values() if entry[1] > limits.frames)]
    verdict = {"passed": not differences, "expected": str(expected), "tolerances": limits._asdict()}
    return verdict | {"differences": differences}
