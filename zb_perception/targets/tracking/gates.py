"""Which track a sighting belongs to, by its place in the world frame."""

from collections.abc import Sequence

import numpy as np

from zb_perception.geometry.vectors import across, length
from zb_perception.targets import thresholds as limits
from zb_perception.targets.target import Refusal, Target
from zb_perception.targets.tracking.ids import match
from zb_perception.targets.tracking.track import Track

_WIDE_GATES = 2.5


def _distances(sightings: Sequence[Target], known: Sequence[Target]) -> np.ndarray:
    """Return [sightings, known], in which 1 is the edge of the gate."""
    offsets = np.array([target.position for target in sightings])[:, None] - [target.position for target in known]
    axes, new_axes = (np.array([target.axis for target in targets]) for targets in (known, sightings))
    cuts, new_cuts = (np.array([target.is_cut for target in targets]) for targets in (known, sightings))
    turns = np.degrees(np.arccos((new_axes @ axes.T).clip(-1, 1))) / limits.GATE_DEGREES
    as_cuts = np.hypot(length(across(offsets, axes)), (offsets * axes).sum(-1) / _WIDE_GATES) / limits.GATE_M
    as_cuts = np.where(turns < 1, np.hypot(as_cuts, turns / 2), np.inf)
    return np.where(cuts == new_cuts[:, None], np.where(cuts, as_cuts, length(offsets) / 1.5 / limits.GATE_M), np.inf)


def closed_nearby(target: Target, closed: Sequence[Track]) -> Refusal | None:
    """Return `done` or `skipped` if the planner said so of this place, whichever track a second mask has given it."""
    distances = _distances([target], [track.latest for track in closed])[0] if closed else np.ones(1)
    if distances.min() < 1:
        return closed[int(distances.argmin())].closed
    return "done" if any(track.removed and _on_stub(target, track.latest) for track in closed) else None


def _on_stub(target: Target, cut: Target) -> bool:
    """Return whether a target lies on the stub that a cut has left, which is too short to show its direction."""
    offset = target.position - cut.position
    within = -cut.size[0] < offset @ cut.axis < limits.GATE_M
    return bool(target.is_cut and within and length(across(offset, cut.axis)) < cut.diameter)


def associate(sightings: list[Target], tracks: list[Track]) -> dict[int, Track]:
    """Pair sightings with tracks. A decided track that finds none in its gate takes a new one from further away."""
    if not (sightings and tracks):
        return {}
    distances = _distances(sightings, [track.latest for track in tracks])
    pairs = match(distances)
    distances[list(pairs)] = np.inf
    reaches = [track.decided and not track.removed for track in tracks]
    distances[:, [n for n, track in enumerate(tracks) if n in pairs.values() or not reaches[n]]] = np.inf
    return {row: tracks[column] for row, column in (pairs | match(distances / _WIDE_GATES)).items()}
