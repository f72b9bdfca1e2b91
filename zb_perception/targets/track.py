"""One cut or cluster, as several frames have shown it."""

from collections import Counter, deque
from statistics import median

import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.targets.compiled import Table, kernel
from zb_perception.targets.fitting import sort
from zb_perception.targets.obstacles import Obstacles
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Refusal, Target, frame
from zb_perception.targets.triples import across, unit, vec

_SIGHTINGS, _VOTES, _APPROACH_FRAMES = 8, 24, 3
# Frames of one pass share much of their error, so fusing removes only the rest.
_SHARED_ERROR = 0.8
# What a branch bears is hidden in many views, so two sightings of it count for good.
_LASTING: tuple[Refusal, ...] = ("carries_retained", "carries_fruit")
_COVARIANCE = 9
_OF_THE_VIEW = (None, "out_of_range", "poor_depth", "partly_hidden")


@kernel
def _weighed(rows: Table) -> np.ndarray:
    """The mean row, in which uncertain and stray sightings count less, and their scatter adds to the covariance."""
    count = len(rows)
    weights, values, total, mean = np.zeros(count), np.empty(count), 0.0, np.zeros(rows.shape[1])
    for axis in range(3):
        for index in range(count):
            values[index] = rows[index, axis]
        sort(values)
        for index in range(count):
            middle = (values[count // 2] + values[(count - 1) // 2]) / 2
            weights[index] += rows[index, _COVARIANCE + 4 * axis] + (rows[index, axis] - middle) ** 2
    for index in range(count):
        total += 1 / weights[index]
    remains = _SHARED_ERROR
    for index in range(count):
        weights[index] = 1 / weights[index] / total
        remains += (1 - _SHARED_ERROR) * weights[index] ** 2
        for column in range(_COVARIANCE):
            mean[column] += weights[index] * rows[index, column]
    for index in range(count):
        for cell in range(9):
            scatter = (rows[index, cell // 3] - mean[cell // 3]) * (rows[index, cell % 3] - mean[cell % 3])
            mean[_COVARIANCE + cell] += weights[index] * (remains * rows[index, _COVARIANCE + cell] + scatter / 2)
    return mean


class Track:
    def __init__(self, track_id: str, first: Target) -> None:
        self.id = track_id
        self.sightings: deque[Target] = deque(maxlen=_SIGHTINGS)
        self._rows: deque[np.ndarray] = deque(maxlen=_SIGHTINGS)
        """Each sighting's position, axis, size and covariance."""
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
        self._rows.append(
            np.concatenate([sighting.position, sighting.axis, sighting.size, sighting.covariance.ravel()])
        )
        self.votes.append((sighting.class_name, certainty))
        self.objections[sighting.refusal] += 1
        self.disputed = False
        self.fused = self._fuse()

    def _fuse(self) -> Target:
        latest = self.sightings[-1]
        pairs = list(zip(self.sightings, self._rows, strict=True))
        sightings, rows = zip(*([pair for pair in pairs if not pair[0].refusal] or pairs), strict=True)
        mean = _weighed(np.array(rows)).reshape(6, 3)
        position, stalk = mean[0], None
        stalks = [(sighting.stalk - sighting.position).tolist() for sighting in sightings if sighting.stalk is not None]
        if len(stalks) >= min(2, len(sightings)):
            stalk = position + list(map(median, zip(*stalks, strict=True)))
        if latest.is_cut:
            axis, axis_error = unit(vec(mean[1])), latest.axis_error
        else:
            like = [sighting for sighting in sightings if (sighting.stalk is None) == (stalk is None)][-1]
            axis, axis_error = vec(like.axis) if stalk is None else unit(vec(position - stalk)), like.axis_error
        return latest.but(
            class_name=Counter(name for name, _ in self.votes if name != RETAINED).most_common(1)[0][0],
            score=sum(sighting.score for sighting in sightings) / len(sightings),
            refusal=None,
            position=position,
            rotation=frame(axis, unit(across(vec(latest.rotation[:, 2]), axis))),
            size=mean[2],
            covariance=mean[3:],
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
