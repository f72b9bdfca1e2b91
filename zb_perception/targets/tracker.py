"""Targets over time, in a frame that stands still."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.geometry.vectors import across, length
from zb_perception.targets.approach import with_approach
from zb_perception.targets.cloud import Cloud
from zb_perception.targets.conflicts import settle_conflicts
from zb_perception.targets.ids import Ids, match
from zb_perception.targets.obstacles import obstacles
from zb_perception.targets.one_frame import measure, with_pose_error
from zb_perception.targets.rods import depth_tolerance
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Refusal, Target
from zb_perception.targets.track import Track
from zb_perception.targets.triples import vec

# For how long a stale track is still listed and keeps what was seen around it, and for how long it keeps its id.
_LISTED_SECONDS, _REMEMBER_SECONDS, _MOST_TRACKS = 2, 30, 5000
# How far a sighting may lie from its track: across a branch, along it, and from a cluster's centre.
_ACROSS_M, _ALONG_M, _CLUSTER_M = 0.015, 0.05, 0.03
_SAME_WAY = np.cos(np.radians(30))


class Viewpoint(NamedTuple):
    stamp_ns: int
    fixed_from_camera: np.ndarray
    up: np.ndarray | None
    """In the camera's frame."""


def _distances(sightings: list[Target], tracks: list[Track]) -> np.ndarray:
    """[sightings, tracks], in which 1 is too far."""
    new, old = sightings, [track.fused for track in tracks]
    offsets = np.array([t.position for t in new])[:, None] - np.array([t.position for t in old])
    axes, new_axes = np.array([t.axis for t in old]), np.array([t.axis for t in new])
    cuts, new_cuts = np.array([t.is_cut for t in old]), np.array([t.is_cut for t in new])[:, None]
    as_cuts = np.hypot(length(across(offsets, axes)) / _ACROSS_M, (offsets * axes).sum(-1) / _ALONG_M)
    as_cuts += new_axes @ axes.T < _SAME_WAY
    return np.where(cuts, as_cuts, length(offsets) / _CLUSTER_M) + (cuts != new_cuts)


def work_order(targets: list[Target], start: np.ndarray) -> list[Target]:
    """Each is the nearest to the one before, beginning at the camera."""
    left, ordered, last = [(vec(target.position), target) for target in targets], [], vec(start)
    while left:
        distances = [math.dist(position, last) for position, _ in left]
        last, nearest = left.pop(distances.index(min(distances)))
        ordered.append(nearest)
    return ordered


