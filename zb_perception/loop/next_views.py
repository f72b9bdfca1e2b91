"""Next views: poses of the camera that should settle what a frame withholds for lack of evidence."""

from typing import NamedTuple

import numpy as np

from zb_perception.loop import thresholds as limits
from zb_perception.loop.next_views_chances import Outlook
from zb_perception.loop.next_views_doubts import Doubt, find_doubts
from zb_perception.loop.next_views_places import History, Places
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.target import Target


class NextView(NamedTuple):
    """A pose of the camera for one withheld target. It never authorises a cut."""

    id: str
    refusal: str
    pose: np.ndarray
    """4x4, of the camera's optical frame."""
    gain: float
    """About how many withheld targets it should settle, this one included."""
    unlocks: tuple[str, ...]
    """Their ids, this one first."""

    def transformed(self, matrix: np.ndarray) -> "NextView":
        """Return it in another frame. `matrix` is new_from_old, 4x4."""
        return self._replace(pose=matrix @ self.pose)


def _best_view(
    number: int, doubts: list[Doubt], chances: np.ndarray, outlook: Outlook, places: Places
) -> NextView | None:
    """Return the best free view for one of `doubts`. `chances` is [doubts, places, rolls]."""
    doubt, best = doubts[number], chances[number].max(1)
    # The camera's own place needs no proof, so it is always there to fall back on.
    asked = np.union1d(np.argsort(-best, kind="stable")[: limits.MAX_PLACES_ASKED], [0])
    asked = asked[best[asked] >= limits.MIN_CHANCE_SHARE]
    rolls = chances[number, asked].argmax(1)
    poses = outlook.poses(doubt, asked, rolls)
    shares = chances[:, asked, rolls] * outlook.framing(poses, np.array([other.point for other in doubts]))
    gains = shares.sum(0)
    for choice in np.argsort(-gains - shares[number], kind="stable").tolist():  # Its own target counts double.
        if places.is_free(int(asked[choice])):
            likely = np.flatnonzero(shares[:, choice] >= limits.MIN_CHANCE_SHARE)
            unlocks = doubt.target.id, *(doubts[other].target.id for other in likely if other != number)
            return NextView(doubt.target.id, doubt.refusal, poses[choice], float(gains[choice]), unlocks)
    return None


class ViewPlanner:
    """Remembers where the camera has been, and proposes views when it is asked."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all frames and poses."""
        self._history = History()
        self._latest: tuple[list[Target], Evidence, np.ndarray | None] | None = None

    def observe(self, stamp_ns: int, targets: list[Target], evidence: Evidence, up: np.ndarray | None = None) -> None:
        """Take a frame, with its targets and `up` in its optical frame. This measures nothing."""
        self._history.add(stamp_ns, evidence, frozenset(target.id for target in targets if not target.refusal))
        self._latest = list(targets), evidence, up

    def next_views(self, settings: TargetSettings) -> list[NextView]:
        """Return a view for each withheld target of the latest frame that has one, best first, in its optical frame."""
        if self._latest is None:
            return []
        targets, evidence, up = self._latest
        visits = self._history.trail
        trail = np.linalg.inv(evidence.world_from_camera) @ [visit.world_from_camera for visit in visits]
        # With no gravity, the camera's oldest pose stands for level, so that rolls do not add up.
        up = -trail[0, :3, 1] if up is None else up
        if not (doubts := find_doubts(targets, evidence, up, settings)):
            return []
        places = Places(evidence, self._history, settings.camera_radius)
        outlook = Outlook(evidence, places.points, up, settings)
        failed = [trail[[doubt.target.id not in visit.offered for visit in visits]] for doubt in doubts]
        chances = np.array(list(map(outlook.chances, doubts, failed)))
        views = (_best_view(number, doubts, chances, outlook, places) for number in range(len(doubts)))
        return sorted(filter(None, views), key=lambda view: -view.gain)
