"""Targets over time, in a frame that stands still."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.geometry.poses import inverse
from zb_perception.geometry.vectors import length, transformed
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.vec3 import vec3
from zb_perception.targets.measure.forks import probe
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.one_frame import farthest_m, measure, with_pose_error
from zb_perception.targets.rules.conflicts import settle_conflicts
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.approach import with_approach
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.space.sweep import TargetView
from zb_perception.targets.target import Refusal, Target
from zb_perception.targets.tracking.gates import associate, closed_nearby
from zb_perception.targets.tracking.ids import Ids
from zb_perception.targets.tracking.track import AGAINST_THE_CUT, Track

_MAX_VIEWS = 3


class _Frame(NamedTuple):
    stamp_ns: int
    evidence: Evidence


def _work_order(targets: list[Target], start: np.ndarray) -> list[Target]:
    """Sort targets so that each is the nearest to the one before, beginning at `start`."""
    left, ordered, last = [(vec3(target.position), target) for target in targets], [], vec3(start)
    while left:
        distances = [math.dist(position, last) for position, _ in left]
        last, nearest = left.pop(distances.index(min(distances)))
        ordered.append(nearest)
    return ordered


def _claim_ns(settings: TargetSettings) -> float:
    """Return for how long an offer may be claimed. Its frame is kept for that time."""
    return min(settings.max_age, limits.VIEW_SECONDS) * 1e9


def _is_another_view(one: _Frame, other: _Frame) -> bool:
    motion = one.evidence.camera_from_world @ other.evidence.world_from_camera
    return bool(
        length(motion[:3, 3]) > limits.VIEWPOINT_M or motion[0, 0] < math.cos(math.radians(limits.TURN_DEGREES))
    )


class Tracker:
    """Gives each frame's targets their ids, and withholds those that the frames before speak against.

    `calibrated` may widen or refuse a target, in the world frame, before it is offered.
    """

    def __init__(self, ids: Ids, calibrated: Callable[[Target, TargetSettings], Target]) -> None:
        self._ids, self._first_number, self._calibrated = ids, 0, calibrated
        self._tracks: dict[str, Track] = {}
        self._recent: dict[str, Track] = {}
        """The tracks that were seen lately. The others cost a frame next to nothing."""
        self._frames: list[_Frame] = []
        """The latest frame, then those that were taken from other places."""

    @property
    def tracks(self) -> Mapping[str, Track]:
        """The tracks by their ids."""
        return self._tracks

    def reset(self) -> None:
        """Forget all tracks and decisions."""
        self._tracks, self._recent, self._frames = {}, {}, []
        self._first_number = self._ids.number(self._ids.new())

    def close(self, track_id: str, reason: Refusal | None) -> None:
        """Withhold a track until the next reset, or with None let it be offered again."""
        track = self._tracks[track_id]
        track.closed, track.last_offer, track.removed = reason, None, False

    def mark(self, worked: Target, *, removed: bool) -> None:
        """Record whether a target has been seen to be gone. If so, its track stays at the place of the work."""
        track = self._tracks[worked.id]
        track.removed = removed
        if removed:
            track.latest, track.place = worked.replace(state=None), vec3(worked.position)

    def withdraw_offers(self) -> None:
        """Let nothing be claimed until it is offered again."""
        for track in self._recent.values():
            track.last_offer = None

    def _forget(self, now_ns: int, settings: TargetSettings) -> None:
        frames = [frame for frame in self._frames if 0 < now_ns - frame.stamp_ns <= limits.VIEW_SECONDS * 1e9]
        if len(frames) > 2 and not _is_another_view(frames[1], frames[2]):
            del frames[1]
        self._frames = frames[:_MAX_VIEWS]
        recent = [frame.evidence for frame in self._frames]
        for track in list(self._recent.values()):
            track.views = [view for view in track.views if view.evidence in recent]
            if track.last_offer and not 0 < now_ns - track.last_offer[0].seen_ns <= _claim_ns(settings):
                track.last_offer = None
            if abs(now_ns - track.latest.seen_ns) >= limits.REMEMBER_SECONDS * 1e9:
                track.views, track.last_offer = [], None
                del self._recent[track.id]
                if not (track.decided or track.offered or len(track.votes) >= settings.confirm_frames):
                    del self._tracks[track.id]
        if len(self._tracks) > limits.MAX_TRACKS:
            # A hundredth goes at once, so that not every frame sorts them.
            ranked = sorted(self._tracks.values(), key=lambda track: (track.decided, bool(track.offered)))
            for track in ranked[: len(ranked) - limits.MAX_TRACKS + limits.MAX_TRACKS // 100]:
                del self._tracks[track.id]
                self._recent.pop(track.id, None)

    def _new_track(self, name: str, sighting: Target) -> Track:
        taken = name in self._tracks or self._ids.number(name) < self._first_number
        track = Track(self._ids.new() if taken else name, sighting)
        self._tracks[track.id] = track
        return track

    def _motion(
        self, seen: Sequence[Track], pose: np.ndarray, now_ns: int, settings: TargetSettings
    ) -> dict[str, Refusal]:
        """Return the tracks that move too much, or that the camera passes too fast, with the reason."""
        velocities = [velocity for track in seen if (velocity := track.velocity()) is not None]
        if velocities and np.median(length(np.array(velocities))) > limits.MAX_DRIFT_M_S:
            return dict.fromkeys((track.id for track in seen), "scene_moving")
        refusals: dict[str, Refusal] = {}
        for track in seen:
            target = track.latest
            if self._frames:
                then_ns, then = self._frames[0]
                carried = transformed(then.world_from_camera @ inverse(pose), target.position)
                if math.dist(carried, target.position) > settings.max_speed * (now_ns - then_ns) / 1e9:
                    refusals[track.id] = "camera_too_fast"
            if np.linalg.eigvalsh(track.scatter() - target.covariance)[-1] > settings.max_error**2:
                refusals.setdefault(track.id, "swaying")
        return refusals

    def begin(
        self, scene: Scene, stamp_ns: int, pose: np.ndarray, up: np.ndarray | None, settings: TargetSettings
    ) -> Evidence:
        """Return a frame's evidence for `update`, with the colour of the recent frames from other places.

        `pose` is world_from_camera.
        """
        self._forget(stamp_ns, settings)
        earlier = [
            evidence.snapshot
            for _, evidence in self._frames
            if math.dist(evidence.world_from_camera[:3, 3], pose[:3, 3]) > limits.VIEWPOINT_M and evidence.snapshot
        ]
        return Evidence(scene, farthest_m(settings), up, pose, earlier)

    def _judge(self, seen: list[Track], nearby: list[Track], frame: _Frame, settings: TargetSettings) -> list[Target]:
        """Return the targets of the tracks that a frame shows, and record which of them are offered."""
        motion = self._motion(seen, frame.evidence.world_from_camera, frame.stamp_ns, settings)
        closed, targets = [track for track in nearby if track.closed], []
        for track in seen:
            target = track.latest.replace(covariance=track.latest.covariance + track.scatter())
            target = target.refused(closed_nearby(target, closed) or track.refusal(settings) or motion.get(track.id))
            target = self._calibrated(target, settings)
            targets.append(target if target.refusal else with_approach(target, track.views, settings))
        earlier = [track.offered for track in nearby if track.offered and track.offered.is_cut]
        targets = settle_conflicts(targets, earlier)
        for track, target in zip(seen, targets, strict=True):
            track.refused = frame.stamp_ns, target.refusal
            if not target.refusal:
                track.last_offer = target, frame.evidence
            elif target.refusal in AGAINST_THE_CUT:
                track.last_offer = None
            # Once a limb has been offered as a competitor, its rival stays spared whatever either is called later.
            if not target.refusal and not (track.offered and track.offered.class_name == "competitive"):
                track.offered = target
        return targets

    def update(self, evidence: Evidence, stamp_ns: int, names: Sequence[str], settings: TargetSettings) -> list[Target]:
        """Return a frame's targets in the world frame, the offered ones first and in work order.

        `names` are the instances' ids.
        """
        scene, world_from_camera, up = evidence.scene, evidence.world_from_camera, evidence.up
        eye, frame = world_from_camera[:3, 3], _Frame(stamp_ns, evidence)
        found = [(target.replace(seen_ns=stamp_ns), own) for target, own in measure(scene, up, settings)]
        located = [(target, own) for target, own in found if target.located]
        sightings = [target.transformed(world_from_camera) for target, _ in located]
        place, reach_m = vec3(eye), 2 * settings.max_range
        nearby = [track for track in self._tracks.values() if math.dist(track.place, place) < reach_m]
        # What shows where a cluster has gone is another one, which that hid.
        nearby = [track for track in nearby if track.latest.is_cut or not track.removed]
        pairs, seen = associate(sightings, nearby), []
        for number, (sighting, (local, own)) in enumerate(zip(sightings, located, strict=True)):
            track = pairs.get(number) or self._new_track(names[own[0]], sighting)
            if not self._frames or self._frames[0].stamp_ns - track.latest.seen_ns > settings.max_age * 1e9:
                track.sightings.clear()
            track.add(sighting, scene.instances.trust(own[0]).certainty)
            track.views.insert(0, TargetView(frame.evidence, local, own))
            self._ids.rename(names[own[0]], track.id)
            self._recent[track.id] = track
            seen.append(track)
        targets = self._judge(seen, nearby, frame, settings) + _stale([t for t in nearby if t not in seen], frame)
        self._frames.insert(0, frame)
        targets = [with_pose_error(target, settings) for target in targets]
        picks, cuts = ([t for t in targets if not t.refusal and t.is_cut == kind] for kind in (False, True))
        unmeasured = [t.replace(id=names[t.instance]) for t, _ in found if not t.located and t.instance is not None]
        listed = {target.id for target in targets}
        withheld = [t for t in targets if t.refusal] + [t for t in unmeasured if t.id not in listed]
        return _work_order(picks, eye) + _work_order(cuts, eye) + withheld


def _stale(unseen: Sequence[Track], frame: _Frame) -> list[Target]:
    """Return the targets of the tracks that were seen lately, and give a vote to any whose wood is now retained."""
    camera_from_world = frame.evidence.camera_from_world
    tracks = [track for track in unseen if 0 < frame.stamp_ns - track.latest.seen_ns < limits.LISTED_SECONDS * 1e9]
    for track in tracks:
        if track.latest.is_cut and _now_retained(frame.evidence.scene, track.latest.transformed(camera_from_world)):
            track.votes.append((RETAINED, 1))
            track.refused = frame.stamp_ns, "class_unsure"
    return [track.latest.replace(instance=None, refusal=track.closed or "stale") for track in tracks]


def _now_retained(scene: Scene, cut: Target) -> bool:
    """Return whether this frame calls the wood of an earlier cut retained. `cut` is in the optical frame."""
    places = probe(scene, -1, cut.cylinder, (limits.PROBE_M, 2 * limits.PROBE_M))
    names = scene.instances.class_names
    return all(p.on_bark and p.sample.instance >= 0 and names[p.sample.instance] == RETAINED for p in places)
