"""One cut or cluster, as several frames have shown it."""

from collections import Counter, deque
from dataclasses import replace

import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.targets.obstacles import Obstacles
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Refusal, Target, frame
from zb_perception.vectors import across, length, unit

_SIGHTINGS, _VOTES, _APPROACH_FRAMES = 8, 24, 3
# Frames of one pass share much of their error, so fusing removes only the rest.
_SHARED_ERROR = 0.8
# What a branch bears is hidden in many views, so two sightings of it count for good.
_LASTING: tuple[Refusal, ...] = ("carries_retained", "carries_fruit")
_OF_THE_VIEW = (None, "out_of_range", "poor_depth", "partly_hidden")


class Track:
    def __init__(self, track_id: str, first: Target) -> None:
        self.id = track_id
        self.sightings: deque[Target] = deque(maxlen=_SIGHTINGS)
        self.votes: deque[tuple[str, float]] = deque(maxlen=_VOTES)
        self.obstacles: deque[Obstacles] = deque(maxlen=_APPROACH_FRAMES)
        self.objections: Counter[Refusal | None] = Counter()
        self.closed: Refusal | None = None
        """`done` or `skipped`."""
        self.disputed = False
        """The latest look at its wood found the base elsewhere."""
        self.offered: Target | None = None
        self.fused = first

    def add(self, sighting: Target, certainty: float) -> None:
        self.sightings.append(sighting)
        self.votes.append((sighting.class_name, certainty))
        self.objections[sighting.refusal] += 1
        self.disputed = False
        self.fused = self._fuse()

    def _fuse(self) -> Target:
        latest = self.sightings[-1]
        sightings = [sighting for sighting in self.sightings if not sighting.refusal] or list(self.sightings)
        positions, covariances = (
            np.array([getattr(s, name) for s in sightings]) for name in ("position", "covariance")
        )
        variances = np.trace(covariances, axis1=1, axis2=2)
        weights = 1 / (variances + length(positions - np.median(positions, axis=0)) ** 2)
        weights /= weights.sum()
        position = weights @ positions
        scatter = (positions - position).T * weights @ (positions - position)
        covariance = np.tensordot(weights, covariances, 1) * (_SHARED_ERROR + (1 - _SHARED_ERROR) * weights @ weights)
        stalks = [sighting.stalk - sighting.position for sighting in sightings if sighting.stalk is not None]
        stalk = position + np.median(stalks, axis=0) if len(stalks) >= min(2, len(sightings)) else None
        if latest.is_cut:
            axis, axis_error = unit(weights @ np.array([sighting.axis for sighting in sightings])), latest.axis_error
        else:
            like = [sighting for sighting in sightings if (sighting.stalk is None) == (stalk is None)][-1]
            axis, axis_error = like.axis if stalk is None else unit(position - stalk), like.axis_error
        return replace(
            latest,
            class_name=Counter(name for name, _ in self.votes if name != RETAINED).most_common(1)[0][0],
            score=float(np.mean([sighting.score for sighting in sightings])),
            refusal=None,
            position=position,
            rotation=frame(axis, unit(across(latest.rotation[:, 2], axis))),
            size=weights @ np.array([sighting.size for sighting in sightings]),
            covariance=covariance + scatter / 2,
            axis_error=axis_error,
            stalk=stalk,
            id=self.id,
        )

    def refusal(self, now_ns: int, settings: TargetSettings) -> Refusal | None:
        """All but the approach and the rival, which depend on more than this track."""
        if self.closed:
            return self.closed
        if now_ns - self.fused.seen_ns > settings.max_age * 1e9:
            return "stale"
        if lasting := [reason for reason in _LASTING if self.objections[reason] >= 2]:
            return lasting[0]
        if latest := self.sightings[-1].refusal:
            return latest
        if self.disputed:
            return "second_cut"
        reasons = Counter(sighting.refusal for sighting in self.sightings)
        if reasons.pop(None) < settings.confirm_frames:
            return "unconfirmed"
        against = [sighting.refusal for sighting in self.sightings if sighting.refusal not in _OF_THE_VIEW]
        if len(against) > 0.4 * len(self.sightings):
            return Counter(against).most_common(1)[0][0]
        support = sum(certainty for name, certainty in self.votes if name == self.fused.class_name) / len(self.votes)
        return "class_unsure" if support < settings.min_certainty or self.votes[-1][0] == RETAINED else None
