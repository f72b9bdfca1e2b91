"""One cut or cluster over several frames. Its history may add doubt, but an offer is always the present sighting."""

from collections import Counter, deque

import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.vec3 import vec3
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.space.sweep import TargetView
from zb_perception.targets.target import Abort, Refusal, Target

# What a branch bears is hidden in many views, so two sightings of it count until a reset.
_LASTING: tuple[Refusal, ...] = ("carries_retained", "carries_fruit")
AGAINST_THE_CUT: tuple[Refusal, ...] = (
    *_LASTING,
    "too_thick",
    "class_contradicted",
    "rival_chosen",
    "second_cut",
)
"""The refusals that say that the wood must not be cut, and not merely that this view cannot tell."""
_WELL_MEASURED = (None, "no_gravity", "model_lacks_retained", "synthetic_model")
_OF_THE_VIEW = (None, "out_of_range", "poor_depth", "partly_hidden", "misregistered")


class Track:
    """The sightings of one target, in the world frame."""

    def __init__(self, track_id: str, first: Target) -> None:
        self.id, self.latest = track_id, first
        self.place = vec3(first.position)
        self.sightings: deque[Target] = deque(maxlen=limits.SIGHTINGS)
        self.votes: deque[tuple[str, float]] = deque(maxlen=3 * limits.SIGHTINGS)
        self.views: list[TargetView] = []
        """The frames that have shown it, the latest first."""
        self.objections: Counter[Refusal | Abort | None] = Counter()
        self.closed: Refusal | None = None
        """`done` or `skipped`."""
        self.offered: Target | None = None
        """The target as it was offered."""
        self.removed = False
        """Whether its branch or cluster has been seen to be gone."""
        self.last_offer: tuple[Target, Evidence] | None = None
        """Its latest offer and the frame of that, for as long as it may be claimed."""
        self.refused: tuple[int, Refusal | Abort | None] = first.seen_ns, "unconfirmed"
        """The stamp of the last frame that judged it, and what that frame had against it."""

    @property
    def decided(self) -> bool:
        """Whether it stands for a decision that must last until a reset, even if the poses drift."""
        return bool(self.closed or self.lasting() or (self.offered and self.offered.class_name == "competitive"))

    def add(self, sighting: Target, certainty: float) -> None:
        """Take this frame's sighting."""
        self.votes.append((sighting.class_name, certainty))
        self.objections[sighting.refusal] += 1
        self.sightings.append(sighting)
        name = Counter(name for name, _ in self.votes if name != RETAINED).most_common(1)[0][0]
        self.latest = sighting.replace(id=self.id, class_name=name, refusal=None)
        self.place = vec3(sighting.position)

    def _good(self) -> list[Target]:
        return [sighting for sighting in self.sightings if not sighting.refusal]

    def lasting(self) -> Refusal | None:
        """Return the refusal that stands until a reset, if it has one."""
        return next((reason for reason in _LASTING if self.objections[reason] >= 2), None)

    def velocity(self) -> np.ndarray | None:
        """Return its velocity in the world frame in m/s, less what its errors explain, or None if it is too new."""
        good = [sighting for sighting in self.sightings if sighting.refusal in _WELL_MEASURED]
        if len(good) < 2 or good[-1] is not self.sightings[-1]:
            return None
        step, seconds = good[-1].position - good[0].position, (good[-1].seen_ns - good[0].seen_ns) / 1e9
        sigmas = float(step @ np.linalg.solve(good[-1].covariance + good[0].covariance, step)) ** 0.5
        return np.asarray(step / seconds * max(1 - limits.SIGMAS / max(sigmas, 1e-9), 0))

    def scatter(self) -> np.ndarray:
        """Return the covariance of its good sightings about their mean, as wind or noise spreads them."""
        offsets = np.array([sighting.position for sighting in self._good() or [self.latest]])
        offsets -= offsets.mean(0)
        return np.asarray(offsets.T @ offsets / len(offsets))

    def refusal(self, settings: TargetSettings) -> Refusal | Abort | None:
        """Return why its present sighting is withheld. The tracker judges motion, approach, rivals and decisions."""
        if reason := self.lasting() or self.sightings[-1].refusal:
            return reason
        if len(self._good()) < settings.confirm_frames:
            return "unconfirmed"
        against = [sighting.refusal for sighting in self.sightings if sighting.refusal not in _OF_THE_VIEW]
        if len(against) > limits.MAX_OBJECTION_SHARE * len(self.sightings):
            return Counter(against).most_common(1)[0][0]
        support = sum(certainty for name, certainty in self.votes if name == self.latest.class_name) / len(self.votes)
        return "class_unsure" if support < settings.min_certainty else None
