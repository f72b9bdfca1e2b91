"""One link of a TF tree: its poses over time, and the signs that two sources publish it."""

import bisect
import math
from dataclasses import dataclass, field

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.geometry.poses import Pose, interpolate, pose_matrix

KEEP_NS = 10 * 10**9
_MAX_POSES = 20_000
SAME_M, JUMP_M = 0.003, 0.01
"""Poses for one moment that differ by more than the first contradict each other. The second is above any jitter."""
# No arm or vehicle that carries a camera reverses harder than this.
_MAX_ACCELERATION_M_S2 = 10
_MAX_GAP_NS = 10**9 // 2


class NotYetError(ZbError):
    """An input is missing that may still arrive."""


def distance(one: Pose, other: Pose) -> float:
    """Return how far two poses differ, in metres. A turn counts by how far it moves a point half a metre away."""
    turn = min(math.dist(one[3:], other[3:]), math.dist(one[3:], [-value for value in other[3:]]))
    return math.hypot(math.dist(one[:3], other[:3]), turn)


@dataclass
class Link:
    """The last ten seconds of a frame's pose in its parent, or the one pose of a static link."""

    parent: str
    static: bool
    stamps: list[int] = field(default_factory=list)
    poses: list[Pose] = field(default_factory=list)

    def _jump_at(self, middle: int) -> float:
        """Return how far the pose at an index jumps away and back, or 0 if a robot could have moved so."""
        if not 0 < middle < len(self.poses) - 1:
            return 0
        before, pose, after = self.poses[middle - 1 : middle + 2]
        if (away := distance(before, pose)) <= JUMP_M:
            return 0
        jump = min(away, back := distance(pose, after), (away + back - distance(before, after)) / 2 + SAME_M)
        then, now, later = self.stamps[middle - 1 : middle + 2]
        reachable = _MAX_ACCELERATION_M_S2 * (now - then) * (later - now) / 2e18
        return jump if jump > max(JUMP_M, reachable) else 0

    def add(self, when_ns: int, pose: Pose) -> float:
        """Add a pose. Return by how many metres it contradicts its neighbours in time, or 0."""
        place = bisect.bisect_right(self.stamps, when_ns)
        if place and self.stamps[place - 1] == when_ns:
            apart = distance(self.poses[place - 1], pose)
            return apart if apart > SAME_M else 0
        self.stamps.insert(place, when_ns)
        self.poses.insert(place, pose)
        jump = self._jump_at(place - 1) or self._jump_at(place)
        old = max(bisect.bisect_left(self.stamps, self.stamps[-1] - KEEP_NS), len(self.stamps) - _MAX_POSES)
        del self.stamps[:old], self.poses[:old]
        return jump

    def at(self, when_ns: int, child: str) -> np.ndarray:
        """Return parent_from_child, 4x4. Raise `ZbError` if the link has no pose on both sides of `when_ns`."""
        if self.static:
            return pose_matrix(self.poses[-1])
        after, name = bisect.bisect_left(self.stamps, when_ns), f"TF from {self.parent} to {child}"
        if after == len(self.stamps):
            raise NotYetError(f"{name} ends {(when_ns - self.stamps[-1]) / 1e9:.3f} s before the image's stamp")
        if self.stamps[after] == when_ns:
            return pose_matrix(self.poses[after])
        if not after:
            raise ZbError(f"{name} starts {(self.stamps[0] - when_ns) / 1e9:.3f} s after the image's stamp")
        (first, second), gap_ns = self.poses[after - 1 : after + 1], self.stamps[after] - self.stamps[after - 1]
        if gap_ns > _MAX_GAP_NS and distance(first, second) > SAME_M:
            raise ZbError(f"{name} has a gap of {gap_ns / 1e9:.1f} s about the image's stamp, in which it moved")
        return interpolate(pose_matrix(first), pose_matrix(second), (when_ns - self.stamps[after - 1]) / gap_ns)
