"""The target that the planner has started on, from its offer to the cut."""

import math
from collections import Counter, deque

import numpy as np

from zb_perception.geometry.vectors import degrees_between
from zb_perception.loop import thresholds as limits
from zb_perception.loop.patch import Match, Patch
from zb_perception.loop.sight import Sight
from zb_perception.loop.way import is_blocked, is_entered
from zb_perception.targets import thresholds as target_limits
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.target import Abort, Refusal, Target
from zb_perception.targets.tracking.track import AGAINST_THE_CUT, Track

# A sighting with one of these is not placed well enough to refine a pose.
_POORLY_PLACED = ("poor_depth", "misregistered", "partly_hidden", "base_hidden", "out_of_range")


class Claim:
    """A claimed target in the world frame, with a `state` until it is refused. A refusal is never taken back."""

    def __init__(self, target: Target, stamp_ns: int = 0) -> None:
        self.target, self.stamp_ns = target, stamp_ns
        """`stamp_ns` is that of the last frame that it has judged."""

    @property
    def live(self) -> bool:
        """Whether the planner may go on."""
        return not self.target.refusal

    def abort(self, reason: Abort | Refusal) -> None:
        """Refuse it, unless it is refused already."""
        self.target = self.target.refused(reason)


class AcceptedClaim(Claim):
    """The claim of an `offer`, whose whole way the frame `evidence` showed to be free."""

    def __init__(self, offer: Target, evidence: Evidence) -> None:
        super().__init__(offer.replace(state="tracked"), offer.seen_ns)
        sight = Sight(evidence)
        self._covariance, self._start = offer.covariance, sight.camera_position
        """Of the last sighting that refined the pose, and the camera's place at the offer."""
        self._last = self._reference = self._next_reference = sight
        self._take_patches(sight, offer)
        self._objections: deque[Abort | Refusal | None] = deque(maxlen=target_limits.SIGHTINGS)

    def update(self, evidence: Evidence, stamp_ns: int, track: Track | None, settings: TargetSettings) -> None:
        """Judge the next frame, which the tracker has seen. `track` is the claimed one."""
        if not self.live:
            return
        in_order, self.stamp_ns = stamp_ns > self.stamp_ns, stamp_ns
        sight = Sight(evidence)
        if reason := self._follow(sight, track, settings) if in_order else "no_input":
            self.abort(reason)

    def _follow(self, sight: Sight, track: Track | None, settings: TargetSettings) -> Abort | Refusal | None:
        near, matches = sight.is_too_near(self.target, settings), [patch.match(sight) for patch in self._patches]
        if is_entered(sight, self._reference, self.target, settings):
            return "way_entered"
        if self._has_moved(sight, matches, settings):
            return "moved"
        if is_blocked(sight, self._last, self.target, settings):
            return "no_approach"
        sighting = self._sighting(track, near)
        if reason := (track and track.lasting()) or self._objection():
            return reason
        own = matches[0]
        present = own.recognised or own.measured
        if present and (sighting or any(match.measured for match in matches)) and self._in_range(sight, settings):
            self._refine(sighting)
        elif (own.shown and not present and sight.colours is not None) or not (near or self._behind_tool(sight)):
            return "lost"
        elif (seconds := (self.stamp_ns - self.target.seen_ns) / 1e9) > settings.blind_timeout:
            return "blind_timeout"
        else:
            covariance = self._covariance + (limits.BLIND_DRIFT_M_S * seconds) ** 2 * np.eye(3)
            self.target = self.target.replace(state="blind", covariance=covariance, instance=None)
        self._last = sight
        self._renew(sight, matches, sighting)
        return None

    def _in_range(self, sight: Sight, settings: TargetSettings) -> bool:
        return math.dist(sight.camera_position, self.target.position) >= settings.min_range

    def _behind_tool(self, sight: Sight) -> bool:
        index, _ = sight.cells(places := sight.project(self._patches[0].points)[0])
        on_tool = sight.tool[index] & (np.abs(np.c_[index[::-1]] - places) < 1).all(1)
        return bool(on_tool.sum() > (1 - limits.MIN_SHOWN_SHARE) / 2 * len(on_tool))

    def _has_moved(self, sight: Sight, matches: list[Match], settings: TargetSettings) -> bool:
        """Return whether a patch has moved since it was taken, or has crept away since the last sighting."""
        limit_m = math.hypot(settings.max_error, sight.sensor.bias(float(sight.project(self.target.position)[1])))
        slack_m = limits.POSE_DRIFT_RATIO * math.dist(sight.camera_position, self._start) + settings.pose_error

        def exceeds(shift: np.ndarray, allowed_m: float) -> bool:
            # A cluster shows other berries from each side, which moves its surface by as much as its centre is unsure.
            return bool(shift @ np.linalg.solve(self._covariance + allowed_m**2 * np.eye(3), shift) > 1)

        return any(
            exceeds(match.shift, limit_m) or exceeds(match.shift + drift, limit_m + slack_m)
            for match, drift in zip(matches, self._drifts, strict=True)
        )

    def _sighting(self, track: Track | None, near: bool) -> Target | None:
        """Return this frame's sighting if it is sound, and note what it has against the cut."""
        objection: Abort | Refusal | None = None
        sighting = track.sightings[-1] if track and track.latest.seen_ns == self.stamp_ns else None
        # From near by, the image holds too little of a branch to tell its class.
        if track and not near and track.refused[0] == self.stamp_ns:
            reason = track.refused[1]
            # With no sighting, a refusal means that this frame calls the wood retained.
            objection = reason if reason in AGAINST_THE_CUT or not sighting else None
        if sighting and sighting.refusal in _POORLY_PLACED:
            sighting = None
        if sighting:
            offset, floor = sighting.position - self.target.position, limits.PLACE_ERROR_M / target_limits.SIGMAS
            spread = sighting.covariance + self._covariance + floor**2 * np.eye(3)
            if offset @ np.linalg.solve(spread, offset) > target_limits.SIGMAS**2:
                sighting, objection = None, objection or (None if near else "moved")
        self._objections.append(objection)
        return sighting

    def _objection(self) -> Abort | Refusal | None:
        """Return what most of the last frames have had against it."""
        against = Counter(reason for reason in self._objections if reason)
        return against.most_common(1)[0][0] if 2 * against.total() > target_limits.SIGHTINGS else None

    def _refine(self, sighting: Target | None) -> None:
        """Mark it as tracked, and move it towards a sighting. Its orientation stays, so that the way does not jump."""
        target = self.target.replace(state="tracked", seen_ns=self.stamp_ns, instance=sighting and sighting.instance)
        if sighting:
            # Frames from one place share their errors, so the estimate counts for two sightings at most.
            known = self._covariance / 2
            step = known @ np.linalg.solve(known + sighting.covariance, sighting.position - target.position)
            stalk = None if target.stalk is None else target.stalk + step
            target = target.replace(position=target.position + step, stalk=stalk)
            self._covariance = (2 * self._covariance + sighting.covariance) / 3
        self.target = target.replace(covariance=self._covariance)

    def _renew(self, sight: Sight, matches: list[Match], sighting: Target | None) -> None:
        """Take a new reference once the camera has moved on. While it stands still, slow changes add up."""
        moved_m = math.dist(sight.camera_position, self._next_reference.camera_position)
        ahead = degrees_between(self.target.position - sight.camera_position, sight.evidence.world_from_camera[:3, 2])
        # A frame that looks away could not show what has come into the way when the camera looks back.
        if moved_m < limits.REFERENCE_M or (ahead > limits.LOOKING_DEGREES and not matches[0].shown):
            return
        self._reference, self._next_reference = self._next_reference, sight
        if sighting:
            self._take_patches(sight, sighting)
            return
        for number, match in enumerate(matches):
            if match.shown:
                self._drifts[number] = self._drifts[number] + match.shift
                self._patches[number] = self._patches[number].renewed(sight, match.shift)

    def _take_patches(self, sight: Sight, sighting: Target) -> None:
        self._patches = Patch.of(sight, sighting)
        self._drifts = [np.zeros(3) for _ in self._patches]
        """How far each patch has moved since this sighting."""
