"""From a frame's instances to tracked targets."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from zb_perception.camera import Camera
from zb_perception.errors import ZbError
from zb_perception.geometry.poses import is_rigid
from zb_perception.instances import Instances
from zb_perception.loop.claim import AcceptedClaim, Claim
from zb_perception.loop.hand_eye import HandEyeCheck
from zb_perception.loop.harvest import front_first
from zb_perception.loop.inventory import Inventory
from zb_perception.loop.next_views import NextView, ViewPlanner
from zb_perception.loop.sight import Sight
from zb_perception.pipeline.frame_order import FrameOrder
from zb_perception.pipeline.frames import DepthView, Frame, Located
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.one_frame import direction, required, with_pose_error
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.target import Refusal, State, Target
from zb_perception.targets.tracking.ids import Ids
from zb_perception.targets.tracking.tracker import Tracker


class Pipeline:
    """Tracks cuts and picks over the frames of one camera, with no ROS.

    `options` are the settings of `find_targets` and the tracker's (`confirm_frames`, `max_age`, `max_speed`), and
    change those in `settings`. `self_mask` [H, W] is true where the camera sees the robot's own tool. Two pipelines
    share no id, unless they are given the same `id_prefix`.

    `update` is `identify` and then `locate`. The node calls those two in threads of their own, so that masks never wait
    for depth. The planner's methods may be called from any thread.
    """

    def __init__(
        self,
        settings: TargetSettings | None = None,
        self_mask: np.ndarray | None = None,
        *,
        id_prefix: str | None = None,
        **options: Any,
    ) -> None:
        given = settings.model_dump(include=set(TargetSettings.model_fields)) if settings else {}
        self.settings = TargetSettings.parse(given | options, source="Pipeline")
        self.self_mask = self_mask
        self._ids, self._lock = Ids(id_prefix), threading.RLock()
        self.hand_eye = HandEyeCheck()
        """It outlives a reset, since the mount is the same at the next tree."""
        self._tracker = Tracker(self._ids, self.hand_eye.judged)
        self._order, self._inventory, self._views = FrameOrder(), Inventory(), ViewPlanner()
        self._claim: Claim | None = None
        self._latest: tuple[int, Evidence] | None = None
        """The last frame's stamp and evidence."""
        self.before_reset: Callable[[], None] = lambda: None
        """Called while the inventory is still whole, also when a bag starts again."""
        self.on_failure: Callable[[str], None] = lambda reason: None
        """Called with the refusal of a claim that aborts, or with `still_there`. It must not block."""

    def update(
        self,
        instances: Instances,
        depth_m: np.ndarray,
        camera: Camera,
        *,
        stamp: float,
        world_from_camera: np.ndarray | None,
        up: Sequence[float] | np.ndarray | None,
        rgb: np.ndarray | None = None,
    ) -> list[Target]:
        """Take the next frame. Return the offered targets in work order, then the withheld ones, each with an `id`.

        Targets are in metres, in this frame's optical frame. `stamp` is the time of capture in seconds.
        `world_from_camera` is the 4x4 pose of the optical frame in a frame that stands still, or None for a camera that
        never moves. The other arguments are those of `find_targets`. Raise `ZbError` for a repeated or late stamp.
        A frame that raises aborts the claim.
        """
        try:
            pose = np.eye(4) if world_from_camera is None else np.array(world_from_camera, float)
            if not is_rigid(pose):
                raise ZbError(f"expected world_from_camera as a 4x4 rotation and translation, got {pose.tolist()}")
            if not math.isfinite(stamp):
                raise ZbError(f"expected the stamp in seconds, got {stamp}")
            view = DepthView(required(depth_m), camera, pose, None if up is None else direction(up))
            return self.locate(self.identify(round(stamp * 1e9), rgb, instances), view).targets
        except Exception:
            self.interrupt()
            raise

    def claim(self, target_id: str) -> bool:
        """Start on an offered target, in place of any other, and follow it in `claimed`. Return whether it is granted.

        An empty id releases the claim. To repeat a claim that stands changes nothing.
        """
        with self._lock:
            if not (self._claim and self._claim.live and self._claim.target.id == target_id):
                self._claim = self._new_claim(target_id) if target_id else None
            return self._claim is None or self._claim.live

    def _new_claim(self, target_id: str) -> Claim:
        if (track := self._tracker.tracks.get(target_id)) is None or self._latest is None:
            return Claim(Target("", 0.0, None, "unknown_id", id=target_id))
        if track.last_offer is None:
            if self._claim and self._claim.target.id == target_id:
                return self._claim
            stamp_ns, reason = track.refused
            return Claim(
                track.latest.refused(track.closed or (reason if stamp_ns == self._latest[0] else None) or "stale")
            )
        claim = AcceptedClaim(*track.last_offer)
        if claim.stamp_ns != self._latest[0]:
            claim.update(self._latest[1], self._latest[0], track, self.settings)
        return claim

    @property
    def claimed(self) -> Target | None:
        """The claimed target in the latest frame's optical frame, or None. Abort if it has a `refusal`.

        Otherwise its `state` is "tracked" or "blind".
        """
        with self._lock:
            if self._claim is None or self._latest is None:
                return self._claim.target if self._claim else None
            target = with_pose_error(self._claim.target, self.settings)
            target = self.hand_eye.judged(target, self.settings) if self._claim.live else target
            return target.transformed(self._latest[1].camera_from_world)

    def interrupt(self) -> None:
        """Abort the claim, and let none begin until the next offer, because the camera, depth or TF is lost."""
        with self._lock:
            self._tracker.withdraw_offers()
            if self._claim and self._claim.live:
                self._claim.abort("no_input")
                self.on_failure("no_input")

    def _decide(self, target_id: str, reason: Refusal | None, state: State | None) -> bool:
        with self._lock:
            if (track := self._tracker.tracks.get(target_id)) is None:
                return False
            if track.closed != reason:
                self._tracker.close(target_id, reason)
                claim = self._claim if self._claim and self._claim.target.id == target_id else None
                refined = claim.target if isinstance(claim, AcceptedClaim) else None
                self._inventory.decide(refined or track.latest, state, moved=refined is not None)
            if reason and self._claim and self._claim.target.id == target_id:
                self._claim = None
            return True

    def done(self, target_id: str) -> bool:
        """Record that the planner has cut or picked a target, and withhold it. Return whether the id is known."""
        return self._decide(target_id, "done", "unverified")

    def skip(self, target_id: str) -> bool:
        """Record that the planner gives up on a target, and withhold it. Return whether the id is known."""
        return self._decide(target_id, "skipped", "skipped")

    def retry(self, target_id: str) -> bool:
        """Undo `done` or `skip`, so that a target may be offered again. Return whether the id is known."""
        return self._decide(target_id, None, None)

    def inventory(self) -> list[Target]:
        """Return every target since the reset, in the world frame. It never authorises a cut.

        Each has a `refusal`, or the `state` "offered", "skipped", "unverified", "removed" or "still_there".
        """
        with self._lock:
            return self._inventory.entries(self._tracker.tracks)

    def next_views(self) -> list[NextView]:
        """Return poses for the camera that should settle what is withheld, best first, in the latest optical frame."""
        with self._lock:
            return self._views.next_views(self.settings)

    @property
    def decisions(self) -> int:
        """A number that changes whenever a decision or a verdict in the inventory does."""
        return self._inventory.decisions

    def reset(self) -> None:
        """Forget all tracks, also those that are done or skipped, and end the claim. No id is given again."""
        with self._lock:
            self.before_reset()
            self._claim = None
            self._inventory.clear()
            self._views.reset()
            self._tracker.reset()
            self._ids.reset()

    def identify(self, stamp_ns: int, rgb: np.ndarray | None, instances: Instances) -> Frame:
        """Give each instance an id, from the image alone."""
        return Frame(stamp_ns, rgb, instances, self._ids.assign(instances))

    def locate(self, frame: Frame, view: DepthView) -> Located:
        """Measure a frame's targets in space, and judge them with their tracks. Reset if a bag has started again."""
        settings = self.settings
        scene = Scene(frame.instances, view.camera, settings, view.depth_m, frame.rgb, self.self_mask)
        with self._lock:
            if self._order.advance(frame.stamp_ns):
                self.reset()
            evidence = self._tracker.begin(scene, frame.stamp_ns, view.world_from_camera, view.up, settings)
            self.hand_eye.update(frame.stamp_ns, view.world_from_camera, scene, settings.max_range)
            targets = self._tracker.update(evidence, frame.stamp_ns, frame.ids, settings)
            earlier, self._latest = self._latest, (frame.stamp_ns, evidence)
            self._follow_claim(frame.stamp_ns, evidence, settings)
            self._take_stock([t for t in targets if t.located and t.instance is not None], evidence, settings)
            targets = front_first([target.transformed(evidence.camera_from_world) for target in targets])
            self._views.observe(frame.stamp_ns, targets, evidence, view.up)
            if earlier:
                earlier[1].release_images()
        return Located(targets, evidence)

    def _follow_claim(self, stamp_ns: int, evidence: Evidence, settings: TargetSettings) -> None:
        if isinstance(claim := self._claim, AcceptedClaim) and claim.live:
            track = self._tracker.tracks.get(claim.target.id)
            claim.update(evidence, stamp_ns, track, settings)
            if reason := self.hand_eye.judged(claim.target, settings).refusal:
                claim.abort(reason)
                if track:
                    track.last_offer = None
                self.on_failure(reason)

    def _take_stock(self, seen: list[Target], evidence: Evidence, settings: TargetSettings) -> None:
        self._inventory.observe(seen, self._tracker.tracks)
        for entry in self._inventory.check(Sight(evidence), self._tracker.tracks, settings):
            self._tracker.mark(entry, removed=entry.state == "removed")
            if entry.state == "still_there":
                self.on_failure("still_there")