class Tracker:
    def __init__(self, ids: Ids) -> None:
        self._ids = ids
        self._tracks: dict[str, Track] = {}
        self._first_id = 0

    def reset(self) -> None:
        self._tracks.clear()
        self._first_id = int(self._ids.new())

    def close(self, track_id: str, reason: Refusal) -> bool:
        """Never offer this track again. False if there is none such."""
        if track := self._tracks.get(track_id):
            track.closed = reason
        return track is not None

    def _forget(self, now_ns: int, settings: TargetSettings) -> None:
        """A closed track and a cut that was offered are kept, so that neither they nor a rival come back as new."""
        oldest_ns = now_ns - max(_REMEMBER_SECONDS, settings.max_age) * 1e9
        kept = [t for t in self._tracks.values() if t.fused.seen_ns > oldest_ns or t.closed or t.offered]
        self._tracks = {track.id: track for track in kept[-_MOST_TRACKS:]}
        for track in kept:
            if track.obstacles and now_ns - track.fused.seen_ns > (settings.max_age + _LISTED_SECONDS) * 1e9:
                track.obstacles.clear()

    def _absorb(self, scene: Scene, sightings: list[Target], tracks: list[Track], names: Sequence[str]) -> set[str]:
        pairs = match(_distances(sightings, tracks)) if sightings and tracks else {}
        seen = set()
        for number, sighting in enumerate(sightings):
            assert sighting.instance is not None
            name = names[sighting.instance]
            if number in pairs:
                track = tracks[pairs[number]]
            else:
                taken = name in self._tracks or int(name) < self._first_id
                track = Track(self._ids.new() if taken else name, sighting)
                self._tracks[track.id] = track
                tracks.append(track)
            track.add(sighting, scene.instances.trust(sighting.instance).certainty)
            self._ids.rename(name, track.id)
            seen.add(track.id)
        return seen

    @staticmethod
    def _look_for(track: Track, scene: Scene, camera_from_fixed: np.ndarray, based: set[int | None]) -> None:
        """What the frame says about the wood of a cut that it did not find."""
        cut = track.fused.rod.moved(camera_from_fixed)
        points = [cut.at(step) for step in (0.005, 0.015, 0.025)]
        samples = zip(points, scene.sample(scene.camera.project(np.array(points))), strict=True)
        tolerance = 2 * cut.radius + depth_tolerance(points[0][2])
        found = [there.instance for point, there in samples if abs(there.depth_m - point[2]) < tolerance]
        if len(found) >= 2 and (index := found[-1]) == found[-2] and index >= 0:
            if scene.instances.class_names[index] == RETAINED:
                track.votes.append((RETAINED, 1))
            track.disputed |= index in based

    def _judged(
        self, tracks: list[Track], seen: set[str], scene: Scene, cloud: Cloud, view: Viewpoint, settings: TargetSettings
    ) -> Iterator[Target]:
        camera_from_fixed = np.linalg.inv(view.fixed_from_camera)
        based = {track.fused.instance for track in tracks if track.id in seen}
        for track in tracks:
            target = track.fused
            if track.id not in seen:
                if view.stamp_ns - target.seen_ns > (settings.max_age + _LISTED_SECONDS) * 1e9:
                    continue
                target = target.but(instance=None)
                if target.is_cut:
                    self._look_for(track, scene, camera_from_fixed, based)
            refusal = track.refusal(view.stamp_ns, settings)
            if refusal in (None, "unconfirmed"):
                local = target.moved(camera_from_fixed)
                if local.position[2] > 0 and scene.sees(scene.project(vec(local.position))):
                    track.obstacles.append(obstacles(scene, cloud, local, view.fixed_from_camera[:3, :3], settings))
            if refusal or not track.obstacles:
                yield target.refused(refusal or "no_approach")
            else:
                yield with_approach(target, track.obstacles, vec(view.fixed_from_camera[:3, 3]), settings)

    def update(
        self, scene: Scene, cloud: Cloud, view: Viewpoint, names: Sequence[str], settings: TargetSettings
    ) -> list[Target]:
        """In the fixed frame: what is offered, in work order, then what is withheld. `names` are the instances' ids."""
        self._forget(view.stamp_ns, settings)
        found = [target.but(seen_ns=view.stamp_ns) for target in measure(scene, view.up, settings)]
        eye, tracks = view.fixed_from_camera[:3, 3], list(self._tracks.values())
        ranges = length(np.array([track.fused.position for track in tracks]).reshape(-1, 3) - eye)
        tracks = [track for track, range_m in zip(tracks, ranges, strict=True) if range_m < settings.max_range + 1]
        seen = self._absorb(scene, [t.moved(view.fixed_from_camera) for t in found if t.located], tracks, names)
        targets = list(self._judged(tracks, seen, scene, cloud, view, settings))
        targets = settle_conflicts(targets, [track.offered for track in tracks if track.offered])
        targets = [with_pose_error(target, settings) for target in targets]
        offered = [target for target in targets if not target.refusal]
        for target in offered:
            if target.is_cut:
                track = self._tracks[target.id]
                # Once it has been offered as a competitor, its rival stays spared whatever it is called later.
                if not track.offered or track.offered.class_name != "competitive":
                    track.offered = target
        picks, cuts = ([target for target in offered if target.is_cut == kind] for kind in (False, True))
        listed = {target.id for target in targets}
        unmeasured = [t.but(id=names[t.instance]) for t in found if not t.located and t.instance is not None]
        withheld = [t for t in targets if t.refusal] + [t for t in unmeasured if t.id not in listed]
        return work_order(picks, eye) + work_order(cuts, eye) + withheld
